"""Clips a second of Lite3DCNN against a plain float32 port of the same network, on one CPU thread.

python benchmarks/lite3d_speed.py
"""

import statistics
import time
from collections.abc import Callable

from measuring import print_table

# isort: split
import torch
import torch.nn.functional as F
from torch import nn

import lite3d
from lite3d_oracle import plain_port

BATCH_SIZE = 32
NUM_CLASSES = 10
ROUNDS = 3

Step = Callable[[], None]


def steps(model: nn.Module, *, bfloat16: bool) -> tuple[Step, Step]:
    """A training step with Adam and an inference step, each on one batch."""
    clips = torch.rand(BATCH_SIZE, *lite3d.CLIP_SHAPE)
    labels = torch.randint(NUM_CLASSES, (BATCH_SIZE,))
    optimizer = torch.optim.Adam(model.parameters())
    forward = torch.autocast("cpu", torch.bfloat16, enabled=bfloat16)(model)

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


def clips_per_second(rivals: list[Step]) -> list[float]:
    """Median rates by CPU time, after a warm-up. The rivals take turns, so a busy machine slows all alike."""
    rounds = [[cpu_seconds(step) for step in rivals] for _ in range(1 + ROUNDS)]
    return [BATCH_SIZE / statistics.median(seconds) for seconds in zip(*rounds[1:], strict=True)]


def cpu_seconds(step: Step) -> float:
    start = time.process_time()
    step()
    return time.process_time() - start


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rows = {
        "plain port, float32": steps(plain_port(NUM_CLASSES), bfloat16=False),
        "Lite3DCNN, float32": steps(lite3d.Lite3DCNN(NUM_CLASSES), bfloat16=False),
    }
    if torch.cpu._is_avx512_bf16_supported():  # Elsewhere bfloat16 is emulated, and slower than float32.
        rows["Lite3DCNN, bfloat16"] = steps(lite3d.Lite3DCNN(NUM_CLASSES), bfloat16=True)
    training = clips_per_second([train for train, _ in rows.values()])
    inference = clips_per_second([infer for _, infer in rows.values()])

    print_table(
        ["model", "training, clips/s", "ratio", "inference, clips/s", "ratio"],
        (
            [
                name,
                f"{train:.0f}",
                f"{train / training[0]:.1f}x",
                f"{infer:.0f}",
                f"{infer / inference[0]:.1f}x",
            ]
            for name, train, infer in zip(rows, training, inference, strict=True)
        ),
    )


if __name__ == "__main__":
    main()
