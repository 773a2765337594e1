"""Training clips a second on one core, from disk to an augmented float tensor, against JPEG folders."""

import tempfile
from pathlib import Path

from measuring import data_folder, fastest, print_table

# isort: split
import numpy as np
import torch
from PIL import Image
from torchvision.transforms import functional as transforms

import vidsample
from runner.datasets.clips import Clip
from runner.datasets.prepared import FrameStore
from runner.models.pixels import View, to_input
from runner.params import Decoding, Input

INPUT = Input()


def main(files: list[Path], scratch: Path) -> None:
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
                torch.from_numpy(store.read(clip, rng))[None], INPUT, [View.random(INPUT, rng, flip=True)]
            )

    def pillow() -> None:
        """It is spared the resizing that the peers do at each read."""
        for folder in folders:
            view = View.random(INPUT, rng, flip=True)
            images = [
                Image.open(folder[index]).convert("RGB")
                for index in vidsample.TSN(8).indices(len(folder), rng)
            ]
            images = [transforms.crop(image, view.top, view.left, 224, 224) for image in images]
            tensors = [
                transforms.to_tensor(transforms.hflip(image) if view.flip else image) for image in images
            ]
            transforms.normalize(torch.stack(tensors), INPUT.mean, INPUT.std)

    fast, slow = fastest(ours, pillow, rounds=5)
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


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        main(sorted(data_folder().glob("originals/*/*/*.avi")), Path(folder))
