"""Datasets as files: CSVs of whole videos and of ranges, and the exports of annotation tools."""

import json
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

from dataset_files import load, make, named, write
from runner import UserError
from runner.datasets.clips import fingerprint
from runner.datasets.loading import load_support
from runner.datasets.manifest_records import load_records
from runner.params import Data
from vidsample import Video

MANIFEST = "path,label,source,split\nv/a b.mp4,sit,ann,train\nv/c.mp4,run,,test\n"


@pytest.mark.parametrize(
    "text",
    [
        MANIFEST,
        "\ufeff" + MANIFEST.replace("\n", "\r\n"),
        MANIFEST.replace(",", ";"),
        MANIFEST.replace(",", ", ").replace("path", "Path").replace("label", "LABEL"),
        "My clips,,,\n\n" + MANIFEST + ",,,\n",
        MANIFEST.replace("v/", "v\\").replace("test", "Test").replace("ann", "Ann"),
        MANIFEST.replace("v/", "C:\\Users\\ann\\v\\"),
    ],
)
def test_a_manifest_as_people_save_it(here, text):
    make("d/v/a b.mp4", "d/v/c.mp4")
    write("d/clips.csv", text)
    found = [(clip.name, clip.label, clip.source, clip.part) for clip in load("d/clips.csv").clips]
    assert found == [("v/a b.mp4", "sit", "ann", "train"), ("v/c.mp4", "run", None, "test")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("label", "kind", "columns path and label"),
        ("run", "", "line 3: the label is empty"),
        ("run", "Sit", "'Sit' was spelled 'sit' before"),
        ("test", "dev", "line 3: split must be train, val or test, got 'dev'"),
        ("c.mp4", "gone.mp4", "not found in d/clips.csv: v/gone.mp4: looked for gone.mp4 in"),
        ("c.mp4", "a b.mp4", "line 3: v/a b.mp4 has another label, source or split in line 2"),
        ("ann", '"ann', 'line 2: a " opens a cell'),
        ("ann", "Zoë", "not UTF-8"),
    ],
)
def test_a_faulty_manifest_names_the_cause(here, old, new, message):
    make("d/v/a b.mp4", "d/v/c.mp4")
    Path("d/clips.csv").write_bytes(MANIFEST.replace(old, new).encode("cp1252"))
    with pytest.raises(UserError, match=re.escape(message)):
        load("d/clips.csv")


def test_every_row_column_and_setting_is_used_or_named(here):
    make("~old.avi", "b.mp4")
    write("m.csv", "path,label,camera,duration\n~old.avi,sit,3,5\nb.mp4,run\nb.mp4,run\ngone.mp4,run\n")
    dataset = load("m.csv", skip_missing=True, tier="ann")
    assert [clip.name for clip in dataset.clips] == ["b.mp4", "~old.avi"]
    assert len(dataset.missing) == 1
    for words in (
        "not used: camera, duration",
        "once: line 4",
        "missing (1): gone.mp4",
        "not used: --tier ann",
    ):
        assert words in " ".join(dataset.notes)


@pytest.fixture
def recordings(videos):
    """a.mp4 and b.mp4, of 2 s each."""
    shutil.copy(videos / "left/00.mp4", "a.mp4")
    shutil.copy(videos / "right/00.mp4", "b.mp4")


def spans(dataset):
    return [(clip.path.name, clip.start, clip.end, clip.label) for clip in dataset.clips]


@pytest.mark.parametrize("video", ["shot", "shot.tif"])
def test_frame_numbers_name_those_frames_of_stills_at_any_rate(here, video):
    frames = [Image.new("RGB", (16, 16)) for _ in range(60)]
    frames[0].save("shot.tif", save_all=True, append_images=frames[1:])
    Path("shot").mkdir()
    for number, frame in enumerate(frames):
        frame.save(f"shot/{number}.png")
    write("r.csv", f"path,label,start_frame,end_frame\n{video},sit,10,40\n")
    write("own.csv", f"path,label,start_frame,end_frame,fps\n{video},sit,10,40,25\n")
    for name, settings in (("r.csv", {"fps": 10}), ("r.csv", {}), ("own.csv", {})):
        dataset = load(name, **settings)
        assert Video(video).between(dataset.clips[0].start, dataset.clips[0].end) == range(10, 41)
        assert "30 frames a second" in " ".join(dataset.notes)


def test_ranges_are_clips_and_those_of_one_file_share_a_source(cli, recordings):
    write("r.csv", "path,label,time_start,time_end\nb.mp4,rear,1,2.9\na.mp4,walk,1,1.5\na.mp4,walk,0,0.5\n")
    dataset = load("r.csv")
    assert spans(dataset) == [("a.mp4", 0, 0.5, "walk"), ("a.mp4", 1, 1.5, "walk"), ("b.mp4", 1, 2, "rear")]
    assert [clip.source for clip in dataset.clips] == ["a.mp4", "a.mp4", "b.mp4"]
    assert len({clip.key for clip in dataset.clips}) == len({clip.name for clip in dataset.clips}) == 3
    assert fingerprint(dataset.clips[:1]) != fingerprint(dataset.clips[1:2])
    assert named(dataset, "cut to fit") == ["line 2"]
    assert json.loads(cli("check", "r.csv", "--json").out)["seconds"] == [0.5, 0.5, 1]


def test_a_row_with_no_times_is_a_whole_video(recordings):
    write("r.csv", "path,label,start,end\na.mp4,walk,0,1\nb.mp4,rear,,\n")
    dataset = load("r.csv")
    assert spans(dataset) == [("a.mp4", 0, 1, "walk"), ("b.mp4", None, None, "rear")]
    assert named(dataset, "whole videos") == ["line 3"]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ("1.5,1", "before the start"),
        ("2,2.5", "starts at 2 s"),
        ("1,3", "ends at 3 s"),
        ("-1,1", "-1"),
    ],
)
def test_a_bad_range_is_named_with_its_line(recordings, times, cause):
    write("r.csv", f"path,start,end,label\na.mp4,0,1,walk\nb.mp4,{times},rear\n")
    with pytest.raises(UserError, match=rf"r\.csv, line 3.*{cause}"):
        load("r.csv")


def test_an_export_finds_its_videos_where_the_user_says(recordings):
    marks = [
        {
            "from_name": "labels",
            "type": "timelinelabels",
            "value": {"ranges": [{"start": 1, "end": 24}], "timelinelabels": ["walk"]},
        }
    ]
    task = {"id": 1, "data": {"video": "/data/upload/3/3d3ad63e-a.mp4"}, "annotations": [{"result": marks}]}
    write("exports/project.json", json.dumps([task]))
    Path("films").mkdir()
    shutil.move("a.mp4", "films")
    with pytest.raises(UserError, match=r"looked for 3d3ad63e-a\.mp4 in .*exports"):
        load("exports/project.json", fps=24)
    dataset = load("exports/project.json", fps=24, video_folder="films")
    assert spans(dataset) == [("a.mp4", 0, 1, "walk")]
    assert named(dataset, "another path") == ["/data/upload/3/3d3ad63e-a.mp4 as a.mp4"]


@pytest.mark.parametrize("more", ["", "b.mp4,,,rear,"])
def test_only_reviewed_events_are_clips(recordings, more):
    rows = [
        "a.mp4,0,0.5,walk,accepted",
        "a.mp4,0.5,1,,deleted",
        "a.mp4,1,2,walk,unreviewed",
        "a.mp4,1,1,hop,",
        more,
    ]
    write("r.csv", "\n".join(["path,start,end,label,status", *rows]))
    support = load_support(Data(videos="r.csv"))
    assert spans(support) == [("a.mp4", 0, 0.5, "walk"), *[("b.mp4", None, None, "rear")] * bool(more)]
    assert (named(support, "nobody has reviewed"), named(support, "Point events")) == (["line 4"], ["line 5"])


def test_records_are_found_measured_and_fitted(recordings):
    rows = ["a,1,2.5,walk,ann,", "./a.mp4,0.5,0.5,hop,ann,", "b.mp4,,,rear,bob,", "gone.mp4,0,1,walk,,0.5"]
    write("r.csv", "\n".join(["path,start,end,label,source,probability", *rows]))
    loaded = load_records("r.csv", teaching=True)
    assert [(one.video, one.duration) for one in loaded.records.values()] == [
        (str(Path(name).absolute()), 2) for name in ("a.mp4", "b.mp4")
    ]
    assert [(one.start, one.end, dict(one.extra)) for one in loaded.events] == [
        (0.5, 0.5, {"source": "ann"}),
        (1, 2, {"source": "ann"}),
        (0, 2, {"source": "bob", "whole": "yes"}),
    ]
    with pytest.raises(UserError, match=r"not found in r\.csv: gone\.mp4"):
        load_records("r.csv")
    assert "missing" in {note.code for note in load_records("r.csv", skip_missing=True).notes}


def test_overlapping_ranges_count_once_in_a_score_but_all_teach(recordings):
    rows = ["0,1,walk", "0.4,1.4,walk", "0.5,1.5,walk", "1.6,2,sit", "1.6,2,rear"]
    write("r.csv", "\n".join(["path,start,end,label", *(f"a.mp4,{row}" for row in rows)]))
    dataset = load("r.csv")
    assert spans(dataset) == [("a.mp4", 0, 1, "walk"), ("a.mp4", 0.5, 1.5, "walk")]
    assert named(dataset, "mostly overlap") == ["a.mp4 [0-1 s] and a.mp4 [0.4-1.4 s]"]
    assert len(load_support("r.csv").clips) == 5
