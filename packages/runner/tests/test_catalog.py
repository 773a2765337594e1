import hashlib
import json
import sys
from pathlib import Path

import huggingface_hub
import pytest
import timm
import torch
from safetensors.torch import save_file

import motionexcite
from fewshot.features import take
from motionexcite import has_int8
from motionexcite_oracle import moving_clips
from runner import UserError
from runner.datasets.loading import load_dataset
from runner.machine import Machine
from runner.models import names, networks
from runner.models.catalog import open_model
from runner.models.checkpoint import Checkpoint
from runner.models.embedding import Embedder
from runner.models.encoder import Encoder, precision_of
from runner.models.gradcam import grad_cam
from runner.models.networks import FewShotNet
from runner.models.record import ModelRecord
from runner.params import Data, FewShotModel, Hardware, Input
from tiny_project import run

MOTION = json.loads((Path(__file__).parent / "format1/motion.json").read_text())
CPU = Hardware(device="cpu", precision="float32", workers=1)
COMMIT = "b" * 40


def built(input=None, **network):
    settings = {"input": input or {"frames": 4, "size": 16, "crop": 16}, "network": network}
    model = FewShotModel.model_validate(settings | {"train": {"episodes": 0}})
    return Checkpoint(ModelRecord(name="own", model=model, input=model.input), FewShotNet(model).eval())


@pytest.fixture
def published(here, monkeypatch):
    """Makes `default` a tiny model whose weights lie in Hugging Face's cache, as after a download."""
    folder = here / "hub/models--timm--test_vit.r160_in1k"
    (folder / "snapshots" / COMMIT).mkdir(parents=True)
    save_file(timm.create_model("test_vit").state_dict(), folder / "snapshots" / COMMIT / "model.safetensors")
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text(COMMIT)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(here / "hub"))
    part = {"name": "timm/test_vit.r160_in1k", "frames": 4, "size": 32, "motion_frames": 1}
    monkeypatch.setitem(motionexcite.PRESETS, "default", [part])
    network = names.BUILT_IN["fast"]["network"] | {"backbone": "default"}
    monkeypatch.setitem(names.BUILT_IN, "default", {"network": network})


def test_the_names_that_are_checked_early_are_those_that_exist():
    assert set(names.HEAD_NAMES) == networks.HEADS.keys()


@pytest.mark.parametrize("name", names.BUILT_IN)
def test_a_built_in_model_opens_without_its_weights_and_names_their_revisions(here, monkeypatch, name):
    monkeypatch.setattr(networks, "build_backbone", None)
    checkpoint = open_model(name)
    assert not checkpoint.head.training
    described = checkpoint.record.model_dump_json()
    assert ("@4aa02df83918538fc21cfaf576382fa20e489a80" in described) == (name in ("default", "best"))
    checkpoint.save(here)
    assert [file.name for file in here.iterdir()] == ["model.json"]
    assert Checkpoint.load(here).record == checkpoint.record


def test_a_saved_model_keeps_its_answers_when_its_name_comes_to_mean_another(published, videos, monkeypatch):
    clips = load_dataset(Data(videos=str(videos))).clips[:2]
    open_model().save(Path("saved"))
    expected = Embedder(open_model(), Machine.choose(CPU)).embed(clips).features
    monkeypatch.setitem(motionexcite.PRESETS, "default", [{"name": "flow"}])
    monkeypatch.setenv("FEWMOTION_CACHE", "another")
    assert Embedder(open_model(), Machine.choose(CPU)).embed(clips).features.keys() == {"flow", "direction"}
    torch.testing.assert_close(
        Embedder(open_model("saved"), Machine.choose(CPU)).embed(clips).features, expected
    )


def test_a_cached_run_builds_no_backbone_and_imports_no_library_for_one(published, videos):
    open_model().save(Path("published"))
    built(backbone="resnet18", width=4, reduction=2, head_options={"width": 8}).save(Path("trained"))
    script = """
import sys
from runner.datasets.loading import load_dataset
from runner.machine import Machine
from runner.models.catalog import open_model
from runner.models.embedding import Embedder
from runner.params import Data, Hardware

for model in map(open_model, ("published", "trained")):
    embedder = Embedder(model, Machine.choose(Hardware(device="cpu", precision="float32", workers=1)))
    model.head.encode(embedder.embed(load_dataset(Data(videos="videos")).clips[:2]).features)
print(sorted(sys.modules.keys() & {"timm", "torchvision", "transformers", "huggingface_hub"}))
"""
    exec(script, {})
    assert run(sys.executable, "-c", script).stdout == "[]\n"


def test_a_trained_model_under_another_head_is_saved_whole_and_shares_its_cached_features(here):
    (trained := built(backbone="tiny_project:Backbone", head_options={"width": 8})).save(Path("trained"))
    open_model("trained", "otam").save(Path("saved"))
    reopened = open_model("saved")
    assert (reopened.record.name, type(reopened.head).__name__) == ("own+otam", "OTAM")
    assert reopened.net.backbone.state_dict().keys() == trained.net.backbone.state_dict().keys()
    assert reopened.backbone().fingerprint() == reopened.weights_key() == trained.weights_key()
    torch.testing.assert_close(open_model("trained").head.state_dict(), trained.head.state_dict())
    with pytest.raises(UserError, match="has weights to learn"):
        open_model("saved", "trx")


def test_a_plugins_checkpoint_works_from_another_folder(here, monkeypatch):
    Path("faraway.py").write_text("from tiny_project import Backbone")
    Path("params.yaml").touch()
    monkeypatch.setattr(sys, "path", list(path := sys.path))
    built(backbone="faraway:Backbone", head="otam").save(Path("models/own"))
    monkeypatch.setattr(sys, "path", list(path))
    monkeypatch.delitem(sys.modules, "faraway")
    monkeypatch.chdir(here.parent)
    assert open_model(here / "models/own").net.shapes == {"frames": (4, 12)}


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("clips.flatten(1)", r"the head hme needs features for each frame, \(B, T, D\).* gives \(B, 3072\)"),
        ("clips.flatten(0, 1)", r"for 2 clips it gave \(8, 3, 16, 16\)"),
        ("[clips]", "it gave a list"),
        ("1 / 0", r"ZeroDivisionError: division by zero \(wrong.py, line 3\)"),
    ],
)
def test_a_plugin_with_the_wrong_output_is_refused_as_it_is_built(here, monkeypatch, result, message):
    Path("wrong.py").write_text(
        f"import torch\nclass B(torch.nn.Module):\n def forward(_, clips): return {result}"
    )
    monkeypatch.delitem(sys.modules, "wrong", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(UserError, match=message):
        built(backbone="wrong:B")
    del sys.modules["wrong"]


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ({"backbone": "best"}, "its own frames"),
        ({"backbone": "join", "backbone_options": {"parts": [{"name": "flow"}]}}, "its own frames"),
        ({"backbone": "flow", "backbone_options": {"size": 32}}, "size is set under `input`"),
        ({"backbone": "hf/owner/name", "weights": None}, "takes no random weights"),
    ],
)
def test_settings_that_a_backbone_would_ignore_are_refused(network, message):
    with pytest.raises(UserError, match=message):
        built(**network, head="ridge")


def test_a_plugin_may_choose_its_own_frames_unless_it_is_trained(here):
    Path("choosy.py").write_text("from motionexcite import FlowBackbone")
    checkpoint = built(backbone="choosy:FlowBackbone", head="ridge")
    assert checkpoint.backbone().inputs == (motionexcite.Frames(32, 224, "pairs"),)
    with pytest.raises(UserError, match="but training gives it `input`"):
        FewShotNet(FewShotModel(network=checkpoint.record.model.network))


def format_1_with_motion(folder, head):
    """The stored record, with weights by formula. The stored answers come from the release that wrote it."""
    model = timm.create_model("test_vit", num_classes=0, img_size=64)
    tensors = {
        f"backbone.model.{name}": ((torch.arange(value.numel()) ** 2 + n) % 23 / 23 - 0.5).view(value.shape)
        / 4
        for n, (name, value) in enumerate(sorted(model.state_dict().items()))
    }
    assert hashlib.sha256(repr(list(tensors)).encode()).hexdigest().startswith(MOTION["names"])
    save_file(tensors, file := folder / "model.safetensors")
    record = MOTION["record"] | {"weights_digest": hashlib.sha256(file.read_bytes()).hexdigest()[:24]}
    (folder / "model.json").write_text(json.dumps(record).replace('"ridge"', f'"{head}"'))
    checkpoint = open_model(folder)
    return checkpoint.head, Embedder(checkpoint, Machine.choose(CPU)).encoder(moving_clips(6, 8, 72).numpy())


def test_format_1_with_motion_descriptors_gives_the_answers_it_gave(here):
    head, features = format_1_with_motion(here, "ridge")
    assert features["flow"].norm(dim=1).tolist() == pytest.approx([1] * 6, abs=1e-4)
    logits = head(take(features, slice(4)), torch.tensor([0, 1, 0, 1]), take(features, slice(4, 6)))
    assert logits.flatten().tolist() == pytest.approx(MOTION["logits"], abs=2e-3)
    _, features = format_1_with_motion(here, "tiny_project:NearestClip")
    assert {name: part[0].norm() for name, part in features.items()} == pytest.approx(
        MOTION["lengths"], abs=1e-3
    )


def test_only_an_earlier_checkpoint_scales_the_descriptors_for_a_users_head(videos):
    clips = load_dataset(Data(videos=str(videos))).clips[:1]
    input = {"sampling": "pairs", "frames": 2, "size": 32, "crop": 32}
    network = {"backbone": "timm/test_vit", "weights": None, "backbone_options": {"motion_frames": 1}}
    built(input, **network, head="tiny_project:NearestClip").save(Path("own"))

    def squared_length(*model):
        return Embedder(open_model(*model), Machine.choose(CPU)).embed(clips).features["flow"].square().sum()

    assert squared_length("own") == pytest.approx(1, abs=1e-3)
    record = Path("own/model.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 2}))
    open_model("own").save(Path("saved again"))
    lengths = [squared_length(*model) for model in (["own"], ["saved again"], ["own", "ridge"])]
    assert lengths == pytest.approx([5.5, 5.5, 1], abs=1e-3)


def test_a_model_that_saw_a_benchmarks_labels_says_so(here):
    default, classes = open_model("default"), ["Pushing something from left to right", "Dropping [something]"]
    assert default.seen_labels == ["Something-Something"]
    for dataset, labels in (
        ("20bn-something-something-v2", ["1", "2"]),
        ("SSv2_small", ["a"]),
        ("mine", classes),
    ):
        (note,) = default.leak_notes(dataset, labels)
        assert "trained on the labels of Something-Something" in note
    assert (
        default.leak_notes("ucf101", ["Diving", "Punch"])
        == open_model("fast").leak_notes("ssv2", classes)
        == []
    )


@pytest.mark.skipif(not has_int8("cpu"), reason="int8 needs an x86 CPU")
def test_only_built_in_models_take_int8_and_only_where_auto_finds_no_bfloat16(here):
    def precision(name, asked, found):
        return precision_of(
            open_model(name).record, Machine(Hardware(precision=asked), torch.device("cpu"), found)
        )

    assert {precision(name, "auto", torch.float32) for name in motionexcite.PRESETS} == {"int8"}
    assert precision("default", "auto", torch.bfloat16) == "bfloat16"
    assert precision("default", "float32", torch.float32) == "float32"
    assert precision(names.BASELINE, "auto", torch.float32) == "float32"


@pytest.mark.skipif(not has_int8("cpu"), reason="int8 needs an x86 CPU")
def test_int8_can_be_asked_for_and_repeats_what_auto_chose(published, videos, monkeypatch, capsys):
    clips = load_dataset(Data(videos=str(videos))).clips[:1]
    asked = Machine.choose(Hardware(device="cpu", precision="int8", workers=1))
    monkeypatch.setattr("runner.params.backbones.INT8_SAFE", ["timm/test_vit.r160_in1k"])
    monkeypatch.setattr(motionexcite, "has_bfloat16", lambda: False)
    scenes = []
    for number, machine in enumerate((asked, Machine.choose(Hardware(device="cpu")), Machine.choose(CPU))):
        monkeypatch.setenv("FEWMOTION_CACHE", f"cache{number}")
        scenes.append(Embedder(open_model(), machine).embed(clips).features["scene"])
    assert scenes[0].equal(scenes[1])
    assert not scenes[0].equal(scenes[2])
    assert precision_of(open_model(names.BASELINE).record, asked) == "float32"
    assert "no transformer to run in int8" in capsys.readouterr().err
    monkeypatch.setattr(motionexcite, "has_int8", lambda device: False)
    with pytest.raises(UserError, match="int8 needs"):
        Machine.choose(asked.settings)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists a process's mapped files")
def test_no_tensor_of_a_checkpoint_stays_mapped_from_its_file(here):
    built(backbone="tiny_project:Backbone", head_options={"width": 8}).save(Path("trained"))
    checkpoint = open_model("trained")
    held = checkpoint.net, checkpoint.head, checkpoint._read("")[0]
    assert held[2]
    assert str(here) not in Path("/proc/self/maps").read_text()


def test_a_batch_on_an_apple_gpu_holds_under_half_a_gigabyte_of_attention():
    backbone = motionexcite.NetworkBackbone(torch.nn.Identity(), motionexcite.Frames(16, 256))  # as `best`'s
    encoder = Encoder(backbone, Input(), Machine(Hardware(), torch.device("mps"), torch.float32))
    heads, tokens = 16, 8 * 16 * 16
    assert 4 * encoder.batch * heads * tokens**2 < 5e8


def test_a_name_such_as_default_is_a_backbone_in_params_too(published):
    model = FewShotModel.model_validate({"network": {"backbone": "default"}, "train": {"episodes": 0}})
    assert FewShotNet(model).shapes.keys() == {"scene", "parts", "flow", "direction"}
    with pytest.raises(UserError, match="can't be trained"):
        FewShotNet(FewShotModel(network=model.network))


def test_grad_cam_explains_the_winning_class():
    torch.manual_seed(0)
    checkpoint = built({"frames": 4, "size": 72, "crop": 64}, backbone="resnet18", width=8, head="prototypes")
    clips = moving_clips(3, 4, 72)
    with torch.no_grad():
        support = checkpoint.net.embed(clips)
    found = grad_cam(checkpoint, clips[2].numpy(), support, torch.arange(3))
    assert found.label == 2
    assert (found.frames == clips[2, :, 4:68, 4:68].numpy()).all()
    assert max(heat.max() for heat in found.maps.values()) == 1


def test_params_take_a_hugging_face_backbone_by_its_name_alone(here):
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 16}
    transformers.ViTModel(transformers.ViTConfig(**sizes, patch_size=8)).save_pretrained("vit")
    Path("vit/preprocessor_config.json").write_text("{}")
    network = built(backbone="hf/vit", head="ridge").record.model.network
    assert network.kind.origin == "hf/vit"
    parts = [{"name": "flow"}, {"name": "hf/vit"}, {"name": "timm/a", "weights": "b.pth"}]
    joined = network.model_copy(update={"backbone": "join", "backbone_options": {"parts": parts}})
    assert joined.kind.origin == "hf/vit and b.pth"
