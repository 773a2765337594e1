"""Tries other values for the constants of `fewshot.support.unlabelled`, one at a time, on the tuning classes.

python tuning/unlabelled.py DATA

Each cell is the gain in 1-shot accuracy from a pool of other sources: of the same classes, and in brackets of
other classes only, which is the worst case.
"""

import argparse
import sys
from unittest.mock import patch

import numpy as np
from clip_sets import Clips, load, parse, split_off_pool

import fewshot
from fewshot.support import unlabelled
from runner.models.catalog import open_model

SETS = ("weizmann", "egogestar", "ucf30", "jhmdb")
OTHERS = {
    "NEIGHBOURS": (0.4, 1.2),
    "HUB_DISCOUNT": (0, 0.5),
    "ONWARD": (0.5, 0.9),
    "STRENGTH": (7, 18),
    "COSINE_WEIGHT": (0, 2),
}
SPLITS, EPISODES = (1, 2) if "--quick" in sys.argv else (4, 500)


def gain(head: fewshot.Head, scored: Clips, pool: Clips) -> float:
    before, after = (
        fewshot.evaluate(one, scored.features, scored.labels, 5, 1, EPISODES, groups=scored.sources).accuracy
        for one in (head, fewshot.WithUnlabelled(head, pool.features))
    )
    return after - before


def cell(head: fewshot.Head, clips: Clips) -> str:
    alike, foreign = [], []
    for seed in range(SPLITS):
        scored, pool = split_off_pool(clips, seed)
        five = np.random.default_rng(seed).choice(np.unique(scored.labels), 5, replace=False)
        alike.append(gain(head, scored, pool))
        foreign.append(gain(head, scored.of_classes(five), pool.of_classes(np.setdiff1d(pool.labels, five))))
    return f"{np.mean(alike):+.1f} ({np.mean(foreign):+.1f})"


if __name__ == "__main__":
    data = parse(argparse.ArgumentParser(description=__doc__)).data
    head, sets = (
        open_model("default").head,
        [load(data, name, "default") for name in SETS[: None if data else 1]],
    )
    print("constants", *SETS, sep=" | ")
    print("as they are", *(cell(head, clips) for clips in sets), sep=" | ")
    plain = fewshot.Ridge(doubted=head.doubted, weights=head.weights)
    for value in (5, 10, 20):
        with patch.object(unlabelled, "COSINE_ALONE", value):
            print(f"no views, COSINE_ALONE = {value}", *(cell(plain, clips) for clips in sets), sep=" | ")
    for name, values in OTHERS.items():
        for value in values:
            with patch.object(unlabelled, name, value):
                print(f"{name} = {value}", *(cell(head, clips) for clips in sets), sep=" | ", flush=True)
