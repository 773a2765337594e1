"""Golden numbers, which force FEATURES_VERSION to rise whenever the features of a clip change.

If a test here fails because you meant to change the numbers, raise the version and run this file.
That adds the new version's numbers to golden_features.json, and never rewrites those of an earlier one.

Videos and weights come from formulas, so that no release of a random generator can move them.
"""

import json
import math
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import pytest
import torch

import motionexcite
from fewshot import SupportSet
from runner.datasets.clips import Clip
from runner.machine import Machine
from runner.models.catalog import open_built_in
from runner.models.checkpoint import Checkpoint
from runner.models.embedding import Embedder
from runner.models.networks import FewShotNet, Lite3DNet
from runner.models.record import ModelRecord
from runner.models.version import FEATURES_VERSION
from runner.params import FewShotModel, Hardware, SupervisedModel

GOLDEN = Path(__file__).with_name("golden_features.json")
TOLERANCE = 5e-4  # of a descriptor's length. Other CPUs' instructions move it by a tenth of that at most
CPU = Hardware(device="cpu", precision="float32", workers=1)
SMALL = {"frames": 4, "size": 40, "crop": 32}
VIT = {"backbone": "timm/test_vit", "weights": None}
RESNET = {"backbone": "resnet18", "width": 4, "reduction": 2}
MOTION = {"name": "timm/test_vit", "weights": None, "frames": 8, "size": 112, "motion_frames": 2}
MODELS = {
    "motion": {"network": {"backbone": "join", "backbone_options": {"parts": [MOTION]}}},
    "vjepa": {"input": SMALL, "network": {"backbone": "hf/{folder}/vjepa"}},
    "transformers": {"input": SMALL | {"fit": "pad"}, "network": {"backbone": "hf/{folder}/vit"}},
    "timm": {"input": SMALL | {"sampling": "linspace", "fit": "crop"}, "network": VIT},
    "hme": {"input": SMALL, "network": RESNET | {"spatial": ["layer1"]}},
    "paper": {"input": SMALL, "network": RESNET | {"excitation": "paper"}},
    "adapted": {
        "input": SMALL,
        "network": VIT | {"adapters": [{"module": "ifme", "after": "block5"}], "lora": {"stages": "block6"}},
    },
    "lite3d": {"task": "supervised"},
}


def write_inputs(folder):
    """Two models, and a lossless video of a fast and a slow disc before a panning wall."""
    import transformers

    y, x = np.mgrid[:96, :128]
    with av.open(str(folder / "clip.mkv"), "w") as video:
        stream = video.add_stream("ffv1", rate=30, width=128, height=96, pix_fmt="bgr0")
        for t in range(24):
            rgb = np.stack([110 + 40 * np.sin((x + t / 4) / 5 + c) * np.cos(y / 7) for c in range(3)], -1)
            for u, v in ((x - 20 - 3 * t, y - 30 - t), (x - 100, y - 75 + t * t / 40)):
                disc = np.stack([130 + 100 * np.sin(u / 3 + c) * np.cos(v / 4) for c in (0, 2, 4)], -1)
                rgb = np.where((u * u + v * v < 250)[..., None], disc, rgb)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(rgb.round().astype(np.uint8), "rgb24")))
        video.mux(stream.encode())
    sizes = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
    predictor = {"pred_hidden_size": 12, "pred_num_attention_heads": 1, "pred_num_hidden_layers": 1}
    config = transformers.VJEPA2Config(**sizes, **predictor, crop_size=32, frames_per_clip=4)
    transformers.VJEPA2ForVideoClassification(config).save_pretrained(folder / "vjepa")
    config = transformers.ViTConfig(**sizes, intermediate_size=24, image_size=32)
    transformers.ViTModel(config).save_pretrained(folder / "vit")
    (folder / "vit/preprocessor_config.json").write_text("{}")


def wave(shape, phase):
    """Values spread over -1 to 1, by whole-number arithmetic."""
    places = torch.arange(math.prod(shape)) + phase % 1000
    return ((places * places * 37 + places * 101) % 2003 / 1001 - 1).view(shape)


def checkpoint_of(name, folder):
    settings = json.loads(json.dumps(MODELS[name]).replace("{folder}", folder.as_posix()))
    if settings.get("task"):
        net = Lite3DNet(model := SupervisedModel(), 5)
    else:
        settings["network"]["head"] = "ridge"
        net = FewShotNet(model := FewShotModel.model_validate(settings | {"train": {"episodes": 0}}))
    for number, value in enumerate(net.state_dict().values()):
        if value.is_floating_point():
            spread = wave(value.shape, 7 * number)
            value.copy_(1 + spread / 4 if value.ndim == 1 else 2 * spread / math.sqrt(value[0].numel()))
    return Checkpoint(ModelRecord(name=name, model=model, input=model.input), net.eval())


def sketch(name, folder):
    """For each descriptor, its length and six projections of its direction. Almost any change moves them."""
    clip = Clip(folder / "clip.mkv", "clip", "label", start=0.1, end=0.7, region=(0.05, 0, 1, 1))
    features = Embedder(checkpoint_of(name, folder), Machine.choose(CPU)).embed([clip]).features
    found = {}
    for key, part in (features if isinstance(features, dict) else {"frames": features}).items():
        directions = wave((6, part.numel()), zlib.crc32(key.encode()))
        found[key] = [part.norm().log().item(), *(directions @ part.flatten() / part.norm()).tolist()]
    return found


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_inputs(made := tmp_path_factory.mktemp("golden"))
    return made


@pytest.mark.parametrize("name", MODELS)
def test_the_features_are_those_of_their_version(here, folder, name):
    golden = json.loads(GOLDEN.read_bytes())[str(FEATURES_VERSION)][name]
    expected = {key: pytest.approx(numbers, abs=TOLERANCE) for key, numbers in golden.items()}
    assert sketch(name, folder) == expected, "the features have changed: raise FEATURES_VERSION"


@pytest.mark.parametrize("name", motionexcite.PRESETS)
def test_each_built_in_head_runs_on_its_own_descriptors(here, folder, name):
    """The parts are tiny networks of the same classes, and so give descriptors of the same names."""
    small = {"timm": MOTION, "hf": {"name": f"hf/{folder / 'vjepa'}"}}
    parts = [small[part["name"].partition("/")[0]] for part in motionexcite.PRESETS[name]]
    backbone = motionexcite.load_backbone("join", parts=parts).for_inference()
    torch.manual_seed(0)
    clips = [torch.randint(256, (4, one.count, one.size, one.size, 3)).byte() for one in backbone.inputs]
    features, head, labels = backbone(*clips), open_built_in(name).head, torch.tensor([0, 0, 1, 1])
    assert head(features, labels, features).argmax(dim=1).equal(labels)
    assert SupportSet(head, features, labels).logits(features).isfinite().all()
    options = open_built_in(name).record.model.network.head_options
    assert set(descriptors_named_in(options)) <= features.keys()


def descriptors_named_in(options):
    """Descriptors are the keys of a mapping of numbers, or the items of a list of names."""
    for value in options.values():
        if isinstance(value, dict | list):
            for item in value:
                yield from descriptors_named_in(item) if isinstance(item, dict) else [item]


if __name__ == "__main__":
    versions = json.loads(GOLDEN.read_bytes()) if GOLDEN.exists() else {}
    known = versions.setdefault(str(FEATURES_VERSION), {})
    with TemporaryDirectory() as scratch:
        write_inputs(Path(scratch))
        for model_name in MODELS.keys() - known.keys():
            numbers = sketch(model_name, Path(scratch))
            known[model_name] = {key: [round(one, 5) for one in row] for key, row in numbers.items()}
    GOLDEN.write_text(json.dumps(versions, sort_keys=True).replace("]}, ", "]},\n") + "\n", encoding="utf-8")
