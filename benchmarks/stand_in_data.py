"""A tiny generated folder with the layout of DATA, for a script's `--quick` form."""

import atexit
import shutil
import tempfile
from pathlib import Path

import numpy as np

from runner.datasets.demo import write_video

_CLIPS = 6  # of a class: enough for 5 shots and a query


def stand_in_data() -> Path:
    """Three classes of a bar that moves, under the name of each set. It is deleted when the process ends."""
    data = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, data, ignore_errors=True)
    rng = np.random.default_rng(0)
    for speed, label in enumerate(("bend", "run", "walk")):
        for number in range(_CLIPS):
            picture = rng.integers(80, size=(6, 8, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
            picture[:, :8] = 255
            frames = (np.roll(picture, speed * step, 1) for step in range(40))
            write_video(data / "weizmann" / label / f"{number}_{label}.avi", frames, 10)
    for name in ("originals/ucf101", "originals/hmdb51", "ucf30-small"):
        shutil.copytree(data / "weizmann", data / name)
    one = [np.roll(picture, step, 1) for step in range(40)]
    for name in ("ucf30/run/0.mp4", "awkward/long_10min.mp4"):
        write_video(data / name, one, 10)
    for number in range(1, 5):
        write_video(data / f"urfall/fall-0{number}.mp4", one[number:], 10)
    rows = "fall-01.mp4,1,2,fall\nfall-02.mp4,2,3,fall\n"
    (data / "urfall/teach.csv").write_text(f"path,start,end,label\n{rows}", encoding="utf-8")
    return data


def stand_in_model(folder: Path) -> Path:
    """Saves a checkpoint of a small ResNet with random weights, which needs no download."""
    from runner.models.catalog import open_built_in

    network = {"backbone": "resnet18", "weights": None, "me": False, "ifme": False, "head": "ridge"}
    settings = {"input": {"frames": 2, "size": 32, "crop": 32}, "network": network}
    open_built_in("small", settings).save(folder)
    return folder
