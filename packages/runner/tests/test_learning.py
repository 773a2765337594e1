"""Small runs that must learn, and what training does besides its updates."""

import json
import math
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import fewshot
from runner import UserError
from runner.machine import Machine
from runner.models.checkpoint import Checkpoint
from runner.params import Hardware
from runner.params.training import EpisodicTraining, Training
from runner.pipeline import stages
from runner.training import loading
from runner.training.harm import notice_harm
from runner.training.live import LiveCurves
from runner.training.optimizer import advance, build_optimizer, build_scheduler
from runner.training.run import train_model
from runner.training.task import Sample
from tiny_project import run, write_params

NARROW = {"backbone": "resnet18", "width": 4, "reduction": 4}


def train(videos, live=None, **changes):
    """The checkpoint of the one model that `changes` describe."""
    workspace = write_params(videos, **changes)
    (job,) = workspace.jobs()
    machine = Machine.choose(workspace.params.hardware)
    return train_model(job.name, job.model, job.split, job.store, machine, Path("trained"), live=live)


def validating(monkeypatch, *accuracies):
    """Successive validations give `accuracies`, and the last one from then on."""
    left = list(accuracies)
    monkeypatch.setattr(
        "runner.training.episodic.EpisodicTask.validate", lambda _: left.pop(0) if left[1:] else left[0]
    )


def update(videos, **settings):
    """By how much a run changes each weight of the head."""
    start, end = (
        train(videos, fewshot={"train": settings | changes}).net.head.parameters()
        for changes in ({"episodes": 0}, {})
    )
    return torch.cat([(after - before).flatten() for before, after in zip(start, end, strict=True)]).detach()


@pytest.fixture(scope="module")
def colours(tmp_path_factory):
    """Frame folders in 9 classes of 10 clips. A class is a tint, which each clip's brightness masks."""
    import numpy as np
    from PIL import Image

    root, rng = tmp_path_factory.mktemp("colours"), np.random.default_rng(0)
    for label in range(9):
        tint = 20 * np.array([math.cos(0.7 * label), math.sin(0.7 * label), 0])
        for clip in range(10):
            folder = root / ("train", "val", "test")[label % 3] / f"tint{label}" / str(clip)
            folder.mkdir(parents=True)
            pixels = rng.uniform(40, 210) + tint + rng.normal(0, 2, (16, 16, 3))
            for frame in range(2):
                Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{frame}.png")
    return root


def test_episodic_training_learns_to_tell_unseen_classes_apart(here, colours):
    network = {"head": "prototypes", "head_options": {"normalize": False}}
    settings = {"episodes": 100, "episodes_per_step": 1, "validate_every": 100, "validation_episodes": 100}
    models = {"hme": {"network": network, "train": settings | {"lr": 0.03, "schedule": "cosine"}}}
    first, last = train(colours, models=models).record.training["curve"]
    assert first["accuracy"] < 50
    assert last["accuracy"] > 80


def test_supervised_training_learns_its_classes(here, colours):
    for folder in colours.glob("train/*/*"):
        shutil.copytree(folder, Path("clips", folder.parent.name, folder.name))
    pretrain = {
        "data": {"videos": "clips"},
        "test_classes": "keep",
        "input": {"frames": 2, "size": 16, "crop": 16},
        "network": {"backbone": "tiny_project:Backbone"},
        "train": {"epochs": 20, "batch_size": 6, "lr": 0.01, "schedule": "cosine"},
    }
    models = {"hme": {"network": {"weights": "pretrained"}, "train": {"episodes": 2}}}
    workspace = write_params(colours, pretrain=pretrain, models=models)
    stages.pretrain(workspace)
    earlier = Checkpoint.load(Path("pretrained")).record
    assert earlier.training["curve"][-1]["accuracy"] == 100

    stages.train(workspace)
    record, (job,) = Checkpoint.load(Path("models/hme")).record, workspace.jobs()
    own, inherited = ({clip.key for clip in one.split.val} for one in (job, workspace.pretraining))
    assert set(record.validated_on) == own | inherited
    assert own and inherited and not own & inherited  # noqa: PT018
    assert set(record.trained_on) == {
        clip.key for clip in (*job.split.train, *workspace.pretraining.split.train)
    }


def test_harm_is_named_at_once_and_recorded(here, demo_videos, monkeypatch, capsys):
    validating(monkeypatch, 96.5, 86.0, 84.0)
    record = train(demo_videos, fewshot={"train": {"validation_episodes": 1000}}).record
    lines = capsys.readouterr().err.splitlines()
    (place,) = [number for number, line in enumerate(lines) if "harm" in line]
    assert lines[place - 1].startswith("episode 4/8")
    assert "fell from 96.5% to 86.0% by episode 4. The learning rate" in lines[place]
    assert record.training["warnings"] == [lines[place].removeprefix("Warning: ")]
    assert record.kept_starting_weights
    assert "never beat the starting weights" in lines[-1]


def test_a_run_that_improves_has_no_warning(here, demo_videos, monkeypatch):
    validating(monkeypatch, 50.0, 48.0, 70.0)
    record = train(demo_videos, fewshot={"train": {"validation_episodes": 1000}}).record
    assert (record.training["warnings"], record.kept_starting_weights) == ([], False)


def test_a_long_run_validates_early(here, demo_videos, monkeypatch):
    validating(monkeypatch, 50.0)
    monkeypatch.setattr("runner.training.episodic._EARLY_CHECK", 2)
    record = train(demo_videos, fewshot={"train": {"validate_every": 100}}).record
    assert [point["position"] for point in record.training["curve"]] == [0, 2, 8]


@pytest.mark.parametrize(
    ("accuracies", "answers", "cause"),
    [
        ([90, 95, 80], 5000, "memorising"),
        ([90, 88, 80], 5000, "Lower `lr` from 0.001, or keep the pretrained statistics"),
        ([90, 88, 86], 5000, None),
        ([90, 88, 80], 20, None),
    ],
)
def test_the_cause_of_harm(accuracies, answers, cause):
    curve = [{"position": n, "accuracy": value, "loss": 3 - n} for n, value in enumerate(accuracies)]
    found = notice_harm(curve, answers, "episode", EpisodicTraining())
    assert cause in found if cause else found is None


def test_an_episode_moves_the_weights_as_far_in_a_small_step_as_in_the_papers(here, demo_videos, monkeypatch):
    validating(monkeypatch, 50.0)
    sgd = {"optimizer": "sgd", "lr": 1e-4, "episodes": 16}
    papers = update(demo_videos, **sgd, episodes_per_step=16).norm()
    scaled = update(demo_videos, **sgd, episodes_per_step=4).norm()
    assert scaled / papers == pytest.approx(1, abs=0.3)  # the crops and dropout differ
    unscaled = update(demo_videos, **sgd, episodes_per_step=4, scale_lr=False).norm()
    assert unscaled / scaled == pytest.approx(4, rel=0.1)
    assert EpisodicTraining(optimizer="adam", episodes_per_step=4).rate_factor == 1
    assert EpisodicTraining(episodes_per_step=64).rate_factor == 1


@pytest.mark.parametrize("steps", [1, 10, 100])
def test_the_cosine_schedule_climbs_and_then_falls(steps):
    settings = Training(schedule="cosine", lr=2)
    optimizer = build_optimizer([{"params": [torch.zeros(1)]}], settings, torch.float32)
    scheduler, warm = build_scheduler(optimizer, settings, steps), max(1, steps // 20)
    for step in range(steps):
        expected = (
            2 * (step + 1) / warm if step < warm else 1 + math.cos(math.pi * (step - warm) / (steps - warm))
        )
        assert optimizer.param_groups[0]["lr"] == pytest.approx(expected)
        advance(scheduler)


def test_sgd_momentum_survives_a_first_step_that_float16_skips(monkeypatch):
    monkeypatch.setattr(torch, "empty_like", lambda like: torch.full_like(like, 1e6))  # uninitialised memory
    weight, scaler = torch.ones(64, requires_grad=True), torch.amp.GradScaler("cpu")
    optimizer = build_optimizer([{"params": [weight]}], Training(momentum=0.9, lr=0.1), torch.float16)
    for gradient in (math.inf, 1.0):
        scaler.scale(weight.sum() * gradient).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    torch.testing.assert_close(weight.detach(), torch.full([64], 0.9))


@pytest.mark.parametrize(("momentum", "beta"), [(0, 0.9), (0.5, 0.5)])
def test_adam_takes_momentum_as_its_first_beta(momentum, beta):
    settings = Training(optimizer="adamw", momentum=momentum)
    assert (
        build_optimizer([{"params": [torch.zeros(1)]}], settings, torch.float32).defaults["betas"][0] == beta
    )


class Numbered(torch.utils.data.Dataset):
    """Samples as large as the paper's episode, whose label is the number of loading workers."""

    def __getitem__(self, key):
        info = torch.utils.data.get_worker_info()
        clips = torch.zeros(1, dtype=torch.uint8).expand(79_000_000)
        return Sample(clips, [], torch.tensor([*key, info.num_workers if info else 0]))


@pytest.mark.parametrize(
    ("free", "asked", "workers"), [(64e6, 8, 0), (300e6, 8, 1), (8e9, 2, 2), (8e9, 0, 0)]
)
def test_loading_takes_only_the_workers_that_shared_memory_holds(monkeypatch, capsys, free, asked, workers):
    monkeypatch.setattr(loading, "SHARED_MEMORY", Path())
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=int(free)))
    machine = Machine.choose(Hardware(device="cpu", workers=asked))
    loaded = [
        sample.labels.tolist() for sample in loading.load_samples(Numbered(), range(3, 5), range(2), machine)
    ]
    assert loaded == [[step, part, workers] for step in (3, 4) for part in (0, 1)]
    assert ("--shm-size" in capsys.readouterr().err) == (workers < asked)


class Penalised(fewshot.Prototypes):
    """Its weight gets a gradient from its own loss term alone."""

    def __init__(self, shape=()):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(shape))

    def loss_terms(self, support, support_labels, query, query_labels):
        assert (len(support), len(query)) == (len(support_labels), len(query_labels)) == (6, 3)
        return {"penalty": 2 * self.weight}


def penalised(monkeypatch, **options):
    monkeypatch.setattr("tiny_project.Penalised", Penalised, raising=False)
    network = {"head": "tiny_project:Penalised", "head_options": options}
    return {"hme": {"network": network, "train": {"shot": 2, "optimizer": "sgd", "scale_lr": False}}}


def test_a_heads_loss_terms_are_trained_on_and_have_live_curves(here, demo_videos, monkeypatch):
    validating(monkeypatch, 10.0, 20.0, 30.0)
    checkpoint = train(demo_videos, Path("work/live"), models=penalised(monkeypatch))
    assert checkpoint.net.head.weight.item() == pytest.approx(1 - 4 * 2 * 0.001)
    point = checkpoint.record.training["curve"][1]
    assert point["terms"]["penalty"] == pytest.approx(1.998)
    assert point["loss"] == pytest.approx(sum(point["terms"].values()))

    tables = Path("work/live/plots/metrics")
    assert (tables / "validation/accuracy.tsv").read_text().split()[2:] == [
        "0",
        "10.0",
        "4",
        "20.0",
        "8",
        "30.0",
    ]
    assert {file.stem for file in tables.glob("train/*")} == {"loss", "cross_entropy", "penalty"}
    assert Path("work/live/report.html").is_file()
    assert {path.name for path in here.iterdir()} == {"params.yaml", "trained", "work"}


def test_a_loss_term_must_be_a_scalar(here, demo_videos, monkeypatch):
    with pytest.raises(UserError, match="loss term 'penalty' must be a scalar"):
        train(demo_videos, models=penalised(monkeypatch, shape=[2]))


def test_live_curves_are_there_before_the_run_ends(here, demo_videos, monkeypatch):
    seen = []

    def validate(_):
        file = Path("live/metrics.json")
        seen.append(json.loads(file.read_text())["step"] if file.exists() else None)
        return 50.0

    monkeypatch.setattr("runner.training.episodic.EpisodicTask.validate", validate)
    train(demo_videos, Path("live"))
    assert seen == [None, 0, 4]


@pytest.mark.git
def test_training_goes_on_without_live_curves_in_a_repository_with_no_commit(here, capsys):
    run("git", "init")
    Path(".dvc").mkdir()
    with LiveCurves(Path("live")) as curves:
        curves.update([{"position": 0, "accuracy": 50, "loss": None}])
    assert "needs a first Git commit" in capsys.readouterr().err


@pytest.mark.parametrize(("apart", "batches"), [(False, 8), (True, 16)])
def test_batchnorm_sees_the_support_and_the_queries_together_or_apart(
    here, demo_videos, monkeypatch, apart, batches
):
    validating(monkeypatch, 50.0)
    checkpoint = train(demo_videos, fewshot={"train": {"separate_batchnorm": apart}})
    assert checkpoint.net.backbone.layers[1].num_batches_tracked == batches


def test_motion_modules_are_new_to_freeze_batchnorm_and_to_backbone_lr(here, demo_videos, monkeypatch):
    validating(monkeypatch, 50.0)
    network = NARROW | {"spatial": ["layer1"]}
    settings = {"freeze_batchnorm": True, "backbone_lr": 1e-30, "episodes": 4}
    start, end = (
        train(
            demo_videos, fewshot={"network": network, "train": settings | changes}
        ).net.backbone.state_dict()
        for changes in ({"episodes": 0}, {})
    )
    changed = {name for name in end if not torch.allclose(end[name], start[name])}
    assert {name.split(".")[0] for name in changed} == {"me", "ifme", "spatial"}
    assert {
        "me.norm.running_var",
        "spatial.layer1.norm.running_var",
        "spatial.layer1.expand.weight",
    } <= changed


@pytest.mark.parametrize("trainable", [False, True])
def test_a_timm_backbone_is_fine_tuned_if_trainable(here, demo_videos, monkeypatch, trainable):
    validating(monkeypatch, 50.0)
    network = {"backbone": "timm/test_resnet", "weights": None, "backbone_options": {"trainable": trainable}}
    start, end = (
        train(
            demo_videos,
            fewshot={"network": network, "train": {"episodes": n}},
            hardware={"checkpointing": True},
        )
        for n in (0, 2)
    )
    pairs = zip(start.net.backbone.parameters(), end.net.backbone.parameters(), strict=True)
    assert any(not before.equal(after) for before, after in pairs) == trainable


def test_deleted_frames_and_damaged_activations_are_made_again(here, colours, monkeypatch):
    validating(monkeypatch, 50.0)
    changes = {"network": NARROW, "train": {"freeze": "layer1", "cached_views": 1, "episodes": 2}}
    expected = train(colours, fewshot=changes).net.state_dict()
    shutil.rmtree("work/frames")
    for file in list(Path("work/activations").rglob("*.safetensors"))[::2]:
        file.write_bytes(file.read_bytes()[:-9])
    torch.testing.assert_close(train(colours, fewshot=changes).net.state_dict(), expected, rtol=0, atol=0)


def test_modules_from_a_checkpoint_keep_their_form(here, colours, monkeypatch):
    validating(monkeypatch, 50.0)
    earlier = train(colours, fewshot={"network": NARROW | {"excitation": "paper"}, "train": {"episodes": 2}})
    Path("trained").rename("earlier")
    network = NARROW | {"weights": "earlier", "spatial": ["layer1"]}
    train(colours, fewshot={"network": network, "train": {"episodes": 0}})
    later, clips = Checkpoint.load(Path("trained")), torch.randn(1, 4, 3, 16, 16)
    assert later.record.model.network.excitation == "paper"
    torch.testing.assert_close(later.net.backbone(clips), earlier.net.eval().backbone(clips))
    with pytest.raises(UserError, match="earlier has other ME and IFME; set `excitation: paper`"):
        train(colours, fewshot={"network": network | {"excitation": "normalized"}})
