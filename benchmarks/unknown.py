"""How well `unknown` catches a class that isn't taught, and whether it spares the classes that are.

python benchmarks/unknown.py DATA [--model default]

It uses the ready-made descriptors in DATA/features. Each set teaches four classes, and a fifth is left out.
"""

import argparse
import sys
from pathlib import Path

from measuring import print_table

sys.path.append(str(Path(__file__).parents[1] / "tuning"))

import numpy as np
import torch
from clip_sets import Clips, load, open_set_episodes, parse
from sklearn.metrics import roc_auc_score
from torch import Tensor

import fewshot
from fewshot.features import take
from runner.models.catalog import open_model

WAY, EPISODES = 4, 4 if "--quick" in sys.argv else 500
SHAPES = {"one clip": (1, 1), "two cuts of one recording": (1, 2), "five recordings": (5, 1)}


def novelty(head: fewshot.Head, clips: Clips, support: Tensor, query: Tensor, named: bool) -> np.ndarray:
    """(episodes, queries). `named` says whether the support's sources are given."""
    labels, rows = torch.arange(WAY).repeat_interleave(support.shape[1] // WAY), []
    for known, asked in zip(support, query, strict=True):
        examples = fewshot.SupportSet(
            head, take(clips.features, known), labels, clips.sources[known] if named else None
        )
        rows.append(examples.classify(take(clips.features, asked)).novelty)
    return torch.stack(rows).numpy()


def rates(found: np.ndarray, each: int = 1) -> str:
    """The last `each` queries are of the class that is left out."""
    return f"{(found[:, :-each] > 1).mean():.1%} / {(found[:, -each:] > 1).mean():.0%}"


def five_shots(head: fewshot.Head, clips: Clips) -> list[str]:
    sampler = fewshot.EpisodeSampler(clips.labels, way=WAY + 1, queries=3)
    drawn = [sampler[index] for index in range(EPISODES)]
    support = torch.tensor(np.stack([one.support[:WAY].flatten() for one in drawn]))
    query = torch.tensor(np.stack([one.query.flatten() for one in drawn]))
    found = novelty(head, clips, support, query, named=True)
    pooled = roc_auc_score(np.tile(np.arange(15) >= 12, EPISODES), found.flatten())
    within = (found[:, 12:, None] > found[:, None, :12]).mean()
    return [f"{pooled:.3f}", f"{within:.3f}", rates(found, each=3)]


def by_shape(head: fewshot.Head, clips: Clips) -> list[str]:
    drawn = (open_set_episodes(clips, EPISODES, way=WAY, recordings=r, cuts=c) for r, c in SHAPES.values())
    return [rates(novelty(head, clips, *one, named=False)) for one in drawn]


def report(data: Path | None, model: str) -> None:
    head = open_model(model).head
    sets = {"ucf30": True, "jhmdb": True, "egogestar": False, "weizmann": False}
    print_table(
        [
            f"{model}, 5 shots",
            "AUROC, all sets pooled",
            "AUROC within a set",
            "known / left-out called unknown",
        ],
        (
            [
                f"{name}, {'test classes' if test else 'tuning'}",
                *five_shots(head, load(data, name, model, test=test)),
            ]
            for name, test in sets.items()
        ),
    )
    print_table(
        [f"{model}, sources not given: known / left-out called unknown", *SHAPES],
        (
            [f"{name}, tuning classes", *by_shape(head, load(data, name, model))]
            for name in ("ucf30", "jhmdb")
        ),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=["fast", "default", "best"], default="default")
    given = parse(parser)
    report(given.data, given.model)
