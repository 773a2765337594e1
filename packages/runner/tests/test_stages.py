"""Which runs the stages train and which they keep, whose files they replace, and what `plan` refuses."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
import torch

from runner import UserError
from runner.files import cache_dir, digest, file_digest, write_text
from runner.models.catalog import open_model
from runner.params import Params, load_params, parse
from runner.params.unused import check_unused
from runner.pipeline import ownership, provenance, stages
from runner.pipeline.experiments import reach_original
from runner.pipeline.plan import write_plan
from runner.pipeline.runs import Run
from runner.pipeline.scaffold import init_project
from runner.pipeline.workspace import Job
from runner.training import run as training
from tiny_project import copy_few, run, write_params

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
    return copy_few(demo_videos, tmp_path_factory.mktemp("few"))


@pytest.fixture
def repro(here, few_videos, monkeypatch):
    """Runs plan and the training stages as DVC would, and gives the (name, seed) of what was trained."""
    trained, train_model = [], training.train_model

    def counting(name, model, *arguments, live, **options):
        trained.append((name, model.train.seed))
        return train_model(name, model, *arguments, **options)

    def call(**changes):
        workspace = write_params(few_videos, **changes)
        with monkeypatch.context() as patch:
            patch.setattr("runner.pipeline.rehearsal.rehearse", lambda *_: None)
            write_plan(workspace)
        if not Path("work/skipped.json").exists():
            stages.preprocess(workspace)
        trained.clear()
        with monkeypatch.context() as patch:
            patch.setattr(training, "train_model", counting)
            patch.setenv("DVC_STAGE", "train")
            stages.pretrain(workspace)
            shutil.rmtree("models", ignore_errors=True)  # as with the first release's dvc.yaml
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


def as_an_earlier_release_left_it(*, first=False):
    """No lists, and a ledger instead. The `first` release had no provenance, and no `excitation`."""
    shutil.rmtree("work/runs")
    for file in Path().rglob(".fewmotion-*"):
        file.unlink()
    file = Path("models/hme/provenance.json")
    stored = json.loads(file.read_text())
    old = {
        "inputs": stored["inputs"],
        "code": "9ea0",
        "numbers": {"kept": [3]},
        "settings": stored["settings"],
    }
    file.write_text(json.dumps(old | {"inherited": first} | ({"settings": {}} if first else {})))
    if first:
        record = json.loads((file := Path("models/hme/model.json")).read_text())
        del record["model"]["network"]["excitation"]
        file.write_text(json.dumps(record | {"format": 1}))
    Path("work/written").mkdir()
    for file in (*Path().glob("[mp]*/**/*.*"), *Path().glob("re*/**/*.*"), *Path().glob("metrics.json")):
        Path("work/written", digest(str(file))).write_text(json.dumps([[1, 2, 3], file_digest(file)]))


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


def test_a_model_that_is_up_to_date_trains_again_by_hand(repro, few_videos):
    repro(seeds=2)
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
    Path("models/hme/model.safetensors").write_bytes(b"cut")  # the stored run's is the same file
    shutil.rmtree("models")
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


def test_an_upgrade_retrains_only_if_the_training_version_rises(repro, monkeypatch):
    repro()
    before = plans()
    monkeypatch.setattr("runner.pipeline.plan.__version__", "9.0")
    monkeypatch.setattr(provenance, "FEATURES_VERSION", 99)
    assert repro() == []
    assert {name for name, plan in plans().items() if plan != before[name]} == {
        "evaluate-hme.json",
        "report.json",
    }
    monkeypatch.setattr(provenance, "TRAINING_VERSION", 99)
    assert repro() == [("hme", 0)]
    assert plans()["train-hme.json"] != before["train-hme.json"]


def test_a_head_that_learned_from_a_frozen_backbone_depends_on_the_features_version(here):
    (model,) = write_params("v", fewshot={"network": {"backbone": "timm/test_vit"}}).params.models.values()
    assert set(provenance.versions_of(model)) == {"training", "features"}


def test_a_plugin_with_two_learning_rates_is_not_kept_from_when_its_own_layers_had_the_backbones(repro):
    repro(fewshot={"train": {"backbone_lr": 1e-4}})
    as_an_earlier_release_left_it()
    assert repro(fewshot={"train": {"backbone_lr": 1e-4}}) == [("hme", 0)]


def test_the_last_releases_outputs_are_kept_until_the_training_version_rises(repro, monkeypatch):
    repro()
    as_an_earlier_release_left_it()
    assert repro() == []
    monkeypatch.setattr(provenance, "TRAINING_VERSION", 2)
    assert repro() == [("hme", 0)]


def test_a_run_that_the_last_release_took_over_is_kept_if_its_settings_are_unchanged(repro):
    def models(**network):
        return {"hme": {"network": {"backbone": "resnet18", "width": 4} | network, "train": {"episodes": 2}}}

    cases = [
        ({"models": models()}, []),
        ({"models": models(excitation="normalized")}, [0]),
        ({"models": models(excitation="paper")}, []),
        ({"models": models(), "seeds": 2}, [0, 1]),
    ]
    repro(models=models())
    as_an_earlier_release_left_it(first=True)
    shutil.copytree("models/hme", "old")
    for changes, seeds in cases:
        for folder in ("work/runs", "models"):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree("old", "models/hme")
        assert repro(**changes) == [("hme", seed) for seed in seeds], changes


def test_a_shared_setting_that_no_model_inherits_is_named(here):
    shared = {"network": {"backbone": "resnet18", "reduction": 4}}
    frozen = {"network": {"backbone": "timm/test_vit"}, "train": {"episodes": 0}}
    params = {"data": {"videos": "v"}, "fewshot": shared, "models": {"frozen": frozen}}
    (note,) = check_unused(parse(Params, params, "params"))
    assert note.startswith("fewshot: network.reduction is unused")
    assert not check_unused(parse(Params, params | {"models": {"frozen": frozen, "hme": {}}}, "params"))


def test_a_run_without_provenance_is_trained_again(repro):
    repro()
    as_an_earlier_release_left_it()
    Path("models/hme/provenance.json").unlink()
    assert repro() == [("hme", 0)]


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


@pytest.mark.posix("torchrun can't start on Windows")
def test_plan_refuses_more_processes_than_gpus_and_a_missing_launcher(here, few_videos, monkeypatch):
    with pytest.raises(UserError, match="there is no program no-such-srun"):
        write_plan(write_params(few_videos, hardware={"launcher": "no-such-srun -N 1"}))
    monkeypatch.setattr("runner.machine._device", lambda _: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(UserError, match="processes is 2, but this machine has 1 cuda"):
        write_plan(write_params(few_videos, hardware={"device": "cuda", "processes": 2}))


@pytest.mark.posix("torchrun can't start on Windows")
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


@pytest.mark.posix("its launcher is a shell script")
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


@pytest.fixture
def every_stage(repro, few_videos, monkeypatch):
    """A project that has run, and a function that runs its later stages again."""
    monkeypatch.setattr("runner.evaluation.figures.write_figures", lambda *_: None)
    monkeypatch.setattr("runner.report.writing.render_page", lambda *_: "a page")
    monkeypatch.setenv("DVC_STAGE", "any")

    def again():
        workspace = write_params(few_videos)
        stages.pretrain(workspace)
        stages.train(workspace)
        list(stages.evaluate(workspace))
        stages.report(workspace.params)

    repro()
    again()
    return again


def test_the_stages_leave_a_users_files_alone_and_stop_at_one_of_their_own_names(every_stage):
    added = ["pretrained/r50.pth", "models/hme/backup/model.json", "results/hme/notes.txt", "plots/mine.png"]
    for name in added:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("mine")
    every_stage()
    assert {Path(name).read_text() for name in added} == {"mine"}

    taken = ["pretrained/model.safetensors", "results/hme/gradcam.png", "report/tables/mine.tex"]
    for name in (*taken, "models/hme/provenance.json", "results/hme/result.json", "metrics.json"):
        edited = (Path(name).read_bytes() if Path(name).exists() else b"") + b" "
        Path(name).write_bytes(edited)
        with pytest.raises(UserError, match=re.escape(f"changed since: {Path(name)}. Rename")):
            every_stage()
        assert Path(name).read_bytes() == edited
        Path(name).unlink()


def test_a_project_runs_on_after_it_is_renamed_or_loses_its_work_folder(
    every_stage, here, monkeypatch, capsys
):
    monkeypatch.chdir(here.parent)
    monkeypatch.chdir(here.rename(here.with_name("renamed")))
    shutil.rmtree("work")
    every_stage()
    assert "already trained" in capsys.readouterr().err


def test_outputs_are_still_known_after_a_kill_between_two_files(every_stage, monkeypatch):
    def link_and_die(source, target):
        link(source, target)
        if target == Path("report/index.html"):
            raise KeyboardInterrupt

    link = ownership.link
    with monkeypatch.context() as patch:
        patch.setattr(ownership, "link", link_and_die)
        patch.setattr("runner.report.writing.render_page", lambda *_: "another page")
        with pytest.raises(KeyboardInterrupt):
            every_stage()
    every_stage()
    assert Path("report/index.html").read_text() == "a page"


def test_plan_minds_the_dvc_files_of_earlier_releases(repro, capsys):
    repro()
    Path("models/hme/notes.txt").write_text("mine")
    Path(".dvcignore").write_text("/data")
    Path("dvc.yaml").write_text("stages: {}")
    with pytest.raises(UserError, match=r"DVC would delete models.hme.notes\.txt"):
        repro()
    Path("dvc.yaml").write_text("persist: true")
    repro()
    assert "`dvc exp run` may delete" in capsys.readouterr().err


@pytest.mark.git
def test_init_adds_its_rules_to_a_users_and_keeps_paths_within_the_project_relative(here):
    Path("my clips").mkdir()
    Path(".dvcignore").write_text("*.tmp")
    init_project(here, videos=str(here / "my clips"))
    assert load_params().data.videos == "my clips"
    rules = Path(".dvcignore").read_text().splitlines()
    assert (rules[0], "/models/*/*" in rules, "/data" in rules) == ("*.tmp", True, False)


@pytest.mark.git
def test_a_clone_that_converts_line_endings_keeps_the_outputs_bytes(here):
    init_project(here)
    names = ["metrics.json", "plots/shots/a.json", "results/a/result.json", "report/tables.md"]
    for name in names:
        write_text(Path(name), "{\n}\n")
    run("git", "add", *names)
    run("git", "-c", "core.autocrlf=true", "checkout-index", "--all", "--prefix=clone/")
    assert b"\r\n" in Path("clone/params.yaml").read_bytes()
    assert {Path("clone", name).read_bytes() for name in names} == {b"{\n}\n"}


@pytest.mark.git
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
    assert (
        Job("hme", moved.models["start"], moved.data, None, None).store.folder.parent == here / "work/frames"
    )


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
    assert repr(str(here / "mine"))[1:-1] in str(reach_original(workspace.params).models["frozen"].network)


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


def test_a_model_that_takes_over_its_starting_checkpoints_excitation_is_published(repro):
    def untrained(**network):
        return {"hme": {"network": {"backbone": "resnet18", "width": 4} | network, "train": {"episodes": 0}}}

    repro(models=untrained(excitation="paper"))
    repro(models=untrained(weights=str(shutil.copytree("models/hme", "start"))))
    assert open_model("hme").record.model.network.excitation == "paper"
