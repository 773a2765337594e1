"""10,000 test episodes through `fewshot.Evaluator`, against the last release and a textbook head.

On one thread, in float32, with 381 clips of 8 classes, as in ucf30's test split. The features are synthetic,
of ResNet-50's size, or of `default`'s for ridge. Every rival encodes its clips beforehand, and draws its
episodes on the clock. The baselines score episodes one by one, so they are timed on fewer, and scaled.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

CLIPS, CLASSES, EPISODES = 381, 8, 10_000
DESCRIPTORS = {"scene": 768, "parts": 4608, "flow": 672, "direction": 672}  # the last release's default
BASELINE_EPISODES = {"hme": 150, "trx": 150, "otam": 500, "bimhm": 1000, "prototypes": 2000, "ridge": 2000}


def prepare(name: str) -> tuple:
    """The head, the features and the labels. This runs in the last release too."""
    import torch

    import fewshot

    torch.set_num_threads(1)
    torch.manual_seed(0)
    heads = {
        "hme": lambda: fewshot.TRX(2048),
        "trx": lambda: fewshot.TRX(2048, "joint"),
        "otam": fewshot.OTAM,
        "bimhm": fewshot.BiMHM,
        "prototypes": fewshot.Prototypes,
        "ridge": lambda: fewshot.Ridge(doubted=["direction"]),
    }
    named = {descriptor: torch.rand(CLIPS, size) for descriptor, size in DESCRIPTORS.items()}
    features = named if name == "ridge" else torch.rand(CLIPS, 8, 2048)
    return heads[name]().eval(), features, torch.arange(CLIPS) % CLASSES


def scaled(run: Callable[[int], object], episodes: int) -> float:
    """The CPU seconds that EPISODES would take."""
    run(2)
    start = time.process_time()
    run(episodes)
    return (time.process_time() - start) * EPISODES / episodes


def evaluator_runs(name: str) -> dict[int, Callable[[int], object]]:
    """For 1 and 5 shots, the function that scores so many episodes."""
    import fewshot

    head, features, labels = prepare(name)
    evaluator = fewshot.Evaluator(head, features)
    return {k: lambda n, k=k: evaluator.run(fewshot.EpisodeSampler(labels, shot=k), n) for k in (1, 5)}


def textbook_runs(name: str) -> dict[int, Callable[[int], object]]:
    """The papers' head, with the keys and values of every clip's tuples cached."""
    import torch

    import fewshot
    from fewshot_oracle import textbook_attention, textbook_tuples

    head, features, labels = prepare(name)
    cached = textbook_tuples(head.requires_grad_(False), features[:80])

    def run(episodes: int, shot: int) -> None:
        sampler = fewshot.EpisodeSampler(labels[:80], shot=shot)
        for episode in map(sampler.__getitem__, range(episodes)):
            support, query = (
                [(keys[clips], values[clips]) for keys, values in cached]
                for clips in (episode.support.ravel(), episode.query.ravel())
            )
            textbook_attention(head, support, torch.arange(5).repeat_interleave(shot), query)

    return {k: lambda n, k=k: run(n, k) for k in (1, 5)}


def operator_calls(run: Callable[[int], object]) -> float:
    """An episode, over 1,000 episodes. Views count too, though they launch nothing on a GPU."""
    from torch.profiler import ProfilerActivity, profile

    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        run(1000)
    return sum(event.cpu_parent is None for event in profiler.events()) / 1000


def rows(release: dict[str, list[float]]) -> Iterator[list[object]]:
    for name in release:
        textbook = textbook_runs(name) if name in ("hme", "trx") else {}
        for (shot, run), before in zip(evaluator_runs(name).items(), release[name], strict=True):
            ours = scaled(run, EPISODES)
            plain = scaled(textbook[shot], 20) if textbook else None
            yield [
                f"{name}, {shot}-shot",
                f"{ours:.2f}",
                f"{before:.1f} ({before / ours:.1f}x)",
                f"{plain:.0f} ({plain / ours:.0f}x)" if plain else "",
                f"{operator_calls(run):.1f}" if shot == 5 else "",
            ]


if __name__ == "__main__":
    from runner.allocator import tune_allocator

    tune_allocator()  # as `runner` does, in both releases
    if sys.argv[1:] == ["--as-baseline"]:
        times = {
            name: [scaled(run, n) for run in evaluator_runs(name).values()]
            for name, n in BASELINE_EPISODES.items()
        }
        print(json.dumps(times))
    else:
        from measuring import print_table

        baseline = subprocess.check_output([os.environ["FEWMOTION_RELEASE"], __file__, "--as-baseline"])
        header = ["5-way", "seconds", "last release", "textbook, keys and values cached", "calls an episode"]
        print_table(header, rows(json.loads(baseline)))
