"""Adapters and LoRA from params.yaml: what learns, what is cached, and what a checkpoint holds."""

from pathlib import Path

import huggingface_hub
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from torch import nn

import motionexcite
from motionexcite_oracle import moving_clips
from runner import UserError
from runner.datasets.prepared import FrameStore
from runner.machine import Machine
from runner.models.catalog import open_model
from runner.models.networks import FewShotNet
from runner.params import FewShotModel, Input, Params, load_params, parse
from runner.params.unused import check_unused
from runner.pipeline.scaffold import init_project
from runner.training.episodic import EpisodicTask
from runner.training.run import train_model
from tiny_project import write_params

VIT, COMMIT = "timm/test_vit.r160_in1k", "c" * 40
NARROW = {"backbone": "resnet18", "width": 4, "reduction": 2}
OTAM = {"head": "otam", "head_options": {}}
ADAPTERS = [
    {"module": "spatial", "after": ["block5", "block6"]},
    {"module": "test_adapters:Shift", "after": "block5", "options": {"start": 0.1}},
]


class Shift(nn.Module):
    def __init__(self, channels, start=0.0):
        super().__init__()
        self.share = nn.Parameter(torch.full((channels, 1, 1), start))

    def forward(self, maps):
        return maps + self.share * maps.roll(1, dims=1)


class OwnBackbone(nn.Module):
    """Parts of a library's ResNet, with ME, a module of its author's, and a plain layer."""

    def __init__(self):
        super().__init__()
        resnet = motionexcite.narrow_resnet(motionexcite.load_resnet("resnet18"), 4)
        self.stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.layer1)
        self.me, self.mine, self.last = motionexcite.MotionExcitation(4, 2), Shift(4), nn.Linear(4, 4)

    def forward(self, clips):
        maps = self.stem(clips.flatten(0, 1)).unflatten(0, clips.shape[:2])
        return self.last(self.mine(self.me(maps)).mean((3, 4)))


@pytest.fixture
def hub(here, monkeypatch):
    """Gives a function that publishes new weights for a tiny transformer, in Hugging Face's cache."""

    def publish(commit):
        (folder / "snapshots" / commit).mkdir(parents=True)
        save_file(
            timm.create_model("test_vit").state_dict(), folder / f"snapshots/{commit}/model.safetensors"
        )
        (folder / "refs").mkdir(exist_ok=True)
        (folder / "refs/main").write_text(commit)

    folder = here / "hub/models--timm--test_vit.r160_in1k"
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(here / "hub"))
    publish(COMMIT)
    return publish


@pytest.fixture
def train(here, demo_videos, monkeypatch):
    """Gives a function that trains a network, and keeps its last weights."""

    def run(network, folder="trained", size=36, **settings):
        model = {
            "input": {"size": size, "crop": 32},
            "network": OTAM | network,
            "train": {"episodes": 4} | settings,
        }
        workspace = write_params(
            demo_videos, fewshot={"network": {"backbone": network["backbone"]}}, models={"one": model}
        )
        (job,) = workspace.jobs()
        machine = Machine.choose(workspace.params.hardware)
        return train_model(job.name, job.model, job.split, job.store, machine, Path(folder))

    validate = EpisodicTask.validate
    monkeypatch.setattr(EpisodicTask, "validate", lambda task: 0 * validate(task))
    return run


def features(checkpoint):
    return checkpoint.backbone().for_inference()(moving_clips(2, 4, 32))["frames"]


def test_a_checkpoint_holds_only_what_was_trained_and_keeps_to_its_revision(hub, train):
    network = {"backbone": VIT, "adapters": ADAPTERS, "lora": {"stages": "block6", "rank": 2}}
    start, end = (train(network, episodes=count) for count in (0, 4))
    before, after = start.net.state_dict(), end.net.state_dict()
    stored = load_file("trained/model.safetensors")
    assert stored.keys() == {name for name in after if not after[name].equal(before[name])}
    assert {
        "backbone.adapters.block5.1.share",
        "backbone.block6.attn.qkv.lora_B.default.weight",
    } < stored.keys()
    assert "test_adapters:Shift" in end.record.model.network.plugins

    hub("d" * 40)
    open_model("trained", "prototypes").save(Path("again"))
    for folder in ("trained", "again"):
        torch.testing.assert_close(features(open_model(folder)), features(end))


@pytest.mark.parametrize(
    "network",
    [
        {"backbone": VIT, "adapters": ADAPTERS},
        {"backbone": VIT, "head": "trx", "head_options": {"width": 8}},
        NARROW | {"adapters": [{"module": "ifme", "after": "layer2"}]},
    ],
)
def test_a_cached_prefix_gives_the_losses_of_the_whole_network(hub, train, monkeypatch, network):
    read = FrameStore.read
    monkeypatch.setattr(FrameStore, "read", lambda store, clip, rng=None: read(store, clip))
    plain, cached = (train(network, size=32, flip=False, cached_views=views) for views in (None, 1))
    losses = [one.record.training["curve"][-1]["loss"] for one in (plain, cached)]
    assert losses[1] == pytest.approx(losses[0], rel=0.01)
    torch.testing.assert_close(features(open_model("trained")), features(cached))


def test_seeds_and_methods_with_one_prefix_share_its_cache_and_never_run_it_again(hub, train, monkeypatch):
    train({"backbone": VIT, "adapters": ADAPTERS}, cached_views=1)
    monkeypatch.setattr(motionexcite.StagedNetwork, "forward_frozen", None)
    monkeypatch.setattr(FewShotNet, "shapes", {"frames": (4, 64)})
    train({"backbone": VIT, "lora": {"stages": "block6"}}, cached_views=1, seed=1)
    assert len(list(Path("work/activations").iterdir())) == 1


def test_adapters_go_into_a_resnet_that_was_trained_here(train):
    earlier = train(NARROW | {"me": False, "ifme": False}, "earlier")
    added = {"adapters": [{"module": "me", "after": "layer3"}], "lora": {}}
    train(NARROW | added | {"weights": "earlier"}, episodes=0)
    torch.testing.assert_close(features(open_model("trained")), features(earlier), atol=1e-4, rtol=1e-4)


def test_a_plugins_own_modules_learn_at_the_rate_of_me(train):
    network = {"backbone": "test_adapters:OwnBackbone"}
    start, end = (train(network, episodes=count, backbone_lr=1e-30).net.backbone for count in (0, 4))
    pairs = zip(start.named_parameters(), end.parameters(), strict=True)
    changed = {name.partition(".")[0] for (name, old), new in pairs if not torch.allclose(old, new)}
    assert changed == {"me", "mine", "last"}


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (
            {"adapters": [{"module": "ME", "after": "layer1"}]},
            "must be one of me, ifme, spatial or module:Class",
        ),
        ({"adapters": [{"module": "me", "after": []}]}, "after"),
        ({"adapters": [{"module": "me", "after": "block1"}]}, "no stage block1; the stages are stem, layer1"),
        ({"adapters": [{"module": "me", "after": "stem", "options": {"r": 1}}]}, "adapter me: .*'r'"),
        (
            {"adapters": [{"module": "torch.nn:AdaptiveAvgPool3d", "after": "stem"}]},
            "must give the shape it takes",
        ),
        ({"adapters": [{"module": "nowhere:Mine", "after": "stem"}]}, "there is no module nowhere"),
        ({"lora": {}, "me": True}, "network.me can't be used, since its modules are those in `adapters`"),
        ({"lora": {}, "backbone_options": {"motion_frames": 2}}, "the only one of its backbone_options"),
        ({"lora": {}, "backbone": "flow", "width": None}, "need one of torchvision's ResNets, or a timm"),
        ({"lora": {}, "backbone": "timm/test_convnext", "width": None}, "got a ConvNeXt"),
        ({"backbone": "join", "backbone_options": {"parts": [{}]}}, "each with a name"),
    ],
)
def test_settings_that_describe_no_network_are_refused(here, network, message):
    network = {"backbone": "resnet18", "width": 4, "weights": None} | OTAM | network
    given = {
        "data": {"videos": "clips"},
        "models": {"one": {"input": {"size": 32, "crop": 32}, "network": network}},
    }
    with pytest.raises(UserError, match=message):
        check_unused(params := parse(Params, given, "params.yaml")) or FewShotNet(params.models["one"])


def test_a_rate_for_a_frozen_backbone_is_named_as_unused():
    model = {"network": {"lora": {}}, "train": {"backbone_lr": 0.1}}
    (note,) = check_unused(
        parse(Params, {"data": {"videos": "clips"}, "models": {"one": model}}, "params.yaml")
    )
    assert "train.backbone_lr is unused" in note


def test_there_must_be_a_prefix_to_cache(train):
    with pytest.raises(UserError, match="cached_views caches the output of frozen stages"):
        train(NARROW, cached_views=1)


@pytest.mark.git
def test_the_compare_recipe_brings_an_adapter_that_starts_as_the_backbone_alone(here):
    init_project(here, "compare")
    outputs, clips = [], moving_clips(2, 8, 32)
    for name in ("my-method", "my-backbone-alone"):
        model = load_params().models[name]
        network = model.network.model_copy(update={"backbone": "timm/vit_tiny_patch16_224", "weights": None})
        torch.manual_seed(0)
        net = FewShotNet(model.model_copy(update={"network": network, "input": Input(size=32, crop=32)}))
        outputs.append(net.eval().embed(clips))
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)


def test_an_adapted_timm_model_keeps_its_own_normalisation_and_says_so(here, capsys):
    network = {"backbone": VIT, "weights": None, "adapters": ADAPTERS[:1]} | OTAM
    net = FewShotNet(FewShotModel(network=network, input={"size": 32, "crop": 32, "mean": [0, 0, 0]}))
    assert net.model.input.as_backbone(net.backbone).mean == (0.5, 0.5, 0.5)
    assert "`mean` and `std` are unused" in capsys.readouterr().err
