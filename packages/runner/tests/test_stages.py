"""Which runs the stages train and which they keep, whose files they replace, and what `plan` refuses."""

import json
import os
import shutil
import sys
import warnings
from pathlib import Path

import pytest
import torch

from runner import UserError
from runner.files import cache_dir
from runner.models.catalog import open_model
from runner.params import load_params
from runner.pipeline import provenance, stages
from runner.pipeline.dvc_records import md5
from runner.pipeline.experiments import reach_original
from runner.pipeline.ownership import refuse_foreign
from runner.pipeline.plan import write_plan
from runner.pipeline.rehearsal import rehearse
from runner.pipeline.runs import Run
from runner.pipeline.scaffold import init_project
from runner.training import run as training
from tiny_project import run, write_params

PLUGIN = '''
import torch
from helper import WIDTH

class Net(torch.nn.Linear):
    """Each frame's mean colour, through one layer."""

    def __init__(self):
        super().__init__(3, WIDTH)

    def forward(self, clips):
        return super().forward(clips.mean((-1, -2)))
'''
MINE = {"network": {"backbone": "mine:Net"}}


@pytest.fixture(scope="module")
def few_videos(demo_videos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("few")
    for part in ("train", "val", "test"):
        for label in sorted((demo_videos / part).iterdir())[:3]:
            shutil.copytree(label, folder / part / label.name)
    return folder


@pytest.fixture
def repro(here, few_videos, monkeypatch):
    """Runs plan and the training stages as DVC would, and gives the (name, seed) of what was trained."""
    trained, train_model = [], training.train_model

    def counting(name, model, *arguments, live, **options):
        trained.append((name, model.train.seed))
        return train_model(name, model, *arguments, **options)

    def call(**changes):
        workspace = write_params(few_videos, **changes)
        write_plan(workspace)
        if not Path("work/skipped.json").exists():
            stages.preprocess(workspace)
        trained.clear()
        with monkeypatch.context() as patch:
            patch.setattr(training, "train_model", counting)
            patch.setenv("DVC_STAGE", "train")
            stages.pretrain(workspace)
            shutil.rmtree("models", ignore_errors=True)  # as with the last release's dvc.yaml
            stages.train(workspace)
        return list(trained)

    return call


@pytest.fixture
def plugin(here, monkeypatch):
    """Writes a plugin and a module that it imports. Each call is seen as if by a new process."""

    def write(source=PLUGIN, helper="WIDTH = 4"):
        Path("mine.py").write_text(source)
        Path("helper.py").write_text(helper)
        forget()

    def forget():
        for module in ("mine", "helper"):
            sys.modules.pop(module, None)

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield write
    forget()


def plans():
    return {file.name: file.read_text() for file in Path("work/plan").iterdir()}


def as_the_last_release_left_it(folder):
    record = json.loads((folder / "model.json").read_text())
    del record["model"]["network"]["excitation"]
    for name in ("model.json", "provenance.json"):
        (folder / name).unlink()
    (folder / "model.json").write_text(json.dumps(record | {"format": 1}))
    shutil.rmtree("work")


def test_each_seed_is_trained_once_and_scored(repro):
    models = {"hme": {}, "start": {"train": {"episodes": 0}}}
    assert repro(models=models, seeds=2) == [("hme", 0), ("hme", 1), ("start", 0)]
    assert repro(seeds=[7, 1, 0]) == [("hme", 7)]
    records = [open_model(name).record for name in ("hme", "hme/seed-1", "hme/seed-0")]
    assert [record.model.train.seed for record in records] == [7, 1, 0]
    assert len({record.weights_digest for record in records}) == 3

    list(stages.evaluate(write_params(load_params().data.videos, seeds=[7, 1, 0])))
    scored = json.loads(Path("results/hme/seed-1/result.json").read_text())
    assert scored["checkpoint"]["weights_digest"] == records[1].weights_digest


def test_a_change_retrains_and_taking_it_back_does_not(repro):
    repro()
    first = open_model("hme").record
    shutil.rmtree("work/frames")
    assert repro(fewshot={"train": {"lr": 0.01}}) == [("hme", 0)]
    assert repro() == []
    assert open_model("hme").record == first


def test_a_model_that_is_up_to_date_trains_again_when_forced_or_by_hand(repro, few_videos):
    repro()
    deps = [
        {"path": name, "md5": md5(Path(name))} for name in ("work/plan/train-hme.json", "work/skipped.json")
    ]
    Path("dvc.lock").write_text(
        json.dumps({"stages": {"train": {"deps": deps, "outs": [{"path": "models/hme"}]}}})
    )
    Path("dvc.yaml").write_text("persist: true")
    assert repro() == []  # its output was deleted, which is why DVC runs it
    Path("dvc.yaml").write_text("")
    assert repro() == [("hme", 0)]
    assert repro(seeds=2) == [("hme", 1)]

    written = Path("models/hme/model.json").stat().st_mtime_ns
    stages.train(write_params(few_videos))
    assert Path("models/hme/model.json").stat().st_mtime_ns > written
    assert not Path("models/hme/seed-1").exists()


def test_an_interrupted_stage_keeps_the_seeds_that_it_finished(repro, monkeypatch):
    with monkeypatch.context() as patch:
        finish = Run.finish
        patch.setattr(Run, "finish", lambda run: 1 / 0 if run.job.model.train.seed else finish(run))
        with pytest.raises(ZeroDivisionError):
            repro(seeds=2)
    assert repro(seeds=2) == [("hme", 1)]


def test_the_stages_run_without_a_cache(repro, few_videos):
    cache_dir().write_text("a file in the folder's place")
    repro()
    (result,) = stages.evaluate(write_params(few_videos))
    assert len(result.results) == 2


def test_a_damaged_run_is_not_kept(repro):
    repro()
    Path("models/hme/model.safetensors").write_bytes(b"cut")
    assert repro(seeds=2) == [("hme", 0), ("hme", 1)]


def test_a_plugin_retrains_when_its_code_changes_but_not_its_comments(repro, plugin):
    plugin()
    repro(fewshot=MINE)
    before = plans()
    plugin(PLUGIN.replace("Each frame's", "The") + "\n# a remark\n", "WIDTH = (\n    4  # features\n)")
    write_plan(write_params(load_params().data.videos, fewshot=MINE))
    assert plans() == before
    plugin(helper="WIDTH = 6")
    assert repro(fewshot=MINE) == [("hme", 0)]
    assert plans()["evaluate-hme.json"] != before["evaluate-hme.json"]


def test_an_upgrade_retrains_only_if_it_changes_the_numbers(repro, monkeypatch, capsys):
    def upgrade(version, loss_scale):
        for module in (provenance, sys.modules[write_plan.__module__]):
            monkeypatch.setattr(module, "training_code", lambda _: version)
        monkeypatch.setattr(torch.nn.functional, "cross_entropy", lambda *a, **k: loss_scale * loss(*a, **k))

    loss = torch.nn.functional.cross_entropy
    repro()
    upgrade("rounds otherwise", 1 + 1e-6)
    assert repro() == []
    assert "the same numbers" in capsys.readouterr().err
    upgrade("computes otherwise", 1.01)
    assert repro() == [("hme", 0)]


def test_the_last_releases_model_is_kept_if_its_settings_are_unchanged(repro):
    cases = [
        ({}, []),
        ({"fewshot": {"train": {"lr": 0.01}}}, [0]),
        ({"fewshot": {"network": {"excitation": "normalized"}}}, [0]),
        ({"fewshot": {"network": {"excitation": "paper"}}}, []),
        ({"hardware": {"precision": "bfloat16"}}, [0]),
        ({"seeds": 2}, [0, 1]),
    ]
    models = {"hme": {"network": {"backbone": "resnet18", "width": 4}, "train": {"episodes": 2}}}
    repro(models=models)
    as_the_last_release_left_it(Path("models/hme"))
    shutil.copytree("models/hme", "old")
    for changes, seeds in cases:
        for folder in ("work/runs", "models"):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree("old", "models/hme")
        assert repro(models=models, **changes) == [("hme", seed) for seed in seeds], changes


def test_the_last_releases_model_is_not_kept_for_other_clips_or_a_newer_plugin(repro, plugin, few_videos):
    plugin()
    repro(fewshot=MINE)
    as_the_last_release_left_it(Path("models/hme"))
    os.utime("models/hme/model.json", (0, 0))
    assert repro(fewshot=MINE) == [("hme", 0)]

    as_the_last_release_left_it(Path("models/hme"))
    next(shutil.copytree(few_videos, Path("fewer")).glob("train/*/*")).unlink()
    assert repro(fewshot=MINE, data={"videos": "fewer"}) == [("hme", 0)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("clips.mean((-1, -2))", "clips.mean((1, -1, -2))", r"\(B, T, D\)"),
        ("import torch", "import torch, nowhere", r"No module named 'nowhere' \(mine.py, line 2\)"),
        ("def forward(self, clips):", "def forward(self, clips)", "SyntaxError"),
        (
            "return super",
            "assert not self.training\n        return super",
            r"AssertionError.*mine.py, line 12",
        ),
    ],
)
def test_plan_refuses_a_plugin_that_would_fail(here, few_videos, plugin, old, new, message):
    plugin(PLUGIN.replace(old, new))
    with pytest.raises(UserError, match=message):
        write_plan(write_params(few_videos, fewshot=MINE))


def test_plan_refuses_more_processes_than_gpus_and_a_missing_launcher(here, few_videos, monkeypatch):
    with pytest.raises(UserError, match="there is no program no-such-srun"):
        write_plan(write_params(few_videos, hardware={"launcher": "no-such-srun -N 1"}))
    monkeypatch.setattr("runner.machine._device", lambda _: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(UserError, match="processes is 2, but this machine has 1 cuda"):
        write_plan(write_params(few_videos, hardware={"device": "cuda", "processes": 2}))


def test_plan_refuses_a_batch_too_small_for_its_processes(here, few_videos):
    models = {"lite": {"task": "supervised", "train": {"batch_size": 3}}}
    with pytest.raises(UserError, match="lite: 2 processes need a batch_size of 4"):
        write_plan(write_params(few_videos, models=models, hardware={"processes": 2}))


def test_plan_names_the_settings_that_have_no_effect(here, few_videos, capsys):
    unused = {
        "supervised": {"classes": 2},
        "seeds": 3,
        "hardware": {"rendezvous": "first:29400", "compile": True},
    }
    write_plan(write_params(few_videos, fewshot={"train": {"episodes": 0}}, **unused))
    said = capsys.readouterr().err
    assert all(
        text in said
        for text in ("supervised section is not", "first of the seeds", "rendezvous is not", "compile is not")
    )


def test_a_launcher_is_used_for_one_node(here, few_videos, cli):
    write_params(few_videos, hardware={"launcher": ["sh", "-c", 'echo "$@" >> launched; exit 3', "sh"]})
    for stage in ("train", "evaluate"):
        cli(stage, status=3)
    assert [line.split()[-2:] for line in Path("launched").read_text().splitlines()] == [
        ["runner", "train"],
        ["runner", "evaluate"],
    ]


def test_a_plugins_checkpoint_opens_from_another_folder_or_says_how(repro, plugin, here, monkeypatch):
    plugin()
    repro(fewshot=MINE)
    plugin()
    sys.path.remove(str(here))
    monkeypatch.chdir(shutil.copytree("models/hme", here.parent / "far" / "away"))
    with pytest.raises(UserError, match=r"Put mine\.py in .*away"):
        _ = open_model(Path.cwd()).net
    assert open_model(here / "models/hme").net.backbone.out_features == 4


@pytest.mark.parametrize(
    "name",
    ["report/a.txt", "plots/b/c.png", "pretrained/r50.pth", "metrics.json", "models/hme/a", "work/plan/a"],
)
def test_init_refuses_a_folder_whose_files_a_stage_would_replace(here, name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("mine")
    with pytest.raises(UserError, match="which the pipeline would replace"):
        init_project(here)
    assert not Path("dvc.yaml").exists()


def test_no_stage_deletes_a_file_that_a_user_added_or_changed(repro, few_videos):
    repro()
    workspace = write_params(few_videos)
    steps = {
        "pretrained/r50.pth": lambda: stages.pretrain(workspace),
        "models/hme/backup/model.json": lambda: stages.train(workspace),
        "results/hme/notes.txt": lambda: list(stages.evaluate(workspace)),
        "report/tables.md": lambda: stages.report(workspace.params),
        "metrics.json": lambda: stages.report(workspace.params),
    }
    list(stages.evaluate(workspace))
    stages.report(workspace.params)
    Path("report/.DS_Store").touch()
    for name, stage in steps.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(mine := '{"format": 1, "weights_digest": "mine"}')
        for step in (stage, lambda: write_plan(workspace)):
            with pytest.raises(UserError, match=f"changed since: {name}. Move"):
                step()
        assert Path(name).read_text() == mine
        Path(name).unlink()
    write_plan(workspace)


def test_outputs_that_dvc_recorded_are_known_without_the_ledger(here):
    """The hashes are DVC's own, for these files."""
    Path("plots/shots").mkdir(parents=True)
    for name in ("metrics.json", "plots/shots/a.json", "plots/b.json"):
        Path(name).write_text("{}")
    outs = [
        {"path": "metrics.json", "md5": "99914b932bd37a50b983c5e7c90ae93b"},
        {"path": "plots", "md5": "cae74dea5adee5385474f50d44a98a4f.dir", "nfiles": 2},
    ]
    places = [Path("metrics.json"), Path("plots")]
    with pytest.raises(UserError, match=r"metrics\.json, plots/b\.json"):
        refuse_foreign(places)
    Path("dvc.lock").write_text(json.dumps({"stages": {"report": {"outs": outs}}}))
    Path("plots/z.json").write_text("mine")
    with pytest.raises(UserError, match=r"since: plots/z\.json\. "):
        refuse_foreign(places)


def test_init_commits_only_its_own_files_and_only_to_a_new_repository(here):
    Path("clip.mp4").touch()
    init_project(here)
    assert run("git", "status", "--short").stdout == "?? clip.mp4\n"
    run("git", "rm", "--quiet", "params.yaml", "dvc.yaml")
    init_project(here, "lite3d")
    assert run("git", "rev-list", "--count", "HEAD").stdout == "1\n"
    assert "M  params.yaml" in run("git", "status", "--short").stdout


def test_an_experiments_copy_reads_the_original_projects_data(here, monkeypatch):
    for name in ("clips", "../lists", "pretrained", "work/frames", ".dvc/tmp/exps/copy"):
        Path(name).mkdir(parents=True)
    Path("start.pth").touch()
    models = {
        name: {"network": {"weights": name + end}} for name, end in (("start", ".pth"), ("pretrained", ""))
    }
    params = write_params("clips", data={"splits": "../lists"}, models=models).params
    monkeypatch.setenv("DVC_ROOT", str(here))
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert reach_original(params) == params
    monkeypatch.chdir(".dvc/tmp/exps/copy")
    moved = reach_original(params)
    assert (moved.data.videos, moved.data.splits) == (str(here / "clips"), str(here / "../lists"))
    assert [model.network.weights for model in moved.models.values()] == [
        str(here / "start.pth"),
        "pretrained",
    ]
    assert Path("work/frames").samefile(here / "work/frames")


@pytest.mark.parametrize(
    "network",
    [
        {"backbone": "hf/mine"},
        {"backbone": "join", "backbone_options": {"parts": [{"name": "flow"}, {"name": "hf/mine"}]}},
        {"backbone": "join", "backbone_options": {"parts": [{"name": "timm/resnet18", "weights": "mine"}]}},
    ],
)
def test_local_weights_count_wherever_they_are_named(here, few_videos, monkeypatch, network):
    Path("mine").mkdir()
    Path(".dvc/tmp/exps/copy").mkdir(parents=True)
    frozen = {"network": network | {"weights": None}, "train": {"episodes": 0}}
    workspace = write_params(few_videos, models={"frozen": frozen})
    [job], seen = workspace.all_jobs(), []
    for content in ("old", "new"):
        Path("mine/model.safetensors").write_text(content)
        seen.append(provenance.planned_inputs(job, "auto"))
    assert seen[0] != seen[1]

    monkeypatch.setenv("DVC_ROOT", str(here))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(".dvc/tmp/exps/copy")
    assert str(here / "mine") in str(reach_original(workspace.params).models["frozen"].network)


def test_new_starting_weights_retrain_the_models_that_start_from_them(repro, few_videos):
    def pretraining(lr):
        data, small = {"videos": str(few_videos / "train")}, {"frames": 4, "size": 20, "crop": 16}
        network, train = {"backbone": "tiny_project:Backbone"}, {"epochs": 1, "lr": lr}
        return {"data": data, "input": small, "network": network, "train": train}

    models = {"hme": {}, "after": {"network": {"weights": "pretrained"}}}
    repro(models=models, pretrain=pretraining(0.01))
    models["copy"] = {"network": {"weights": str(shutil.copytree("pretrained", "start"))}}
    assert repro(models=models, pretrain=pretraining(0.02)) == [("pretrained", 0), ("after", 0), ("copy", 0)]
    shutil.copytree("pretrained", "start", dirs_exist_ok=True)
    assert repro(models=models, pretrain=pretraining(0.02)) == [("copy", 0)]


def test_an_interrupted_run_starts_afresh_after_its_plugin_is_edited(repro, plugin, monkeypatch, capsys):
    plugin()
    with monkeypatch.context() as patch:
        patch.setattr(training.shutil, "rmtree", lambda *_, **__: None)
        patch.setattr(Run, "finish", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            repro(fewshot=MINE, hardware={"save_every": 0})
    assert list(Path("work/resume").rglob("*.safetensors"))
    plugin(PLUGIN.replace("clips.mean", "clips.amax"))
    assert repro(fewshot=MINE) == [("hme", 0)]
    assert "Resuming" not in capsys.readouterr().err


def test_a_rehearsal_gives_the_same_numbers_with_other_kernels(here, few_videos):
    workspace = write_params(few_videos, models={"lite": {"task": "supervised"}})
    with warnings.catch_warnings(action="ignore"), torch.backends.mkldnn.flags(enabled=False):
        plain = rehearse(workspace.jobs()[0], workspace.params)
    usual = rehearse(workspace.jobs()[0], workspace.params)
    assert len(set(usual["weights"])) == 1
    assert min(usual["updates"]) > 0
    assert provenance.Provenance({}, "one", plain).equals(provenance.Provenance({}, "other", usual))


def test_a_model_that_takes_over_its_starting_checkpoints_excitation_is_published(repro):
    def untrained(**network):
        return {"hme": {"network": {"backbone": "resnet18", "width": 4} | network, "train": {"episodes": 0}}}

    repro(models=untrained(excitation="paper"))
    repro(models=untrained(weights=str(shutil.copytree("models/hme", "start"))))
    assert open_model("hme").record.model.network.excitation == "paper"
