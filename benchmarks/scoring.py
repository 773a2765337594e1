"""`runner score` and `runner summarize` on 20,000 ranges, however they lie: python benchmarks/scoring.py."""

import os
import random
import tempfile
from collections.abc import Callable
from pathlib import Path

from measuring import QUICK, print_table, run

RANGES = 200 if QUICK else 20_000
Layout = Callable[[int, random.Random], tuple[str, float, float]]  # a range's video, start and end

LAYOUTS: dict[str, Layout] = {
    "one after another": lambda n, _: ("a.mp4", 3 * n, 3 * n + 2),
    "and one that spans them all": lambda n, _: ("a.mp4", 3 * n, 3 * n + 2 if n else 3 * RANGES),
    "each inside the next": lambda n, _: ("a.mp4", RANGES - n, RANGES + n + 1),
    "anywhere, of any length": lambda _, rng: (
        "a.mp4",
        start := rng.uniform(0, 9999),
        start + rng.uniform(1, 9999),
    ),
    "point events": lambda n, _: ("a.mp4", 0.8 * n, 0.8 * n),
    "in 1,000 videos of one name": lambda n, _: (f"cage{n % 1000}/video.mp4", n // 100, n // 100 + 2),
}


def write(path: Path, layout: Layout, *, guessed: bool) -> None:
    """The same ranges each time. Guessed ones are up to 0.3 s late."""
    ranges, jitter = random.Random(0), random.Random(1)
    lines = ["path,start,end,label" + ",probability" * guessed]
    for number in range(RANGES):
        video, start, end = layout(number, ranges)
        late = jitter.uniform(0, 0.3) * guessed
        lines.append(f"{video},{start + late:.3f},{end + late:.3f},walk" + ",0.9" * guessed)
    path.write_text("\n".join(lines), encoding="utf-8")


def cells(folder: Path, *arguments: str) -> list[str]:
    before = os.times()
    done = run("runner", *arguments, cwd=folder)
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return [f"{done.seconds:.1f}", f"{cpu:.1f}", f"{done.gigabytes:.2f}"]


def row(name: str, folder: Path) -> list[str]:
    write(folder / "events.csv", LAYOUTS[name], guessed=True)
    write(folder / "truth.csv", LAYOUTS[name], guessed=False)
    scored = cells(folder, "score", "events.csv", "truth.csv")
    return [name, *scored, cells(folder, "summarize", "events.csv", "truth.csv", "--csv")[0]]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        names = list(LAYOUTS)[: 2 if QUICK else None]
        header = [f"{RANGES:,} ranges a file", "`score`, s", "CPU s", "GB", "`summarize`, s"]
        print_table(header, (row(name, Path(scratch)) for name in names))
