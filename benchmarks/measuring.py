"""What the benchmarks share: clocks, peak memory, a command's run, and Markdown tables."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from runner.allocator import tune_allocator

tune_allocator()  # as `runner` does; baselines gain from it too
sys.path += map(
    str, Path(__file__).parents[1].glob("packages/*/tests")
)  # the tests' oracles are the baselines

QUICK = "--quick" in sys.argv  # tiny inputs and networks, to check that a script still runs


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float  # the peak of the process and its children together
    output: str


@cache
def data_folder() -> Path:
    """The folder that the command line names or, with `--quick`, a generated stand-in for it."""
    if QUICK:
        from stand_in_data import stand_in_data

        return stand_in_data()
    if len(sys.argv) < 2:
        raise SystemExit("give the data folder that docs/benchmarks.md describes, or --quick")
    return Path(sys.argv[1]).absolute()


def fastest(*rivals: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each one's least seconds. They take turns, so that all meet the same disturbances."""
    return [
        min(times) for times in zip(*([seconds(one) for one in rivals] for _ in range(rounds)), strict=True)
    ]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run(*command: object, cwd: Path | None = None, status: int = 0) -> Run:
    """Runs a command of this environment. Memory is sampled, and what processes share counts once."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    start, peak = time.perf_counter(), 0
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = psutil.Popen(list(map(str, command)), cwd=cwd, env=os.environ | {"PATH": path}, **pipes)
    while True:
        try:
            output, errors = process.communicate(timeout=0.5)
            break
        except subprocess.TimeoutExpired:
            peak = max(peak, _memory(process))
    if process.returncode != status:
        raise SystemExit(f"{command} failed:\n{output}{errors}")
    return Run(time.perf_counter() - start, peak / 1e9, output)


def matmul_peak(dtype: object) -> float:
    """The operations a second that one large product reaches."""
    import torch

    square = torch.randn(2048, 2048).to(dtype)
    return 2 * 2048**3 / fastest(lambda: square @ square, rounds=8)[0]


def operations(work: Callable[[], object]) -> int:
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def _memory(process: psutil.Process) -> int:
    try:
        infos = [one.memory_full_info() for one in (process, *process.children(recursive=True))]
    except psutil.Error:  # one has just ended
        return 0
    return sum(getattr(info, "pss", info.rss) for info in infos)
