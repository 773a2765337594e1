"""A saved recogniser must open in every later release, and give the answers that it gave or say why not."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from recognizing import staged_once, study  # noqa: F401
from runner import Recognizer, UserError, timeline
from runner.models import catalog
from staged import NEW, assert_found, frames_of, stage, write_csv

STORED = Path(__file__).parent / "recognizer1"


def filled(shape, offset):
    """Numbers between 0.1 and 1.1 that follow no pattern."""
    return ((torch.arange(torch.Size(shape).numel()) + offset) ** 2 % 101 / 101 + 0.1).view(shape)


def write_format_1(folder):
    """The stored JSON, and tensors of the stored names and shapes. No code of fewmotion's takes part."""
    shutil.copytree(STORED / "files", folder)
    index = json.loads((folder / "recognizer.json").read_text())
    for file, shapes in json.loads((STORED / "shapes.json").read_text()).items():
        tensors = {name: filled(shape, n) for n, (name, shape) in enumerate(shapes.items())}
        small = {name: (x - 0.6) / 30 for name, x in tensors.items() if name in ("weights", "coefficients")}
        save_file(tensors | small, folder / file)
        index["tensors"][file] = hashlib.sha256((folder / file).read_bytes()).hexdigest()[:24]
    (folder / "recognizer.json").write_text(json.dumps(index))


def answers(recognizer):
    examples, detector = recognizer.examples.support_set, recognizer.taught.detector()
    windows = {name: filled((12, part.shape[1]), 7) for name, part in examples.features.items()}
    verdicts = examples.classify(windows)
    events = detector.events(detector.score(windows), detector.windows.spans(7))
    return {
        "labels": [event.label for event in events],
        "numbers": [
            *examples.logits(windows)[:3, 0].tolist(),
            *verdicts.novelty[:3].tolist(),
            *(number for start, end, _, probability in events for number in (start, end, probability)),
        ],
    }


def test_format_1_still_opens_whole(here):
    write_format_1(here / "old")
    recognizer, expected = Recognizer(model="old"), json.loads((STORED / "answers.json").read_text())
    found = answers(recognizer)
    assert found["labels"] == expected["labels"]
    assert found["numbers"] == pytest.approx(expected["numbers"], rel=1e-3)
    assert "@" in recognizer.checkpoint.record.model.network.backbone_options["parts"][0]["weights"]


def test_format_1_is_refused_if_mixed_up_and_is_not_added_to_but_may_be_replaced(cli, study):  # noqa: F811
    write_format_1(old := Path("old"))
    said = cli("teach", "--model", "old", "--support", "teach.csv", "-o", "old", status=1).err
    assert "nothing can be added" in said
    index = (old / "recognizer.json").read_text()
    (old / "recognizer.json").write_text(index.replace('["left", "right"]', '["red", "right"]'))
    with pytest.raises(UserError, match=r"recognizer\.json has the classes red, right, but .*events\.json"):
        Recognizer(model="old")
    cli("teach", "--support", "teach.csv", "-o", "old")
    assert Recognizer(model="old").classes == ["hop", "sway"]


@pytest.fixture
def mine(study):  # noqa: F811
    Recognizer("teach.csv").save("mine")
    return Path("mine")


def test_it_answers_alike_without_its_videos_whatever_default_means(mine, here, monkeypatch):
    events = timeline(Recognizer("teach.csv"), "new.mp4")
    assert {file.suffix for file in mine.glob("[!.]*")} == {".json", ".safetensors"}
    assert len({file.stat().st_mode for file in mine.iterdir()}) == 1
    assert all(here.name not in file.read_text() for file in mine.glob("*.json"))
    for name in ("monday.mp4", "tuesday.mp4", "teach.csv"):
        Path(name).unlink()
    monkeypatch.delitem(catalog.BUILT_IN, "default")
    loaded = Recognizer(model=mine.rename("moved"))
    assert [vars(one) | {"model": "default"} for one in timeline(loaded, "new.mp4")] == list(
        map(vars, events)
    )
    with pytest.raises(UserError, match="was taught frame by frame"):
        timeline(loaded, "new.mp4", window=3)


@pytest.mark.parametrize("clips", [False, True])
def test_taught_from_ranges_it_labels_clips_and_idle_footage_is_background(study, clips):  # noqa: F811
    Recognizer("teach.csv").save("mine", clips=clips)
    loaded = Recognizer(model="mine")
    scenes = [frames_of([(0, 2, label)], 2) for label in ("sway", "hop", "nothing")]
    rows = loaded.predict(scenes, fps=10)
    assert [row.label for row in rows] == ["sway", "hop", "background"]
    assert rows[0].nearest[0].video.endswith(" s]")
    assert list(rows[2].probabilities) == ["hop", "sway"]
    assert Recognizer(model="mine", unknown=False).predict(scenes[2], fps=10)[0].label in loaded.classes
    assert loaded.predict(scenes[0].repeat(3, axis=0))[0].probabilities == pytest.approx(
        rows[0].probabilities, abs=0.05
    )
    assert loaded.trust().accuracy == 100
    assert loaded.examples.index.pooled != clips


@pytest.mark.parametrize(
    "name", ["events.json", "events.safetensors", "support.json", "model.json", "labels.json"]
)
def test_a_damaged_or_missing_file_is_named(mine, name):
    (mine / name).write_bytes((mine / name).read_bytes() + b" ")
    for _ in range(2):
        with pytest.raises(UserError, match=f"{name} is missing or damaged"):
            Recognizer(model=mine)
        (mine / name).unlink(missing_ok=True)


def test_a_renamed_class_is_refused(mine):
    (mine / "recognizer.json").write_text((mine / "recognizer.json").read_text().replace("hop", "red"))
    with pytest.raises(UserError, match=r"recognizer\.json has the classes red, sway"):
        Recognizer(model=mine)


def test_other_features_than_its_own_are_refused_only_where_it_uses_them(mine, monkeypatch):
    Recognizer("teach.csv").save("both", clips=True)
    monkeypatch.setattr("runner.prediction.saved.FEATURES_VERSION", 1000)
    assert Recognizer(model=mine).classes
    with pytest.raises(UserError, match="can't give the answers that it gave"):
        Recognizer(model="both")
    monkeypatch.setattr("motionexcite.streams.backbone.StreamBackbone.version", 1000)
    with pytest.raises(UserError, match="can't give the answers that it gave"):
        Recognizer(model=mine)


def test_it_replaces_only_a_recogniser_even_one_that_is_loaded(cli, mine):
    loaded = Recognizer(model=mine)
    cli("teach", "--support", "teach.csv", "--only", "hop", "-o", mine)
    assert_found(timeline(loaded, "new.mp4"), NEW)
    loaded.save(mine)
    assert_found(timeline(Recognizer(model=mine), "new.mp4"), NEW)
    (mine / "events.json").write_text("edited")
    assert "--overwrite" in cli("teach", "--support", "teach.csv", "-o", mine, status=1).err
    cli("teach", "--support", "teach.csv", "-o", mine, "--overwrite")
    (mine / "notes.txt").write_text("mine")
    assert "notes.txt" in cli("teach", "--support", "teach.csv", "-o", mine, "--overwrite", status=1).err
    assert "holds the input" in cli("teach", "--support", "teach.csv", "-o", ".", status=1).err


def test_teaching_on_top_adds_to_it_without_its_videos_and_keeps_its_region(cli, study):  # noqa: F811
    region = ("--region", "0,0.1,1,1")
    cli("teach", "--support", "teach.csv", "-o", "mine", *region)
    extra = stage("friday.mp4", [(2, 4, "sway"), (7, 9, "hop")], 12)
    rows = [*(("friday.mp4", *mark, "added") for mark in extra), ("monday.mp4", 16, 18, "", "deleted")]
    write_csv("corrected.csv", rows, "path,start,end,label,status")
    files = ("--support", "teach.csv", "--support", "corrected.csv")
    afresh = json.loads(cli("teach", *files, "-o", "afresh", "--json", *region).out)
    Path("tuesday.mp4").unlink()
    added = json.loads(cli("teach", "--model", "mine", *files[2:], "-o", "mine", "--json").out)
    assert [one["examples"] for one in added["classes"]] == [4, 5]
    assert added["seconds"] == afresh["seconds"]
    recognizers = [Recognizer(model=name) for name in ("mine", "afresh")]
    assert recognizers[0].subjects.regions == {"": (0, 0.1, 1, 1)}
    ours, theirs = (timeline(one, "new.mp4") for one in recognizers)
    assert_found(ours, [(one.start, one.end, one.label) for one in theirs], within=0.05)
    assert sum(label == "hop" for label in recognizers[0].examples.support_set.labels) == 4
    said = cli("teach", "--model", "mine", *files[2:], "--only", "hop", "-o", "mine", status=1).err
    assert "another --only" in said


def test_clips_are_added_to_a_recogniser_of_clips(videos, small_default):
    Path("more").mkdir()
    shutil.move(videos / "still", "more")
    Recognizer(videos).save("mine")
    shutil.rmtree(videos)
    grown = Recognizer("more", "mine")
    assert [one.examples for one in grown.save("mine").classes] == [4, 4, 4]
    assert Recognizer(model="mine").predict("more/still/00.mp4")[0].label == "still"
