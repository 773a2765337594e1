import json
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from runner import UserError
from runner.machine import Machine
from runner.models.checkpoint import Checkpoint
from runner.pipeline import stages
from runner.pipeline.plan import write_plan
from runner.pipeline.scoring import score
from runner.training import state
from runner.training.loop import Trainer
from tiny_project import environment, run, write_params

RESNET = {"backbone": "resnet18", "weights": None, "width": 8, "reduction": 4}


def trained(videos, name="hme", **changes):
    workspace = write_params(videos, **changes)
    stages.preprocess(workspace)
    stages.pretrain(workspace)
    stages.train(workspace)
    return weights(name)


def weights(name="hme"):
    return {key: value.clone() for key, value in load_file(f"models/{name}/model.safetensors").items()}


def log(name="hme"):
    return json.loads(Path(f"models/{name}/model.json").read_text())["training"]


@pytest.fixture
def keep_last(monkeypatch):
    """Every validation ties, so the last weights are kept."""
    monkeypatch.setattr("runner.training.episodic.EpisodicTask.validate", lambda _: 50.0)


def interrupt(monkeypatch, videos, **changes):
    """Trains until just before the third step."""
    step = Trainer.step
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr(Trainer, "step", lambda self, n, samples: 1 / 0 if n == 2 else step(self, n, samples))
        trained(videos, hardware={"save_every": 0}, **changes)


@pytest.mark.posix("it checks for SIGKILL")
def test_a_killed_run_ends_with_the_weights_of_one_never_stopped(here, demo_videos):
    long = {"train": {"episodes": 100, "validate_every": 20, "lr": 0.01}}
    stages.preprocess(write_params(demo_videos, fewshot=long, hardware={"save_every": 0}))
    run("runner", "train")
    expected, curve = weights(), log()["curve"]
    assert log()["kept"]["position"] > 20

    with subprocess.Popen(["runner", "train"], env=environment()) as process:
        while not list(Path("work/resume").rglob("[!.]*.safetensors")) and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "Resuming after episode" in run("runner", "train").stderr
    torch.testing.assert_close(weights(), expected, rtol=0, atol=0)
    assert log()["curve"] == curve


@pytest.mark.parametrize(
    "model",
    [
        {"network": RESNET, "train": {"optimizer": "sgd", "momentum": 0.9, "schedule": "cosine"}},
        {"task": "supervised", "architecture": "improved", "classes": 2, "split": "sources"}
        | {"train": {"epochs": 2, "batch_size": 2, "augment": True}},
    ],
)
def test_resnets_and_classifiers_resume_exactly(here, demo_videos, monkeypatch, keep_last, capsys, model):
    expected = trained(demo_videos, models={"hme": model})
    interrupt(monkeypatch, demo_videos, models={"hme": model})
    torch.testing.assert_close(trained(demo_videos, models={"hme": model}), expected, rtol=0, atol=0)
    assert "Resuming" in capsys.readouterr().err


def test_changed_params_start_afresh(here, demo_videos, monkeypatch, keep_last):
    expected = trained(demo_videos, fewshot={"train": {"lr": 0.01}})
    interrupt(monkeypatch, demo_videos)
    torch.testing.assert_close(
        trained(demo_videos, fewshot={"train": {"lr": 0.01}}), expected, rtol=0, atol=0
    )


def test_a_damaged_state_starts_afresh(here, demo_videos, monkeypatch, keep_last, capsys):
    expected = trained(demo_videos)
    interrupt(monkeypatch, demo_videos)
    (state_file,) = Path("work/resume").rglob("*.safetensors")
    state_file.write_bytes(state_file.read_bytes()[:-100])
    torch.testing.assert_close(trained(demo_videos), expected, rtol=0, atol=0)
    assert "is damaged, so training starts afresh" in capsys.readouterr().err


def test_a_full_disk_leaves_the_last_good_checkpoint(here, demo_videos, monkeypatch):
    interrupt(monkeypatch, demo_videos)
    (good,) = Path("work/resume").rglob("*.safetensors")
    content = good.read_bytes()

    def full(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(state, "save_tensors", full)
    with pytest.raises(OSError, match="No space"):
        trained(demo_videos, hardware={"save_every": 0})
    assert [file.read_bytes() for file in good.parent.glob("*.safetensors")] == [content]
    assert not list(good.parent.glob(".*"))


def test_a_loss_that_is_not_finite_names_its_episode(here, demo_videos):
    with pytest.raises(UserError, match=r"the loss is (nan|inf) in episode 3 \(.+, .+, .+\)"):
        trained(demo_videos, fewshot={"train": {"lr": 1e30, "optimizer": "sgd"}})
    assert not Path("models").exists()


@pytest.mark.posix("torchrun can't start on Windows")
def test_two_ranks_make_the_update_of_one_and_share_its_evaluation(here, demo_videos):
    train = {"episodes": 3, "episodes_per_step": 3, "optimizer": "sgd", "freeze_batchnorm": True, "lr": 1e-4}
    models = {
        "hme": {"network": RESNET, "train": train},
        "start": {"network": RESNET, "train": {"episodes": 0}},
    }
    alone, start = trained(demo_videos, models=models), weights("start")
    assert log()["kept"]["position"] == 3
    write_params(demo_videos, models=models, hardware={"processes": 2})
    run("runner", "train", "hme")
    assert log()["processes"] == 2
    learned = [key for key in start if key.endswith(("weight", "bias"))]  # statistics are each rank's own
    expected, update = (
        torch.cat([(end[k] - start[k]).flatten() for k in learned]) for end in (alone, weights())
    )
    assert expected.norm() > 0
    assert (update - expected).norm() < 1e-3 * expected.norm()

    shared = json.loads(run("runner", "eval", "--head", "tiny_project:Chatty", "--json").stdout)
    params = write_params(demo_videos, models=models).params
    machine = Machine.choose(params.hardware)
    result = score(params.data, "hme", params.evaluate, machine, head="tiny_project:Chatty", project=params)
    assert shared["machine"]["processes"] == 2
    assert shared["results"] == result.model_dump()["results"]


@pytest.mark.posix("torchrun can't start on Windows")
def test_a_launcher_starts_every_node(here, demo_videos, monkeypatch):
    monkeypatch.setenv("PET_LOCAL_ADDR", "127.0.0.1")  # torchrun's --local-addr
    with socket.create_server(("127.0.0.1", 0)) as free:
        rendezvous = f"127.0.0.1:{free.getsockname()[1]}"
    twice = ["sh", "-c", '"$@" & "$@" && wait $!', "sh"]
    stages.preprocess(
        write_params(demo_videos, hardware={"nodes": 2, "rendezvous": rendezvous, "launcher": twice})
    )
    run("runner", "train")
    assert log()["processes"] == 2


def test_the_checkpoint_is_chosen_on_validation(here, demo_videos, monkeypatch):
    accuracies = iter([10.0, 20.0, 10.0, 90.0, 30.0])
    monkeypatch.setattr("runner.training.episodic.EpisodicTask.validate", lambda _: next(accuracies))
    halfway = trained(demo_videos, fewshot={"train": {"episodes": 4}})
    torch.testing.assert_close(trained(demo_videos), halfway, rtol=0, atol=0)


def test_frozen_stages_stay_as_they_were_when_their_outputs_are_cached(here, demo_videos, keep_last):
    frozen = {"network": RESNET, "train": {"freeze": "layer3", "cached_views": 1, "episodes": 2}}
    models = {"hme": frozen, "start": {"network": RESNET, "train": {"episodes": 0}}}
    end, start = (
        trained(demo_videos, models=models, fewshot={"input": {"size": 64, "crop": 64}}),
        weights("start"),
    )
    changed = {key.split(".")[1] for key in end if not torch.equal(end[key], start[key])}
    assert changed == {"me", "layer4", "ifme", "branches"}


@pytest.mark.parametrize(("handling", "classes"), [("drop", 21), ("keep", 27)])
def test_pretraining_starts_the_backbone_and_minds_the_test_classes(
    here, demo_videos, cli, handling, classes
):
    pretrain = {
        "data": {"videos": "labelled.csv"},
        "input": {"frames": 2, "size": 20, "crop": 16},
        "network": {"backbone": "tiny_project:Backbone"},
        "train": {"epochs": 1},
    }
    files = list(shutil.copytree(demo_videos, here / "others").glob("*/*/*.mp4"))
    for file in files:  # byte copies of test clips would be left out
        file.write_bytes(file.read_bytes() + b"\0\0\0\x08free")
    rows = [f"{file},{file.parent.name.replace('-', ' ').title()}" for file in files]
    Path("labelled.csv").write_text("\n".join(["path,label", *rows]))
    models = {"hme": {"network": {"weights": "pretrained"}, "train": {"episodes": 0}}}
    with pytest.raises(UserError, match="classes that few-shot models are tested on"):
        write_plan(write_params(demo_videos, pretrain=pretrain, models=models))

    own = trained(demo_videos, pretrain=pretrain | {"test_classes": handling}, models=models)
    earlier = Checkpoint.load(Path("pretrained"))
    assert len(earlier.record.classes) == classes
    assert torch.equal(own["backbone.layers.0.weight"], earlier.net.backbone.layers[0].weight)
    cli("evaluate")
    cli("report")
    told = {"drop": "test classes dropped", "keep": "test classes kept"}[handling]
    assert told in Path("report/index.html").read_text()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fewshot": {"train": {"shot": 4}}}, r"hme: the train classes: 4-shot episodes need 5 clips.*\(4\)"),
        ({"evaluate": {"way": 7}}, "7-way episodes need 7 classes, got 6"),
        (
            {"fewshot": {"network": {"backbone": "resnet18", "weights": "gone.pth"}}},
            "gone.pth does not exist",
        ),
        ({"fewshot": {"network": {"head": "knn"}}}, "head must be one of hme, trx"),
        ({"fewshot": {"network": {"weights": "pretrained"}}}, "needs a `pretrain` section"),
        ({"fewshot": {"train": {"freeze": "stem"}}}, "freeze names a ResNet's stage"),
        ({"hardware": {"device": "cuda:99"}}, "cuda:99 is not available"),
    ],
)
def test_the_plan_refuses_what_would_fail_later(here, demo_videos, changes, message):
    with pytest.raises(UserError, match=message):
        write_plan(write_params(demo_videos, **changes))
