"""The built-in models' accuracy and calibration, and what unlabelled clips add.

python benchmarks/recognition.py DATA

It scores the ready-made descriptors in DATA/features with the models' own heads, and embeds nothing. `fast`
has none of its own, so its head is scored on those of DINOv2-B.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from measuring import print_table

sys.path.append(str(Path(__file__).parents[1] / "tuning"))

import numpy as np
import torch
from clip_sets import Clips, load, parse, split_off_pool
from torch import Tensor

import fewshot
from runner.models.catalog import open_model

SETS = {"ucf30": True, "jhmdb": True, "egogestar": False, "weizmann": False}  # whether it has test classes
COLUMNS = [f"{name}, {'test classes' if test else 'tuning'}" for name, test in SETS.items()]
MODELS = ("fast", "default", "best")
QUICK = "--quick" in sys.argv
EPISODES, SPLITS, SUGGESTIONS = (10, 1, 2) if QUICK else (10_000, 10, 10)


def sets_of(model: str) -> list[Clips]:
    data = parse(argparse.ArgumentParser(description=__doc__)).data
    return [load(data, name, model, test=test) for name, test in SETS.items()]


def logits(head: fewshot.Head, clips: Clips, shot: int, episodes: int, disjoint: bool = False) -> Tensor:
    """(episodes, 5, 5), where query n is of class n."""
    sampler = fewshot.EpisodeSampler(clips.labels, shot=shot, groups=clips.sources if disjoint else None)
    return fewshot.Evaluator(head, clips.features).logits(sampler.draw(episodes))


def accuracy(found: Tensor) -> float:
    return float(100 * (found.argmax(dim=2) == torch.arange(5)).float().mean())


def calibration_error(found: Tensor) -> float:
    """The expected gap between the top probability and the accuracy, over 15 equal bins."""
    confidence, chosen = found.softmax(dim=2).max(dim=2)
    gaps = (confidence - (chosen == torch.arange(5)).float()).flatten()
    return float((15 * confidence.flatten()).long().clamp(max=14).bincount(gaps).abs().sum() / len(gaps))


def supervised_tables() -> None:
    accuracies, errors = [], []

    def score(name: str, head: fewshot.Head, sets: list[Clips], disjoint: bool = False) -> None:
        found = [[logits(head, clips, shot, EPISODES, disjoint) for shot in (1, 5)] for clips in sets]
        blanks = [""] * (len(SETS) - len(sets))
        accuracies.append([name, *(f"{accuracy(a):.1f} / {accuracy(b):.1f}" for a, b in found), *blanks])
        if head.calibrated and not disjoint:
            errors.append(
                [name, *(f"{calibration_error(a):.3f} / {calibration_error(b):.3f}" for a, b in found)]
            )

    for model in MODELS:
        head, sets = open_model(model).head, sets_of(model)
        score(f"`{model}`", head, sets)
        if model != "fast":
            score("the same, source-disjoint", head, sets[:2], disjoint=True)
        score("a plain `Ridge()` on its descriptors", fewshot.Ridge(), sets)
        score("prototypes on all its descriptors", fewshot.Prototypes(), sets)
        alone = "scene" if model == "fast" else "pool"
        score(f"prototypes on `{alone}`", fewshot.Prototypes(), [clips.only([alone]) for clips in sets])
    print_table(["5-way accuracy, 1 / 5 shots", *COLUMNS], accuracies)
    print_table(["calibration error, 1 / 5 shots", *COLUMNS], errors)


def with_pool(head: fewshot.Head, clips: Clips) -> str:
    """The pool has two thirds of the sources. No query shares one with it, or with its class's support."""
    found = []
    for seed in range(SPLITS):
        scored, pool = split_off_pool(clips, seed)
        heads = (head, fewshot.WithUnlabelled(head, pool.features))
        found.append([accuracy(logits(one, scored, 1, EPISODES // SPLITS, disjoint=True)) for one in heads])
    before, after = np.mean(found, axis=0)
    return f"{before:.1f} to {after:.1f} ({after - before:+.1f})"


def after_labelling(head: fewshot.Head, clips: Clips, seed: int) -> Iterator[float]:
    """The accuracy on other sources from one example a class, then with random or suggested ones more."""
    rng, (scored, pool) = np.random.default_rng(seed), split_off_pool(clips, seed)
    first = np.array([rng.choice(np.flatnonzero(pool.labels == label)) for label in np.unique(pool.labels)])
    known, rest = pool.take(first), pool.take(np.setdiff1d(np.arange(len(pool.labels)), first))
    start = fewshot.SupportSet(head, known.features, known.labels, unlabelled=rest.features)
    picks = (rng.permutation(len(rest.labels))[:SUGGESTIONS], np.array(start.suggest(SUGGESTIONS)))
    for support in (start, *(start.add(rest.take(p).features, rest.labels[p]) for p in picks)):
        chosen = support.logits(scored.features).argmax(dim=1).numpy()
        yield 100 * np.mean(np.array(support.classes)[chosen] == scored.labels)


def semi_supervised_tables() -> None:
    print_table(
        ["semi-supervised, 1 shot", *COLUMNS],
        (
            [f"`{model}`", *(with_pool(open_model(model).head, clips) for clips in sets_of(model))]
            for model in MODELS
        ),
    )
    head, draws = open_model("default").head, range(3 * SPLITS)
    means = [
        np.mean([list(after_labelling(head, c, seed)) for seed in draws], axis=0) for c in sets_of("default")
    ]
    names = ["one example a class", f"and {SUGGESTIONS} at random", f"and {SUGGESTIONS} suggested"]
    rows = ([name, *(f"{mean[n]:.1f}" for mean in means)] for n, name in enumerate(names))
    print_table(["`default` with a pool, all classes at once", *COLUMNS], rows)


if __name__ == "__main__":
    supervised_tables()
    semi_supervised_tables()
