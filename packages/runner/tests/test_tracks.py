"""Tracks of DeepLabCut and SLEAP: each form gives the same boxes, and ones that don't fit are refused."""

import pickle

import h5py
import numpy as np
import pytest
import sleap_io
import torch

from painted_videos import write
from runner.datasets.clips import Clip
from runner.datasets.digests import with_digests
from runner.errors import UserError
from runner.machine import Machine
from runner.models.streaming import Chunk, Gap, Subjects, Watcher
from runner.models.streaming_frames import UNTRACKED, Crops, Cutting, Pass, run_pass
from runner.models.tracks import tracked_boxes
from runner.models.tracks_files import tracks_file

FRAMES, PARTS = 150, ("nose", "tail")  # 6 seconds


def poses():
    """Two animals, 20 pixels long. `runner` is lost for a moment, and `sitter` from 2 to 4 seconds."""
    x = 20 + np.arange(FRAMES, dtype=float)[:, None] * 0.8 + [10, -10]
    runner = np.stack([x, np.full_like(x, 30)], -1)
    sitter = np.tile([[[70.0, 90], [90, 90]]], (FRAMES, 1, 1))
    runner[:5], sitter[50:100] = np.nan, np.nan
    return {"runner": runner, "sitter": sitter}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    frames = np.full((FRAMES, 120, 160, 3), 30, np.uint8)
    for i, frame in enumerate(frames):
        frame[26:34, 10 + round(0.8 * i) : 30 + round(0.8 * i)] = (250, 40, 40)
        frame[86:94, 70:90] = (40, 250, 40)
    return write(tmp_path_factory.mktemp("tracks") / "cage1.mp4", frames=list(frames))


def table(animals):
    """DeepLabCut's columns and values. It gives an unseen part a place too, but a low likelihood."""
    columns = [("DLC_net", a, part, c) for a in animals for part in PARTS for c in ("x", "y", "likelihood")]
    rows = [np.dstack([np.nan_to_num(p, nan=5), 0.01 + ~np.isnan(p[..., 0])]) for p in animals.values()]
    return columns, np.hstack([one.reshape(len(one), -1) for one in rows])


def dlc_csv(path, animals, separator=",", decimal=".", encoding="utf-8"):
    columns, values = table(animals)
    levels = zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True)
    head = [level for level in levels if level[1]]
    rows = [[str(i), *(str(value).replace(".", decimal) for value in row)] for i, row in enumerate(values)]
    path.write_text("".join(separator.join(row) + "\n" for row in (*head, *rows)), encoding=encoding)


def dlc_table(path, animals, headings=None):
    columns, values = table(animals)
    rows = np.zeros(len(values), [("index", "i8"), ("values_block_0", "f8", len(columns))])
    rows["index"], rows["values_block_0"] = range(len(values)), values
    with h5py.File(path, "w") as file:
        file.create_group("df_with_missing").attrs["pandas_type"] = np.bytes_("frame_table")
        file["df_with_missing/table"] = rows
        kind = np.bytes_(pickle.dumps(headings or columns, 0))
        file["df_with_missing/table"].attrs["values_block_0_kind"] = kind


def dlc_fixed(path, animals):
    columns, values = table(animals)
    with h5py.File(path, "w") as file:
        group = file.create_group("df_with_missing")
        group.attrs.update(pandas_type=np.bytes_("frame"), nblocks=1, block0_items_nlevels=4)
        group["axis1"], group["block0_values"] = np.arange(len(values)), values
        for number, level in enumerate(zip(*columns, strict=True)):
            names, choices = np.unique(np.array(level, "S"), return_inverse=True)
            group[f"block0_items_level{number}"], group[f"block0_items_label{number}"] = names, choices


def sleap(path, animals, name="cage1.mp4", shape=(FRAMES, 120, 160, 3), tracked=True):
    skeleton, tracks = sleap_io.Skeleton(list(PARTS)), {one: sleap_io.Track(one) for one in animals}
    video = sleap_io.Video(rf"D:\lab\{name}", backend_metadata={"shape": shape}, open_backend=False)
    make = sleap_io.PredictedInstance.from_numpy
    frames = [
        sleap_io.LabeledFrame(
            video,
            i,
            [
                make(points[i], skeleton=skeleton, score=1.0, track=tracks[one] if tracked else None)
                for one, points in animals.items()
                if not np.isnan(points[i]).all()
            ],
        )
        for i in range(FRAMES)
    ]
    save = {".slp": sleap_io.save_slp, ".h5": sleap_io.save_analysis_h5, ".csv": sleap_io.save_csv}
    save[path.suffix](sleap_io.Labels(frames), str(path))


FORMS = {
    "cage1DLC_net.csv": dlc_csv,
    "from Excel.csv": lambda path, animals: dlc_csv(path, animals, ";", ",", "utf-8-sig"),
    "cage1DLC_net.h5": dlc_table,
    "fixed.h5": dlc_fixed,
    "cage1.mp4.predictions.slp": sleap,
    "labels.v001.000_cage1.analysis.h5": sleap,
    "labels.v001.000_cage1.analysis.csv": sleap,
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_a_box_around_each_animal(video, tmp_path, name):
    FORMS[name](tmp_path / name, poses())
    boxes = tracked_boxes((tracks_file(tmp_path / name, video), video, 10, None))
    assert sorted(boxes) == ["runner", "sitter"]
    assert boxes["sitter"][0] * [160, 120, 160, 120] == pytest.approx([64, 74, 96, 106])
    assert np.flatnonzero(np.isnan(boxes["sitter"][:, 0])).tolist() == list(range(20, 40))
    centres = (boxes["runner"][:, 0] + boxes["runner"][:, 2]) * 80
    assert centres[4:-2] == pytest.approx(20 + 2 * np.arange(4, 58), abs=1.1)
    assert not np.isnan(centres).any()


def test_a_lone_animal_has_no_name(video, tmp_path):
    dlc_csv(tmp_path / "a.csv", {"": poses()["runner"]})
    assert list(tracked_boxes((tmp_path / "a.csv", video, 10, None))) == [""]


def test_a_crop_shows_its_animal_and_the_frame_before_in_the_same_box(video, tmp_path):
    dlc_table(tmp_path / "a.h5", poses())
    cutting = Cutting(10, 32, 50, {}, tracks=tracked_boxes((tmp_path / "a.h5", video, 10, None)))
    crops = next(
        one for one in run_pass(Pass(video, cutting)) if isinstance(one, Crops) and one[0] == "runner"
    )
    now, before = ((frames[5:, 16, :, 0] > 150).argmax(1) for frames in (crops.frames, crops.before))
    assert now == pytest.approx(np.full(45, 6), abs=1.5)
    assert (now - before).mean() == pytest.approx(2, abs=0.3)


def test_each_animal_is_a_subject_with_its_own_gaps(here, video):
    dlc_csv(here / "cage1DLC_net.csv", poses())
    watcher, (clip,) = Watcher("motion", Machine.choose()), with_digests([Clip(video, "cage1", "")])
    for _ in range(2):
        items = list(watcher.watch(clip, Subjects(tracks=here)))
        assert [item for item in items if isinstance(item, Gap)] == [Gap("sitter", 2, 4, UNTRACKED)]
        motion = {
            name: torch.cat(
                [i.features["motion_amount"] for i in items if isinstance(i, Chunk) and i[0] == name]
            )
            for name in ("runner", "sitter")
        }
        assert [len(rows) for rows in motion.values()] == [60, 40]
        assert motion["runner"].mean() > 5 * motion["sitter"].mean()
    dlc_csv(here / "cage1DLC_net.csv", {name: points[:100] for name, points in poses().items()})
    with pytest.raises(UserError, match="they are of 100 frames, and the video has 150"):
        watcher.watch(clip, Subjects(tracks=here))


def scaled(factor):
    return {name: factor * points for name, points in poses().items()}


MISFITS = {
    "they reach x = 298 and y = 180, and the video is 160 wide": ("a.csv", dlc_csv, scaled(2)),
    "fractions of the picture": ("a.csv", dlc_csv, scaled(1 / 160)),
    "no animal in any frame": ("a.csv", dlc_csv, scaled(np.nan)),
    "33 animals": ("a.csv", dlc_csv, dict.fromkeys(map(str, range(33)), poses()["runner"])),
    "named after another video": ("cage2DLC_net.csv", dlc_csv, poses()),
    "tracks of cage2, and not": ("a.slp", sleap, poses(), "cage2.mp4"),
    "of a video 80 wide and 60 high": ("a.slp", sleap, scaled(0.5), "cage1.mp4", (FRAMES, 60, 80, 3)),
    "several animals but no tracks": ("a.slp", sleap, poses(), "cage1.mp4", None, False),
    "pickled builtins.print|pickled __builtin__.print": ("a.h5", dlc_table, poses(), [print]),
    "can't be read as tracks": ("a.h5", lambda path: path.write_text("no table")),
    "can't be read as tracks|no animal": ("a.csv", lambda path: path.write_text("path,start\na.mp4,1\n")),
}


@pytest.mark.parametrize("cause", MISFITS)
def test_tracks_that_do_not_fit_are_refused_with_the_reason(video, tmp_path, cause):
    name, make, *arguments = MISFITS[cause]
    make(tmp_path / name, *arguments)
    with pytest.raises(UserError, match=cause):
        tracked_boxes((tracks_file(tmp_path / name, video), video, 10, None))


def test_a_folder_gives_each_video_its_own_file(tmp_path):
    names = ["cage1DLC_a.csv", "cage1DLC_a.h5", "cage1DLC_a_filtered.h5", "cage1.5.h5", "cage10DLC_a.h5"]
    for name in (*names, "cage1DLC_a_meta.pickle", "cage3DLC_a.h5", "cage3DLC_b.h5"):
        (tmp_path / name).touch()
    found = [tracks_file(tmp_path, tmp_path / f"{stem}.mp4").name for stem in ("cage1", "cage1.5", "Cage10")]
    assert found == names[2:]
    for stem, cause in {"cage3": "several analyses", "cage": "no .h5, .csv or .slp file"}.items():
        with pytest.raises(UserError, match=cause):
            tracks_file(tmp_path, tmp_path / f"{stem}.mp4")
