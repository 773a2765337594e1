"""Reading datasets: training clips against folders of JPEGs, and then listing and checking."""

import os
import sys
import tempfile
from pathlib import Path

from measuring import QUICK, data_folder, fastest, print_table, run

# isort: split
import numpy as np
import torch
from PIL import Image
from torchvision.transforms import functional as transforms

import vidsample
from runner.datasets.clips import Clip
from runner.datasets.prepared import FrameStore
from runner.datasets.published import CLASS_LISTS
from runner.models.pixels import Placement, to_input
from runner.params import Decoding, Input

INPUT = Input()


def training_clips(files: list[Path], scratch: Path) -> None:
    """Clips a second on one core, from disk to an augmented float tensor."""
    rng, store = np.random.default_rng(0), FrameStore(scratch / "frames", INPUT)
    clips = [Clip(file, file.name, "", digest=str(number)) for number, file in enumerate(files)]
    store.prepare(clips, Decoding())
    folders = []
    for clip in clips:  # as the peers extract them: every frame, 256 high
        info = vidsample.probe(clip.path)
        frames = vidsample.read_frames(
            clip.path, range(info.num_frames), (256, 256 * info.width // info.height)
        )
        folders.append([scratch / f"{clip.digest}-{number}.jpg" for number in range(len(frames))])
        for frame, file in zip(frames, folders[-1], strict=True):
            Image.fromarray(frame).save(file, quality=92)

    def ours() -> None:
        for clip in clips:
            to_input(
                torch.from_numpy(store.read(clip, rng))[None],
                INPUT,
                [Placement.random(INPUT, rng, flip=True)],
            )

    def pillow() -> None:
        """It is spared the resizing that the peers do at each read."""
        for folder in folders:
            view = Placement.random(INPUT, rng, flip=True)
            images = [
                Image.open(folder[index]).convert("RGB")
                for index in vidsample.TSN(8).indices(len(folder), rng)
            ]
            images = [transforms.crop(image, view.top, view.left, 224, 224) for image in images]
            tensors = [
                transforms.to_tensor(transforms.hflip(image) if view.flip else image) for image in images
            ]
            transforms.normalize(torch.stack(tensors), INPUT.mean, INPUT.std)

    fast, slow = fastest(ours, pillow, rounds=1 if QUICK else 5)
    largest = max(file.stat().st_size for file in store.folder.iterdir())
    print_table(
        ["clips", "fewmotion, clips/s", "Pillow, clips/s", "ratio", "largest prepared clip"],
        [
            [
                len(clips),
                f"{len(clips) / fast:.0f}",
                f"{len(clips) / slow:.0f}",
                f"{slow / fast:.1f}x",
                f"{largest / 1e6:.2f} MB",
            ]
        ],
    )


def commands(data: Path, scratch: Path) -> None:
    """Seconds with start-up: the first time, and again."""
    write_stand_ins(scratch / "ucf101")
    listing = "from runner.datasets.loading import *; load_dataset(Data(videos='ucf101', splits='ucf101'))"
    jobs = {
        "`runner check`, 90 clips": ["-m", "runner", "check", data / "weizmann"],
        "`runner check`, 3,283 small clips": ["-m", "runner", "check", data / "ucf30-small"],
        "listing 13,320 stand-in files": ["-c", listing],
    }
    os.environ["FEWMOTION_CACHE"] = str(scratch / "cache")
    print_table(
        ["job", "first time, s", "again, s"],
        (
            [job, *(f"{run(sys.executable, *arguments, cwd=scratch).seconds:.2f}" for _ in range(2))]
            for job, arguments in jobs.items()
        ),
    )


def write_stand_ins(folder: Path) -> None:
    """As many tiny files as UCF101 has videos, in its class folders."""
    labels = [label for file in CLASS_LISTS.glob("ucf101/*.txt") for label in file.read_text().split()]
    for number in range(303 if QUICK else 13_320):
        count, index = divmod(number, len(labels))
        file = folder / labels[index] / f"v_{labels[index]}_g{count % 25:02}_c{count // 25:02}.avi"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(file.name)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        videos = sorted(data_folder().glob("originals/*/*/*.avi"))
        training_clips(videos[:2] if QUICK else videos, Path(folder))
        commands(data_folder(), Path(folder))
