import csv
import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import vidsample
from runner import UserError
from runner.models.catalog import open_model
from runner.pipeline import stages
from tiny_project import write_params

STORED = Path(__file__).parent / "format1"


@pytest.fixture
def project(here, demo_videos):
    workspace = write_params(demo_videos)
    stages.preprocess(workspace)
    stages.train(workspace)
    return workspace


def test_eval_scores_the_projects_model_and_changes_no_output(project, cli, here):
    before = sorted(here.rglob("*"))
    found = json.loads(cli("eval", "--episodes", 50, "--shot", 3, "--json").out)
    (score,) = found["results"]
    assert (found["model"], score["way"], score["shot"], score["protocol"]) == ("hme", 3, 3, "standard")
    assert score["accuracy"] == pytest.approx(100 * np.trace(score["confusion"]) / 150)
    assert found["data"]["synthetic"]
    assert sorted(here.rglob("*")) == before


def test_exported_episodes_give_the_accuracy_and_keep_sources_apart(project, cli, videos):
    rows = [f"{file},={file.parent.name},{int(file.stem) // 2}" for file in videos.glob("*/*.mp4")]
    Path("clips.csv").write_text("\n".join(["path,label,source", *rows]))
    arguments = ("--videos", "clips.csv", "--model", "models/hme", "--way", 3, "--shot", 2, "--shot", 3)
    arguments += ("--allow-leaks",)
    found = json.loads(cli("eval", *arguments, "--episodes", 30, "--export", "e.csv", "--json").out)
    assert [(s["shot"], s["protocol"]) for s in found["results"]] == [
        (2, "standard"),
        (2, "source-disjoint"),
        (3, "standard"),
    ]
    assert any("source-disjoint 3-shot" in warning for warning in found["warnings"])
    rows = [
        row for row in csv.DictReader(Path("e.csv").read_text().splitlines()) if row["protocol"] != "standard"
    ]
    right = [row["label"] == row["predicted"] for row in rows if row["role"] == "query"]
    assert 100 * np.mean(right) == pytest.approx(found["results"][1]["accuracy"])
    roles = {(row["episode"], row["label"], int(Path(row["video"]).stem) // 2, row["role"]) for row in rows}
    assert len(roles) == len({role[:3] for role in roles}) == 30 * 3 * 2
    assert rows[0]["label"].startswith("'=")


def test_classes_that_the_model_trained_on_are_pointed_out(project, cli, demo_videos):
    printed = cli(
        "eval",
        "--videos",
        demo_videos / "train",
        "--model",
        "hme",
        "--shot",
        1,
        "--episodes",
        5,
        "--allow-leaks",
    ).out
    assert "trained on some of these classes" in printed


@pytest.mark.parametrize("head", ["ridge", "prototypes", "otam", "bimhm", "tiny_project:NearestClip"])
def test_any_head_without_weights_can_replace_a_models_own(project, cli, head):
    assert json.loads(cli("eval", "--head", head, "--json").out)["model"] == f"hme+{head}"


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.json", lambda data: data.replace(b'"width": 8', b'"width": 9'), "don't fit the network"),
        ("model.json", lambda data: data.replace(b'"format": ', b'"format": 9'), "has format 9"),
        ("model.safetensors", lambda data: data[:-9], "can't be read"),
        ("model.safetensors", lambda data: data[:-4] + b"\1\2\3\4", "is damaged"),
    ],
)
def test_a_checkpoint_that_does_not_fit_gives_one_message(project, cli, file, change, message):
    path = Path("models/hme", file)
    path.write_bytes(change(path.read_bytes()))
    assert message in cli("eval", status=1).err


def test_a_checkpoint_can_be_read_by_whoever_can_read_the_project(project):
    assert len({file.stat().st_mode for file in Path("models/hme").iterdir()}) == 1


def write_format_1(folder):
    """The stored record, and tensors of the stored names and shapes. No code of the runner's takes part."""
    tensors = {}
    for name, shape in json.loads((STORED / "shapes.json").read_text()).items():
        values = (torch.arange(torch.Size(shape).numel()) ** 2 + len(tensors)) % 23 / 23 - 0.5
        tensors[name] = (values + name.endswith("running_var")).view(shape)
    save_file(tensors, weights := folder / "model.safetensors")
    record = json.loads((STORED / "model.json").read_text())
    record["weights_digest"] = hashlib.sha256(weights.read_bytes()).hexdigest()[:24]
    (folder / "model.json").write_text(json.dumps(record))
    return folder


def test_format_1_still_opens_whole(here):
    checkpoint = open_model(write_format_1(here))
    clip = torch.linspace(-1, 1, 4 * 3 * 16 * 16).view(1, 4, 3, 16, 16)
    features = checkpoint.net.backbone(torch.cat([clip, clip.flip(1), -clip]))
    logits = checkpoint.net.head(features[:2], torch.arange(2), features[2:])
    assert logits.flatten().tolist() == pytest.approx(
        json.loads((STORED / "logits.json").read_text()), rel=1e-4
    )


@pytest.mark.parametrize("architecture", ["lite3dcnn", "improved"])
def test_a_classifier_labels_videos_alike_in_torch_and_in_onnx(cli, videos, architecture):
    onnxruntime = pytest.importorskip("onnxruntime")
    model = {"task": "supervised", "architecture": architecture, "train": {"epochs": 1}}
    write_params(videos, models={"lite": model})
    for command in (["preprocess"], ["train"], ["export", "lite"]):
        cli(*command)
    rows = json.loads(
        cli("predict", "--model", "lite", videos / "left", "--precision", "float32", "--json").out
    )
    session = onnxruntime.InferenceSession("lite.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == ["left", "right", "still"]
    assert str(Path(__file__).parents[3]).encode() not in Path("lite.onnx").read_bytes()
    frames = np.stack([vidsample.read_clip(row["video"], vidsample.FrameSkip(20), (32, 32)) for row in rows])
    for count in (1, 4):
        (found,) = session.run(None, {"frames": frames[:count]})
        np.testing.assert_allclose(
            found, [list(row["probabilities"].values()) for row in rows[:count]], atol=1e-5
        )
    (score,) = json.loads(cli("eval", "--json").out)["results"]
    assert (score["protocol"], np.sum(score["confusion"])) == ("sources", 3)


def test_any_timm_model_gives_frozen_frame_features(here, demo_videos):
    network = {"backbone": "timm/test_resnet", "weights": None, "head": "trx"}
    workspace = write_params(demo_videos, fewshot={"network": network})
    stages.preprocess(workspace)
    stages.train(workspace)
    backbone = open_model("hme").net.backbone
    assert backbone(torch.zeros(2, 4, 16, 16, 3, dtype=torch.uint8))["frames"].shape == (2, 4, 96)
    assert backbone.model.bn1.num_batches_tracked == 0
    with pytest.raises(UserError, match="timm has no model 'nothing'"):
        open_model("timm/nothing")
