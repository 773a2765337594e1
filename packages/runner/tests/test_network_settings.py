"""Settings of networks and training: which are refused or unused, what format 1 meant, and compiling."""

import json
import math
from pathlib import Path

import pytest
import torch

from motionexcite import HMEResNet, load_resnet, narrow_resnet
from runner import UserError
from runner.machine import Machine
from runner.models.networks import FewShotNet
from runner.models.record import ModelRecord
from runner.params import FewShotModel, Hardware, Input, Params, load_params, parse
from runner.params.unused import check_unused
from runner.pipeline.scaffold import init_project, recipes
from runner.training import speed

FORMAT_1 = Path(__file__).parent / "format1"
TIMM = {"backbone": "timm/test_vit"}


def notes(shared=None, **models):
    given = {"data": {"videos": "clips"}, "fewshot": shared, "models": models}
    return check_unused(parse(Params, given, "params.yaml"))


@pytest.mark.parametrize("backbone", ["timm/resnet18", "mine:Backbone", "flow"])
@pytest.mark.parametrize(
    "setting",
    [
        {"me": True},
        {"ifme": True},
        {"reduction": 8},
        {"spatial": ["stem"]},
        {"excitation": "paper"},
        {"width": 8},
    ],
)
def test_a_resnets_settings_are_refused_for_other_backbones(backbone, setting):
    network = {"network": {"backbone": backbone} | setting}
    for shared, own in ((None, network), (network, {})):
        with pytest.raises(
            UserError, match=rf"one: network\.{min(setting)} can't be used.* not for {backbone}"
        ):
            notes(shared, one=own)


def test_a_shared_setting_needs_only_one_model_that_uses_it():
    shared = {"network": {"reduction": 8}, "train": {"lr": 0.1}}
    assert notes(shared, resnet={}, timm={"network": TIMM | {"me": False}, "train": {"episodes": 0}}) == []


def test_a_plugin_is_not_given_a_weights_file():
    with pytest.raises(UserError, match=r"network\.weights can't be used"):
        notes(one={"network": {"backbone": "mine:Backbone", "weights": "mine.pth"}})


@pytest.mark.parametrize(
    ("model", "key"),
    [
        ({"network": TIMM | {"reduction": 16}}, "network.reduction"),
        ({"network": {"me": False, "ifme": False, "reduction": 4}}, "network.reduction"),
        ({"network": {"me": False, "ifme": False, "excitation": "paper"}}, "network.excitation"),
        ({"network": TIMM, "train": {"backbone_lr": 0.1}}, "train.backbone_lr"),
        ({"train": {"episodes": 0, "lr": 0.1}}, "train.lr"),
        ({"train": {"optimizer": "adam", "momentum": 0}}, "train.momentum"),
        ({"train": {"optimizer": "adam", "scale_lr": True}}, "train.scale_lr"),
        ({"task": "supervised", "train": {"flip": True}}, "train.flip"),
    ],
)
def test_a_setting_without_effect_is_named(model, key):
    (note,) = notes(one=model)
    assert note.startswith(f"one: {key} is unused, since")


@pytest.mark.parametrize("recipe", recipes())
@pytest.mark.git
def test_no_recipe_has_an_unused_setting(here, recipe):
    init_project(Path("new"), recipe)
    assert check_unused(load_params(Path("new/params.yaml"))) == []


@pytest.mark.parametrize("backbone", ["timm/resnet18", "hf/facebook/dinov2-small"])
def test_a_hubs_backbone_starts_from_its_published_weights(backbone):
    assert FewShotModel(network={"backbone": backbone}).network.weights == backbone


def test_a_narrow_resnet_starts_from_random_weights():
    assert FewShotModel(network={"width": 8}).network.weights is None
    with pytest.raises(UserError, match="width 8 doesn't fit the weights"):
        FewShotNet(FewShotModel(network={"width": 8, "weights": "timm/resnet50.tv_in1k"}))


def format_1_record(**network):
    stored = json.loads((FORMAT_1 / "model.json").read_text())
    stored["model"]["network"] |= network
    return ModelRecord.model_validate(stored)


def test_a_format_1_record_says_what_was_done_then():
    record = format_1_record()
    assert (record.model.network.me, record.model.train.scale_lr, record.trained_on) == (False, False, None)
    assert record.kept_starting_weights
    assert ModelRecord.model_validate(record.model_dump(mode="json")) == record
    today = ModelRecord(name="new", model=FewShotModel(), input=Input()).model_dump(mode="json")
    assert ModelRecord.model_validate(today).model.network.excitation == "normalized"


def filled(backbone):
    """Every weight by a formula of its place, so that no file is needed."""
    for name, value in backbone.state_dict().items():
        if value.is_floating_point():
            wave = (
                torch.arange(value.numel(), dtype=torch.double)
                .square()
                .add(len(name))
                .sin()
                .view(value.shape)
            )
            value.copy_(1 + wave / 4 if value.ndim == 1 else 2 * wave / math.sqrt(value[0].numel()))
    return backbone.eval()


@torch.no_grad()
def test_a_format_1_resnet_gives_the_features_that_it_gave():
    backbone = filled(FewShotNet(format_1_record(backbone="resnet18").model, start=False).backbone)
    clips = torch.arange(4 * 3 * 64 * 64, dtype=torch.double).square().sin().view(1, 4, 3, 64, 64).float()
    assert len(backbone.state_dict()) == 126
    assert backbone(clips)[0].norm(dim=1).tolist() == pytest.approx(
        [686.577, 706.172, 670.167, 656.885], rel=1e-4
    )


def small_resnet():
    torch.manual_seed(0)
    return HMEResNet(narrow_resnet(load_resnet("resnet18"), 4), 4, spatial=["layer1"])


@pytest.mark.parametrize(
    ("hardware", "compiler", "episodes", "compiles"),
    [
        ({}, True, 100_000, True),
        ({}, True, 2400, False),
        ({}, False, 100_000, False),
        ({"checkpointing": True}, True, 100_000, False),
        ({"compile": False}, True, 100_000, False),
        ({"compile": True}, False, 1, True),
    ],
)
def test_auto_compiles_only_where_it_can_and_the_run_repays_it(
    monkeypatch, hardware, compiler, episodes, compiles
):
    monkeypatch.setattr(speed, "_has_compiler", lambda _: compiler)
    monkeypatch.setattr(Machine, "memory", 80e9)
    backbone, calls = small_resnet(), []
    backbone.dim, backbone.compile = 2048, lambda **options: calls.append(options)
    machine = Machine.choose(Hardware(device="cpu", precision="bfloat16", **{"compile": "auto"} | hardware))
    with torch._dynamo.config.patch(suppress_errors=False):  # puts it back afterwards
        speed.fit_to_machine(backbone, Input(), machine, 50, episodes)
    assert calls == [{"dynamic": False}] * compiles


def test_a_cpu_is_not_compiled_for_unasked():
    assert not speed._has_compiler(torch.device("cpu"))


def test_the_whole_backbone_compiles_as_one_graph_with_the_same_gradients():
    plain, compiled, clips = small_resnet(), small_resnet(), torch.randn(2, 3, 3, 32, 32)
    compiled.compile(dynamic=False, fullgraph=True, backend="eager")
    for backbone in (plain, compiled):
        backbone(clips).square().sum().backward()
    torch.testing.assert_close(*([p.grad for p in one.parameters()] for one in (compiled, plain)))
    torch.testing.assert_close(compiled.state_dict(), plain.state_dict())
