"""Studies that can't fool their author: leaks, validation, test sets, job arrays and built-in rows."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch._dynamo.backends.common import aot_autograd

import fewshot
from runner import UserError
from runner.evaluation.results import Result
from runner.evaluation.supervised import interval_over_sources
from runner.models.catalog import open_model
from runner.params import Hardware, load_params
from runner.pipeline import stages
from runner.pipeline.launch import fan_out
from runner.pipeline.plan import write_plan
from runner.pipeline.scaffold import init_project
from runner.training.speed import compile_or_go_on
from runner.training.state import State
from tiny_project import Backbone, copy_few, write_params
from tiny_siglip import use_tiny_siglip

UNTRAINED = {"train": {"episodes": 0}}


class MixingHead(fewshot.Prototypes):
    def __init__(self, dim):
        super().__init__()
        self.gru = torch.nn.GRU(dim, dim)  # without batch_first, it runs along the clips

    def encode(self, features):
        return super().encode(self.gru(features)[0])


class MixingBackbone(Backbone):
    def __init__(self, gate):
        super().__init__()
        self.gru, self.gate = torch.nn.GRU(12, 12), torch.nn.Parameter(torch.tensor(float(gate)))

    def forward(self, clips):
        features = super().forward(clips)
        return features + self.gate * self.gru(features)[0]


class ByPlace(fewshot.Head):
    """Answers by a query's place alone, with a confidence that it can learn."""

    def __init__(self):
        super().__init__()
        self.confidence = torch.nn.Parameter(torch.tensor(20.0))

    def compare(self, support, support_labels, query):
        print("a remark of the plugin's")
        return self.confidence * torch.eye(len(query), int(support_labels.max()) + 1)


class ReadsNames(fewshot.Prototypes):
    """Its one weight gets a gradient only through the names."""

    def __init__(self):
        super().__init__()
        self.trust = torch.nn.Parameter(torch.tensor(1.0))

    def encode(self, features):
        return features if isinstance(features, dict) else super().encode(features)

    def compare_named(self, support, support_labels, query, names):
        return self.trust * query["words"].mean(dim=1) @ names.T


@pytest.fixture(scope="module")
def few_videos(demo_videos, tmp_path_factory):
    return copy_few(demo_videos, tmp_path_factory.mktemp("few"))


@pytest.fixture(autouse=True)
def plugins(monkeypatch):
    for plugin in (MixingHead, MixingBackbone, ByPlace, ReadsNames):
        monkeypatch.setattr(f"tiny_project.{plugin.__name__}", plugin, raising=False)
    monkeypatch.setattr("runner.evaluation.figures.write_figures", lambda *_: None)
    monkeypatch.setattr(
        "runner.training.loop.LiveCurves.__init__", lambda self, _: vars(self).update(_live=None)
    )


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ({"head": "tiny_project:MixingHead", "head_options": {}}, "`encode` of the head MixingHead gives"),
        (
            {"backbone": "tiny_project:MixingBackbone", "backbone_options": {"gate": 1}},
            "MixingBackbone, gives",
        ),
    ],
)
def test_a_network_that_mixes_clips_is_refused_by_plan_and_by_eval(cli, few_videos, network, message):
    workspace = write_params(few_videos, models={"mine": {"network": network} | UNTRAINED})
    assert message in cli("plan", status=1).err
    stages.train(workspace)
    assert message in cli("eval", status=1).err


def test_plan_sees_through_a_gate_that_starts_at_zero(here, few_videos):
    network = {"backbone": "tiny_project:MixingBackbone", "backbone_options": {"gate": 0}}
    with pytest.raises(UserError, match="depends on the other clips"):
        write_plan(write_params(few_videos, models={"mine": {"network": network}}))


def test_a_querys_place_tells_nothing_in_training_or_scoring_and_a_plugins_prints_stay_out_of_json(
    cli, few_videos
):
    stages.train(
        write_params(
            few_videos, models={"mine": {"network": {"head": "tiny_project:ByPlace", "head_options": {}}}}
        )
    )
    found = json.loads(cli("eval", "--shot", 1, "--episodes", 200, "--json").out)
    assert found["results"][0]["accuracy"] == pytest.approx(33, abs=8)
    assert found["checkpoint"]["training"]["curve"][-1]["loss"] > 10  # in class order, it would be 0


def test_a_study_scores_the_validation_classes_and_every_test_set(cli, few_videos, demo_videos):
    for label in sorted((demo_videos / "test").iterdir())[3:]:
        shutil.copytree(label, Path("other", label.name))
    shutil.copy(min(few_videos.glob("train/*/*")), min(Path("other").iterdir()) / "copy.mp4")
    changes = {
        "models": {"hme": {}, "start": UNTRAINED},
        "test_sets": {"far": {"videos": "other"}},
        "seeds": 2,
    }
    workspace = write_params(few_videos, **changes)
    stages.train(workspace)
    cli("evaluate")
    cli("report")

    metrics = json.loads(Path("metrics.json").read_text())["hme"]
    assert list(metrics) == ["validation", "test", "test on far"]
    seeds = [Result.load(Path("results", folder, "result.json")) for folder in ("hme", "hme/seed-1")]
    assert set(seeds[0].validation[0].per_class) == {label.name for label in (few_videos / "val").iterdir()}
    assert metrics["validation"]["1-shot"] == round(sum(one.validation[0].accuracy for one in seeds) / 2, 2)
    alone = json.loads(
        cli(
            "eval",
            "--videos",
            "other",
            "--model",
            "hme/seed-1",
            "--way",
            3,
            "--shot",
            1,
            "--episodes",
            20,
            "--json",
        ).out
    )
    far = Result.load(Path("results/hme/seed-1/test_sets/far.json"))
    assert (far.results[0].accuracy, far.data.clips) == (alone["results"][0]["accuracy"], 12)
    assert "leak-left-out" in [note.code for note in far.notes]
    tables = Path("report/tables.md").read_text()
    for text in (
        "| model | far, 1-shot | far, 2-shot |",
        "Paired differences on far",
        "## Validation accuracy",
        "hme: far: Test clips that the model was trained",
    ):
        assert text in tables

    write_params(few_videos, models=changes["models"])
    cli("evaluate", "hme")
    assert [file.name for file in sorted(Path("results/hme").iterdir())] == [
        ".fewmotion-contents",
        "result.json",
    ]


def test_validation_takes_the_episodes_that_its_clips_can_fill(here, few_videos):
    shutil.copytree(few_videos, "clips")
    shutil.rmtree(min(Path("clips/val").iterdir()))
    for clip in sorted(min(Path("clips/val").iterdir()).iterdir())[2:]:
        clip.unlink()
    workspace = write_params("clips", models={"start": UNTRAINED})
    stages.train(workspace)
    (result,) = stages.evaluate(workspace)
    assert [(score.way, score.shot) for score in result.validation] == [(2, 1)]


def test_plan_refuses_a_test_set_that_cannot_fill_the_episodes_and_reruns_only_scoring_for_one(
    here, few_videos
):
    def plan(**changes):
        write_plan(write_params(few_videos, fewshot=UNTRAINED, **changes))
        return {file.name: file.read_text() for file in Path("work/plan").iterdir()}

    before, after = plan(), plan(test_sets={"far": {"videos": str(few_videos / "val")}})
    assert {name for name in after if after[name] != before[name]} == {"evaluate-hme.json", "report.json"}
    for label in sorted((few_videos / "val").iterdir())[:2]:
        shutil.copytree(label, Path("two", label.name))
    with pytest.raises(UserError, match=r"test_sets\.far: .*3-way episodes need 3 classes"):
        plan(test_sets={"far": {"videos": "two"}})


def test_pretraining_may_not_see_the_classes_of_a_further_test_set(here, few_videos):
    data = {"videos": str(few_videos / "train")}
    with pytest.raises(UserError, match="pre-training would see classes"):
        write_plan(write_params(few_videos, pretrain={"data": data}, test_sets={"far": data}))


def test_seeds_train_alone_in_any_order_and_the_stage_then_keeps_them(cli, few_videos, monkeypatch):
    write_params(few_videos, seeds=3, models={"hme": {}, "start": UNTRAINED})
    cli("plan")
    runs = Path("work/plan/runs.txt").read_text().split()
    assert runs == ["hme/seed-0", "hme/seed-1", "hme/seed-2"]
    cli("train", "hme/seed-2")
    assert [folder.name for folder in Path("models/hme").iterdir()] == ["seed-2"]
    cli("train", "hme/seed-0")
    assert "already trained" in cli("train", "hme/seed-2").err  # as when a job is queued again
    assert (
        "hme has no seed-3; `seeds` in params.yaml gives it seed-0, "
        in cli("train", "hme/seed-3", status=1).err
    )
    monkeypatch.setenv("DVC_STAGE", "train@hme")
    said = cli("train", "hme").err
    assert (said.count("already trained"), said.count("hme, seed")) == (2, 1)
    assert [open_model(name).record.model.train.seed for name in ("hme", *runs[1:])] == [0, 1, 2]


def test_a_built_in_model_is_a_row_that_gives_what_eval_gives(cli, few_videos, small_default):
    write_params(few_videos, models={"ready": {"network": {"backbone": "fast"}}, "best": UNTRAINED})
    assert "best: this is not the built-in model" in cli("plan").err
    for stage in (["train", "ready"], ["evaluate", "ready"]):
        cli(*stage)
    row = Result.load(Path("results/ready/result.json"))
    assert row.checkpoint.model.network == open_model("fast").record.model.network
    assert (row.checkpoint.model.input, row.training_seed) == (open_model("fast").record.model.input, None)
    assert row.checkpoint.parameters > 100_000


def test_results_that_use_names_are_marked_wherever_they_stand(cli, few_videos, monkeypatch, tmp_path):
    use_tiny_siglip(monkeypatch, tmp_path / "siglip")
    network = {"head": "tiny_project:ReadsNames", "head_options": {}}
    cell = {"network": network, "train": {"episodes": 0}, "tables": {"Mine": ["row", "1-shot"]}}
    write_params(few_videos, models={"plain": cell, "named": cell | {"names": True}})
    for stage in ("plan", "train", "evaluate", "report"):
        cli(stage)
    plain, named = (Result.load(Path("results", name, "result.json")) for name in ("plain", "named"))
    assert (plain.names, list(named.names.texts)) == (None, named.data.classes)
    assert plain.results != named.results
    assert list(json.loads(Path("metrics.json").read_text())) == ["plain", "named+names"]
    for name in ("few-shot-accuracy", "mine", "paired-differences", "validation-accuracy"):
        assert Path(f"report/tables/{name}.tex").read_text().count("+names") == 2  # a row, and the caption

    for arguments in (["--model", "named"], ["--model", "plain", "--names"]):
        found = Result(**json.loads(cli("eval", *arguments, "--json").out))
        assert (found.results, found.model[-6:]) == (named.results, "+names")
        assert "uses-names" in found.warning_codes
    Path("texts.csv").write_text(f"label,description\n{named.data.classes[0]},a disc moves\n")
    found = json.loads(cli("eval", "--descriptions", "texts.csv", "--json").out)
    assert found["names"]["texts"][named.data.classes[0]] == "a disc moves"
    Path("texts.csv").write_text(f"label,description\n{named.data.classes[0]},-\n")
    assert "is empty" in cli("eval", "--descriptions", "texts.csv", status=1).err
    write_params(few_videos, models={"named": cell | {"names": "texts.csv"}})
    assert "is empty" in cli("plan", status=1).err


def test_a_head_that_reads_names_learns_with_them(cli, few_videos, monkeypatch, tmp_path):
    use_tiny_siglip(monkeypatch, tmp_path / "siglip")
    record = State.record  # a tie keeps the last weights
    monkeypatch.setattr(State, "record", lambda state, position, _: record(state, position, 50.0))
    network = {"head": "tiny_project:ReadsNames", "head_options": {}}
    write_params(few_videos, models={"mine": {"network": network, "names": True}})
    for stage in ("plan", "train", "evaluate"):
        cli(stage)
    assert open_model("mine").head.trust != 1
    assert json.loads(Path("models/mine/provenance.json").read_text())["inputs"]["names"] is True


@pytest.mark.git
def test_a_backbone_of_another_kind_does_not_inherit_the_shared_ones_weights(here, few_videos, capsys):
    init_project(here)
    name = "timm/vit_small_patch14_dinov2.lvd142m"
    entries = f"  frozen: {{network: {{backbone: {name}}}}}\n  deeper: {{network: {{backbone: resnet34}}}}\n"
    Path("params.yaml").write_text(Path("params.yaml").read_text().replace("  hme: {}\n", entries))
    frozen, deeper = (load_params().models[model].network for model in ("frozen", "deeper"))
    assert (frozen.weights, frozen.width, frozen.head_options["width"]) == (name, None, 128)
    assert (deeper.weights, deeper.width) == (None, 16)

    network = {"backbone": "timm/test_resnet", "weights": None}
    write_plan(write_params(few_videos, models={"frozen": {"network": network} | UNTRAINED}))
    assert "frozen: the backbone is frozen, and `weights: null` leaves it random" in capsys.readouterr().err


def test_automatic_compiling_goes_on_when_the_backward_pass_fails_to_compile(monkeypatch):
    def fail(*_):
        failed.append(True)
        raise RuntimeError("no kernel")

    failed, network = [], Backbone()
    backend = aot_autograd(fw_compiler=lambda graph, _: graph, bw_compiler=fail)
    monkeypatch.setattr(
        network, "compile", lambda **options: torch.nn.Module.compile(network, backend=backend)
    )
    with (
        torch._dynamo.config.patch(suppress_errors=False),
        torch._functorch.config.patch(force_non_lazy_backward_lowering=False),
    ):
        compile_or_go_on(network)
        network(torch.randn(2, 2, 3, 16, 16)).square().sum().backward()
    torch._dynamo.reset()
    assert failed
    assert network.layers[0].weight.grad.any()


def test_several_processes_are_refused_on_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert fan_out(["train"], Hardware()) is None
    with pytest.raises(UserError, match="on Windows, training and evaluation use one process"):
        fan_out(["train"], Hardware(processes=2))


def test_a_classifiers_interval_counts_the_clips_of_one_source_together():
    correct = np.array([True] * 30 + [False] * 10)
    apart = interval_over_sources(correct, list(map(str, range(40))))
    assert apart == pytest.approx(196 * (0.75 * 0.25 / 40) ** 0.5)
    assert interval_over_sources(correct, [str(clip // 10) for clip in range(40)]) == pytest.approx(
        apart * 10**0.5
    )


@pytest.mark.parametrize(
    ("label", "given", "noted"),
    [("SwipeLeft", {}, True), ("upright", {}, False), ("SwipeLeft", {"flip": False}, False)],
)
def test_plan_says_when_mirroring_would_mix_up_classes(
    here, few_videos, monkeypatch, capsys, label, given, noted
):
    monkeypatch.setattr("runner.pipeline.plan.check_project", lambda _: None)
    shutil.copytree(few_videos, "clips")
    for folder, name in zip(sorted(Path("clips/train").iterdir()), (label, "a", "b"), strict=True):
        folder.rename(folder.with_name(name))
    write_plan(write_params("clips", fewshot={"train": given}))
    assert ("Set `flip: false`" in capsys.readouterr().err) == noted
