"""What the classes' names add to the built-in models' accuracy, and what wrong names cost.

    python benchmarks/names.py DATA

It reads the ready-made descriptors in DATA/features, and SigLIP 2's from `tuning/features.py DATA --words`.
"""

import argparse
import sys
from pathlib import Path

from measuring import print_table

sys.path.append(str(Path(__file__).parents[1] / "tuning"))

import numpy as np
import torch
from clip_sets import load_with_words, name_vectors, parse
from torch import Tensor

import fewshot
from fewshot.names import split_words
from recognition import COLUMNS, SETS, accuracy, calibration_error
from runner.models.ridge_options import RIDGE_OPTIONS

SHUFFLES = 5  # wrong names are drawn so many times, each for its share of the episodes


def column(data: Path | None, name: str, episodes: int) -> dict[str, list[Tensor]]:
    """Each row's logits (episodes, 5, 5) at 1 and 5 shots, where query n is of class n."""
    sets = {model: load_with_words(data, name, model, test=SETS[name]) for model in ("default", "best")}
    labels = sets["default"].labels
    classes, rng = sorted(set(labels.tolist())), np.random.default_rng(0)
    names, codes = (
        name_vectors(data, one) for one in (classes, [f"g{n + 1:02}" for n in range(len(classes))])
    )
    drawn = [fewshot.EpisodeSampler(labels, shot=shot).draw(episodes) for shot in (1, 5)]

    def logits(model: str, vectors: dict[str, Tensor] | None, share: slice = slice(None)) -> list[Tensor]:
        features = sets[model].features if vectors else split_words(sets[model].features)[0]
        evaluator = fewshot.Evaluator(fewshot.Ridge(**RIDGE_OPTIONS[model]), features, names=vectors)
        parts = ([part[share] for part in (one.classes, one.support, one.query, one.order)] for one in drawn)
        return [evaluator.logits(fewshot.Episode(*own, classes)) for own in parts]

    def shuffled(vectors: dict[str, Tensor]) -> list[Tensor]:
        draws = (
            dict(zip(rng.permutation(classes).tolist(), vectors.values(), strict=True))
            for _ in range(SHUFFLES)
        )
        shares = [logits("default", own, slice(n, None, SHUFFLES)) for n, own in enumerate(draws)]
        return [torch.cat(shot) for shot in zip(*shares, strict=True)]

    alone = fewshot.name_probabilities(sets["default"].features, names).log()
    return {
        "names alone, with no example": [alone[drawn[0].query, drawn[0].classes[:, None]]],
        "`default`": logits("default", None),
        "`default --names`": logits("default", names),
        "`default`, with the names shuffled": shuffled(names),
        "`default`, with the names `g01`, `g02`, ...": shuffled(codes),
        "`best`": logits("best", None),
        "`best --names`": logits("best", names),
    }


if __name__ == "__main__":
    given = parse(argparse.ArgumentParser(description=__doc__))
    columns = [column(given.data, name, 10 if given.quick else 10_000) for name in SETS]
    for title, measure, digits in (
        ("5-way accuracy", accuracy, 1),
        ("calibration error", calibration_error, 3),
    ):
        print_table(
            [f"{title}, 1 / 5 shots", *COLUMNS],
            (
                [row, *(" / ".join(f"{measure(found):.{digits}f}" for found in one[row]) for one in columns)]
                for row in columns[0]
            ),
        )
