"""Clips a second of Lite3DCNN against a plain port of the same network, at the same precision, on one thread.

python benchmarks/lite3d_speed.py
"""

import time
from collections.abc import Callable, Iterator

from measuring import QUICK, print_table

# isort: split
import torch
import torch.nn.functional as F
from torch import nn

import lite3d
import motionexcite
from lite3d_oracle import plain_port

BATCH_SIZES = (1,) if QUICK else (32, 8, 1)  # the paper's, the demo's, and a single prediction
NUM_CLASSES = 10
ROUNDS = 1 if QUICK else 4  # the first is a warm-up

Step = Callable[[], None]


def steps(model: nn.Module, batch_size: int, dtype: torch.dtype) -> tuple[Step, Step]:
    """A training step with Adam and an inference step, each on one batch."""
    clips = torch.rand(batch_size, *lite3d.CLIP_SHAPE)
    labels = torch.randint(NUM_CLASSES, (batch_size,))
    optimizer = torch.optim.Adam(model.parameters())
    forward = torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16)(model)

    def train() -> None:
        model.train()
        optimizer.zero_grad()
        F.cross_entropy(forward(clips).float(), labels).backward()
        optimizer.step()

    @torch.inference_mode()
    def infer() -> None:
        model.eval()
        forward(clips)

    return train, infer


def cpu_seconds(step: Step) -> float:
    start = time.process_time()
    step()
    return time.process_time() - start


def cells(batch_size: int, dtype: torch.dtype) -> Iterator[str]:
    """Best rates by CPU time. The rivals take turns, so that a busy machine slows both alike."""
    models = (lite3d.Lite3DCNN(NUM_CLASSES), plain_port(NUM_CLASSES))
    for rivals in zip(*(steps(model, batch_size, dtype) for model in models), strict=True):
        rounds = [[cpu_seconds(step) for step in rivals] for _ in range(ROUNDS)]
        ours, port = (batch_size / min(seconds) for seconds in zip(*rounds, strict=True))
        yield from (f"{ours:.0f}", f"{port:.0f}", f"{ours / port:.1f}x")


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    dtypes = {"float32": torch.float32}
    if motionexcite.has_bfloat16():  # Elsewhere bfloat16 is emulated, and slower than float32.
        dtypes["bfloat16"] = torch.bfloat16
    print_table(
        ["precision", "batch", "training, clips/s", "port", "ratio", "inference, clips/s", "port", "ratio"],
        ([name, size, *cells(size, dtype)] for name, dtype in dtypes.items() for size in BATCH_SIZES),
    )


if __name__ == "__main__":
    main()
