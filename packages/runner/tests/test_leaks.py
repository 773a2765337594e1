"""A leak that can be detected is removed or refused, and noted."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from dataset_files import load, make, named, write
from runner import UserError
from runner.datasets.clips import PARTS, Clip, Dataset
from runner.datasets.leaks import without_copies, without_duplicates
from runner.datasets.loading import load_support
from runner.datasets.published import CLASS_LISTS, recognise
from runner.datasets.splits import split_classes, split_clips


def names(clips):
    return [clip.name for clip in clips]


def test_copies_count_once(here):
    make("d/run/a copy.mp4", "d/run/a.mp4", content="same")
    make("d/sit/b.mp4")
    for dataset in (load(), load_support("d")):
        assert names(dataset.clips) == ["run/a.mp4", "sit/b.mp4"]
        assert named(dataset, "Copies of one clip; the first is kept") == ["run/a.mp4 = run/a copy.mp4"]
    allowed = load(allow_leaks=True)
    assert len(allowed.clips) == 3
    assert named(allowed, "all are kept")


def test_empty_files_are_no_copies_of_each_other(here):
    make("d/run/a.mp4", "d/sit/b.mp4")
    for file in Path("d").glob("*/*"):
        file.write_bytes(b"")
    assert len(load().clips) == 2


def test_a_file_under_two_labels_is_left_out(here):
    make("d/run/a.mp4", "d/sit/b.mp4", content="same")
    with pytest.raises(UserError, match=r"(?s)no clip of d is left.*several labels"):
        load()
    make("d/run/c.mp4", "d/sit/d.mp4")
    for dataset in (load(), load_support("d")):
        assert names(dataset.clips) == ["run/c.mp4", "sit/d.mp4"]
        assert named(dataset, "several labels") == ["run/a.mp4 (run) = sit/b.mp4 (sit)"]


def test_a_test_clip_that_copies_a_training_clip_is_left_out(here):
    make("d/test/run/a.mp4", "d/train/run/long name.mp4", content="same")
    assert names(load().clips) == ["train/run/long name.mp4"]
    assert named(load(), "both sides") == ["train/run/long name.mp4 = test/run/a.mp4"]


def test_two_sources_that_held_copies_stay_one(here):
    make("d/Run/v_Run_g01_c01.avi", "d/Run/v_Run_g02_c01.avi", content="same")
    make("d/Run/v_Run_g02_c02.avi", "d/Run/v_Run_g03_c01.avi")
    assert [clip.source for clip in load().clips] == ["Run/g01", "Run/g01", "Run/g03"]


def test_copies_of_other_clips_are_left_out(here):
    make("d/run/a.mp4", "tested/x/b.mp4", content="same")
    make("d/sit/c.mp4")
    dataset = without_copies(load(), {clip.digest for clip in load("tested").clips}, "test clips")
    assert names(dataset.clips) == ["sit/c.mp4"]
    assert named(dataset, "copies of test clips") == ["run/a.mp4"]


def listed(**sources):
    """A manifest in which each of these sources has a clip of both classes in its part."""
    rows = [
        (label, who, part) for part in sources for who in sources[part].split() for label in ("run", "sit")
    ]
    make(*(f"{label}-{who}-{part}.mp4" for label, who, part in rows))
    write(
        "m.csv",
        "\n".join(["path,label,source,split", *("{0}-{1}-{2}.mp4,{0},{1},{2}".format(*r) for r in rows)]),
    )
    return "m.csv"


def test_clips_whose_source_is_in_an_earlier_part_are_left_out(cli):
    manifest = listed(train="ann bob", val="bob cy", test="ann cy dee")
    split = split_clips(load(manifest))
    sources = [{clip.source for clip in part} for part in (split.train, split.val, split.test)]
    assert (sources, split.leaks, split.sources_known) == ([{"ann", "bob"}, {"cy"}, {"dee"}], False, True)
    assert "so left out (6)" in split.notes[0]
    found = json.loads(cli("check", manifest, "--json", status=1).out)
    assert len(found["crossing_sources"]) == 6
    assert "sources on both sides of the split" in found["faults"]


def test_a_split_that_is_all_leak_is_refused_unless_allowed(here):
    manifest = listed(train="ann bob", test="ann")
    with pytest.raises(UserError, match=r"every test clip of run, sit has its source \(ann\)"):
        split_clips(load(manifest))
    split = split_clips(load(manifest, allow_leaks=True))
    assert (len(split.test), split.leaks) == (2, True)
    assert "all are kept (2)" in split.notes[0]


def test_a_source_in_training_classes_and_test_classes_is_noted(here):
    make("a.mp4", "b.mp4")
    write("m.csv", "path,label,source,split\na.mp4,run,ann,train\nb.mp4,sit,ann,test")
    assert split_classes(load("m.csv"), 2).notes[0].endswith("test classes (1): ann.")


def test_a_test_range_whose_frames_are_trained_on_is_left_out():
    ranges = {"trained": (0, 10, "train"), "within": (7, 12, "test"), "half": (8, 12, "test")}
    clips = [Clip(Path(), name, part, "a", part, "a", *span) for name, (*span, part) in ranges.items()]
    split = split_classes(Dataset("ranges", tuple(clips)), 2)
    assert names(split.test) == ["half"]
    assert split.notes[0].endswith("so left out (1): within.")
    assert len(split_classes(Dataset("ranges", tuple(clips), keeps_leaks=True), 2).test) == 2


def test_unknown_sources_are_called_unknown(here):
    make(*(f"d/{label}/{number}.mp4" for label in ("run", "sit") for number in range(3)))
    assert load().notes[0].startswith("Sources unknown")
    assert not split_clips(load()).sources_known


@pytest.mark.parametrize(
    ("name", "sizes", "published"),
    [
        ("ucf101", (9154, 1421, 2745), "ucf101"),
        ("hmdb51", (4280, 1194, 1292), "hmdb51"),
        ("hmdb51", (3570, 0, 1530), None),
    ],
)
def test_a_published_split_keeps_its_copies_and_says_so(name, sizes, published):
    classes = {part: (CLASS_LISTS / name / f"{part}.txt").read_text().split() for part in PARTS}
    if not published:  # an official split has every class in both parts
        classes = {part: [label for labels in classes.values() for label in labels] for part in PARTS}
    clips = [
        Clip(Path(), f"{part}{n}", classes[part][n % len(classes[part])], part=part, digest=f"{part}{n}")
        for part, size in zip(PARTS, sizes, strict=True)
        for n in range(size)
    ]
    clips[-1] = replace(clips[-1], digest=clips[0].digest)
    dataset = without_duplicates(recognise(Dataset(name, tuple(clips))))
    assert (len(dataset.clips), dataset.published_split) == (sum(sizes), published)
    assert named(dataset, "all are kept")
    clips[1] = replace(clips[1], label="another class")
    assert not recognise(Dataset(name, tuple(clips))).keeps_leaks
