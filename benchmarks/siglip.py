"""SigLIP 2's image half against plain `transformers`, and what `--names` adds to the cost of `default`.

    python benchmarks/siglip.py DATA

On one thread, in CPU seconds, with clips of ucf30. Decoding counts in the second table.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measuring import data_folder, print_table

# isort: split
import numpy as np
import torch
from transformers import SiglipVisionModel

import motionexcite
from motionexcite.backbones.base import dtype_of
from runner.datasets.demo import write_demo
from runner.datasets.reading import read_source
from runner.machine import Machine
from runner.models.catalog import open_model
from runner.models.embedding import Embedder
from runner.models.encoder import Encoder
from runner.models.words import BACKBONE, WordModel
from tiny_siglip import SIZE, write_tiny_siglip

QUICK = "--quick" in sys.argv


def least_seconds(*rivals: Callable[[], object], rounds: int) -> list[float]:
    """Each one's least CPU seconds. They take turns, so that all meet the same disturbances."""

    def once(work: Callable[[], object]) -> float:
        start = time.process_time()
        work()
        return max(time.process_time() - start, 1e-6)

    return np.min([[once(one) for one in rivals] for _ in range(rounds)], axis=0).tolist()


def against_transformers(words: WordModel, video: Path) -> None:
    encoder, precision = words.embedder.encoder, words.embedder.precision
    (frames,) = read_source(video, encoder.inputs)
    folder, rows = motionexcite.find_weights(words.weights).parent, []
    for dtype in dict.fromkeys([dtype_of(precision), torch.float32]):
        plain = SiglipVisionModel.from_pretrained(folder, dtype=dtype).eval()
        pixels = (torch.from_numpy(frames).movedim(-1, 1) / 127.5 - 1).to(dtype).contiguous()
        rounds = 2 if dtype_of(precision) != dtype else 5
        ours, theirs = least_seconds(partial(encoder, frames[None]), partial(plain, pixels), rounds=rounds)
        cosine = torch.cosine_similarity(
            encoder(frames[None])["words"][0], plain(pixels).pooler_output.float()
        )
        name = str(dtype).removeprefix("torch.")
        rows.append([name, f"{theirs:.3f}", f"{ours:.3f}", f"{theirs / ours:.1f}x", f"{cosine.min():.4f}"])
    header = ["`transformers` in", "its seconds a clip", f"ours, in {precision}", "ratio", "least cosine"]
    print_table(header, rows)


def beside(model: Encoder, words: Encoder, videos: list[Path]) -> None:
    def embed(encoder: Encoder) -> None:
        for video in videos:
            encoder(*(frames[None] for frames in read_source(video, encoder.inputs)))

    base, added = (
        one / len(videos) for one in least_seconds(*(partial(embed, e) for e in (model, words)), rounds=2)
    )
    print_table(
        ["", "seconds a clip"],
        [["`default`", f"{base:.2f}"], ["`--names` adds", f"{added:.2f} ({added / base:.0%})"]],
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as scratch:
        if QUICK:
            write_tiny_siglip(Path(scratch, "siglip"))
            BACKBONE.update(weights=str(Path(scratch, "siglip")), size=SIZE)
            write_demo(Path(scratch, "demo"), clips=1)
        videos = sorted((Path(scratch) if QUICK else data_folder() / "ucf30").rglob("*.mp4"))[::500]
        words = WordModel()
        against_transformers(words, videos[0])
        default = words.embedder if QUICK else Embedder(open_model("default"), Machine.choose())
        beside(default.encoder, words.embedder.encoder, videos)
