"""10,000 test episodes through `fewshot.Evaluator`, and for the TRX heads against a textbook head.

    python benchmarks/heads.py [--size ucf30|ucf101]

On one thread, in float32 and CPU seconds, with as many clips and classes as that dataset's test split has.
The features are synthetic. Every rival encodes its clips beforehand, and draws its episodes on the clock. The
textbook head has the keys and values of every clip's tuples cached, which takes 2.1 GB at UCF101's size. It
scores episodes one by one, so it is timed on fewer, and scaled.
"""

import argparse
import time
from collections.abc import Callable, Iterator

from measuring import print_table

# isort: split
import torch
from torch.profiler import ProfilerActivity, profile

import fewshot
from fewshot_oracle import textbook_attention, textbook_tuples

SIZES = {"ucf30": (381, 8), "ucf101": (2745, 21), "quick": (30, 5)}  # clips and classes
EPISODES = 10_000
DESCRIPTORS = {"scene": 768, "parts": 4608, "flow": 672, "direction": 672}
# A TRX head's work on an episode depends on its own width alone, so narrow features only spare the encoding.
HEADS: dict[str, Callable[[int], tuple[fewshot.Head, fewshot.Features]]] = {
    "hme": lambda clips: (fewshot.TRX(16), torch.rand(clips, 8, 16)),
    "trx": lambda clips: (fewshot.TRX(16, "joint"), torch.rand(clips, 8, 16)),
    "otam": lambda clips: (fewshot.OTAM(), torch.rand(clips, 8, 2048)),
    "bimhm": lambda clips: (fewshot.BiMHM(), torch.rand(clips, 8, 2048)),
    "prototypes": lambda clips: (fewshot.Prototypes(), torch.rand(clips, 8, 2048)),
    "ridge": lambda clips: (fewshot.Ridge(), {name: torch.rand(clips, d) for name, d in DESCRIPTORS.items()}),
}
Run = Callable[[int, int], object]  # scores so many episodes, at so many shots


def evaluator_run(head: fewshot.Head, features: fewshot.Features, labels: torch.Tensor) -> Run:
    evaluator = fewshot.Evaluator(head, features)
    return lambda episodes, shot: evaluator.run(fewshot.EpisodeSampler(labels, shot=shot), episodes)


def textbook_run(head: fewshot.Head, features: torch.Tensor, labels: torch.Tensor) -> Run:
    cached = textbook_tuples(head, features)

    def run(episodes: int, shot: int) -> None:
        sampler = fewshot.EpisodeSampler(labels, shot=shot)
        for episode in map(sampler.__getitem__, range(episodes)):
            support, query = (
                [(keys[clips], values[clips]) for keys, values in cached]
                for clips in (episode.support.ravel(), episode.shuffled_query)
            )
            textbook_attention(head, support, torch.arange(5).repeat_interleave(shot), query)

    return run


def scaled(run: Run, episodes: int, shot: int) -> float:
    """The CPU seconds that EPISODES would take."""
    run(2, shot)
    start = time.process_time()
    run(episodes, shot)
    return (time.process_time() - start) * EPISODES / episodes


def operator_calls(run: Run, episodes: int) -> float:
    """For each 5-shot episode. Views count too, though they launch nothing on a GPU."""
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        run(episodes, 5)
    return sum(event.cpu_parent is None for event in profiler.events()) / episodes


def rows(size: str, names: list[str], shots: list[int]) -> Iterator[list[str]]:
    clips, classes = SIZES[size]
    labels = torch.arange(clips) % classes
    for name in names:
        head, features = HEADS[name](clips)
        ours = evaluator_run(head.eval(), features, labels)
        textbook = textbook_run(head, features, labels) if isinstance(head, fewshot.TRX) else None
        episodes = 2 if size == "quick" else EPISODES
        times = [
            (scaled(ours, episodes, shot), textbook and scaled(textbook, min(episodes, 60), shot))
            for shot in shots
        ]
        yield [
            f"`{name}`",
            " / ".join(f"{own:.1f}" for own, _ in times),
            " / ".join(f"{plain:.0f} ({plain / own:.1f}x)" for own, plain in times if plain),
            "" if size == "ucf101" else f"{operator_calls(ours, min(episodes, 1000)):.1f}",
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not needed")
    parser.add_argument("--size", choices=["ucf30", "ucf101"], default="ucf101")
    parser.add_argument("--heads", nargs="+", choices=HEADS, help="by default `hme`, or at ucf30's size all")
    parser.add_argument("--shots", nargs="+", type=int, default=[1, 5])
    parser.add_argument("--quick", action="store_true", help="a short run on a few clips")
    given = parser.parse_args()
    size = "quick" if given.quick else given.size
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    print_table(
        [
            f"{SIZES[size][0]:,} clips",
            f"seconds, {' / '.join(map(str, given.shots))} shots",
            "the textbook head",
            "operator calls an episode",
        ],
        rows(size, given.heads or (["hme"] if size == "ucf101" else list(HEADS)), given.shots),
    )
