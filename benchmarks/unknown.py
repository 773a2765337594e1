"""How well `unknown` catches a class that isn't taught, and whether it spares the classes that are.

python benchmarks/unknown.py DATA [MODEL...]

It uses the ready-made descriptors in DATA/features. FEWMOTION_RELEASE names the Python of the first release,
whose `default` then runs on the same support sets. Each set teaches four classes, and a fifth is left out.
"""

import os
import subprocess
import sys
from pathlib import Path

from measuring import data_folder, print_table

sys.path.append(str(Path(__file__).parents[1] / "tuning"))

import numpy as np
import torch
from clip_sets import STORED_WEIGHTS, Clips, load, open_set_episodes
from sklearn.metrics import roc_auc_score
from torch import Tensor

import fewshot
from fewshot.features import take

RELEASE, WAY, EPISODES = "release", 4, 1000
SHAPES = {"one clip": (1, 1), "two cuts of one recording": (1, 2), "five recordings": (5, 1)}


def head_and_clips(model: str, name: str, test: bool) -> tuple[fewshot.Head, Clips]:
    if model != RELEASE:
        from runner.models.catalog import open_model

        return open_model(model).head, load(data_folder(), name, model, test=test)
    clips = load(data_folder(), name, "fast", test=test)
    features = {key: clips.features[key] * weight**0.5 for key, weight in STORED_WEIGHTS.items()}
    return fewshot.Ridge(doubted=["direction"]), Clips(features, clips.labels, clips.sources)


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


def five_shots(model: str, name: str, test: bool) -> list[str]:
    head, clips = head_and_clips(model, name, test)
    sampler = fewshot.EpisodeSampler(clips.labels, way=WAY + 1, queries=3)
    drawn = [sampler[index] for index in range(EPISODES)]
    support = torch.tensor(np.stack([one.support[:WAY].flatten() for one in drawn]))
    query = torch.tensor(np.stack([one.query.flatten() for one in drawn]))
    found = novelty(head, clips, support, query, named=True)
    pooled = roc_auc_score(np.tile(np.arange(15) >= 12, EPISODES), found.flatten())
    within = (found[:, 12:, None] > found[:, None, :12]).mean()
    return [f"{pooled:.3f}", f"{within:.3f}", rates(found, each=3)]


def by_shape(model: str, name: str) -> list[str]:
    head, clips = head_and_clips(model, name, test=False)
    drawn = (
        open_set_episodes(clips, EPISODES // 2, way=WAY, recordings=r, cuts=c) for r, c in SHAPES.values()
    )
    return [rates(novelty(head, clips, *one, named=False)) for one in drawn]


def report(model: str) -> None:
    sets = {"ucf30": True, "jhmdb": True, "egogestar": False, "weizmann": False}
    print_table(
        [
            f"{model}, 5 shots",
            "AUROC, all sets pooled",
            "AUROC within a set",
            "known / left-out called unknown",
        ],
        (
            [f"{name}, {'test classes' if test else 'tuning'}", *five_shots(model, name, test)]
            for name, test in sets.items()
        ),
    )
    print_table(
        [f"{model}, sources not given: known / left-out called unknown", *SHAPES],
        ([f"{name}, tuning classes", *by_shape(model, name)] for name in ("ucf30", "jhmdb")),
    )


if __name__ == "__main__":
    for model in sys.argv[2:] or ["default"]:
        report(model)
    if not sys.argv[2:] and (python := os.environ.get("FEWMOTION_RELEASE")):
        subprocess.run([python, __file__, data_folder(), RELEASE], check=True)
