"""Chooses the ridge head's settings for a built-in model, by gradient descent on episodes of the tuning sets.

python tuning/heads.py DATA MODEL [--leave-out]

It prints the settings as JSON, and their accuracy on other episodes of the same sets. With --leave-out, it
also scores each set with settings that were tuned without it.
"""

import json
import sys
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from clip_sets import Clips, by_direction, load
from torch import Tensor
from torch.nn import functional as F

import fewshot
from fewshot.heads.views import View, match

# Each set's share of the loss. Scenes and objects vary most in ucf30 and jhmdb, as in most users' clips.
SHARES = {
    "weizmann": 1,
    "weizmann by direction": 0.5,
    "egogestar": 2,
    "grid-words": 0.7,
    "ucf30": 3,
    "jhmdb": 3,
    "overhead": 0.3,
}
VIEWS = {  # how sharp each starts, and the descriptors that it may use where the model has them
    "movement": (4, ["flow", "direction"]),  # either way round: `direction` is unsigned here
    "path": (1, ["direction", "parts", "pool", "change"]),
    "look": (0.5, ["scene", "parts", "pool", "tokens"]),
}
DOUBTED = ["direction", "change"]
# Roughly 1 - cosine between two clips of one class.
NEAR = {
    "scene": 0.3,
    "parts": 0.3,
    "flow": 0.02,
    "direction": 0.2,
    "pool": 0.3,
    "tokens": 0.03,
    "change": 0.3,
}


class Shape(NamedTuple):
    """A kind of episode in the loss."""

    way: int
    shot: int
    queries: int  # of each class
    batch: int  # episodes of each set in one step
    emphasis: float  # its share of the loss, which is far smaller with more shots


SHAPES = [
    Shape(5, 1, queries=2, batch=64, emphasis=1.5),
    Shape(5, 2, queries=2, batch=12, emphasis=0.5),
    Shape(5, 5, queries=3, batch=12, emphasis=3),
    Shape(10, 5, queries=3, batch=3, emphasis=1.5),
    Shape(5, 16, queries=6, batch=2, emphasis=1.5),
    Shape(10, 16, queries=6, batch=1, emphasis=1.5),
]
STEPS, RATE = 300, 0.17
PULL = 1e-4  # towards the starting values, so that no descriptor is dropped for want of a set that needs it


class Episodes:
    """One set's episodes of each shape that it can fill, and its clips' dot products."""

    def __init__(self, name: str, clips: Clips) -> None:
        self.name, self.clips, self.names = name, clips, sorted(clips.features)
        self.products = torch.stack([clips.features[n] @ clips.features[n].T for n in self.names])
        lengths = self.products.diagonal(dim1=1, dim2=2).sqrt()
        self.cosines = self.products / lengths[:, None] / lengths[..., None]
        self.sizes = np.unique(clips.labels, return_counts=True)[1]
        self.drawn = {
            shape: self.sampler(shape, seed=1).draw(3000 if shape.way == 5 else 600)
            for shape in SHAPES
            if shape.way <= len(self.sizes) and shape.shot < self.sizes.min()
        }

    def sampler(self, shape: Shape, seed: int) -> fewshot.EpisodeSampler:
        # overhead's windows overlap, and among many shots most queries would find a cut of their recording.
        disjoint = self.name == "overhead" or (shape.shot > 5 and self.name in ("ucf30", "jhmdb"))
        return fewshot.EpisodeSampler(
            self.clips.labels,
            way=shape.way,
            shot=shape.shot,
            queries=min(shape.queries, int(self.sizes.min()) - shape.shot),
            seed=seed,
            groups=self.clips.sources if disjoint else None,
        )

    def batch(self, shape: Shape) -> tuple[Tensor, Tensor, Tensor]:
        """Of random episodes: products within the support, and from queries to it with their cosines."""
        drawn = self.drawn[shape]
        chosen = torch.randint(len(drawn.support), (shape.batch,)).numpy()
        support = torch.from_numpy(drawn.support[chosen]).flatten(1)
        repeated = np.arange(shape.queries) % drawn.query.shape[2]  # small sets have too few queries
        query = torch.from_numpy(drawn.query[chosen][..., repeated]).flatten(1)
        within, across = ((slice(None), rows[:, :, None], support[:, None]) for rows in (support, query))
        return self.products[within], self.products[across], self.cosines[across]

    def accuracies(self, head: fewshot.Ridge) -> list[str]:
        """On other episodes than those of the loss, for each of `SHAPES`."""
        evaluator, cells = fewshot.Evaluator(head, self.clips.features), dict.fromkeys(SHAPES, "")
        for shape in self.drawn:
            cells[shape] = f"{evaluator.run(self.sampler(shape, seed=0), 100 * shape.batch).accuracy:.1f}"
        return list(cells.values())


def make_head(names: list[str], number: Callable[[str, float], float]) -> fewshot.Ridge:
    """`number(name, start)` gives each positive setting."""
    views = []
    for view, (sharpness, used) in VIEWS.items():
        weights = {name: number(f"{view} {name}", sharpness / NEAR[name]) for name in used if name in names}
        # Tuned as the match of a near pair, or a view that starts too sharp would never win, and never learn.
        bias = number(f"{view} match", 10) - 10 + sum(weight * NEAR[name] for name, weight in weights.items())
        views.append(View(weights, bias, unsigned=["direction"] if view == "movement" else []))
    return fewshot.Ridge(
        number("penalty", 0.1),
        number("scale", 5),
        doubted=[name for name in DOUBTED if name in names],
        weights={name: number(name, 1) for name in names},
        views=views,
        view_scale=number("view_scale", 1),
        growth=number("growth", 1),
    )


def tune(sets: dict[str, Episodes], without: Collection[str] = ()) -> fewshot.Ridge:
    """The settings, to two significant digits, that minimise the cross-entropy of the sets' queries."""
    torch.manual_seed(0)
    names = sets["ucf30"].names
    logs: dict[str, Tensor] = {}  # of each setting over its starting value

    def number(name: str, start: float) -> Tensor:
        return start * logs.setdefault(name, torch.zeros((), requires_grad=True)).exp()

    make_head(names, number)
    optimizer = torch.optim.Adam(logs.values(), RATE, betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.01, STEPS)
    for _ in range(STEPS):
        head, loss = make_head(names, number), PULL * torch.stack([*logs.values()]).square().sum()
        for shape in SHAPES:
            used = [name for name, one in sets.items() if shape in one.drawn and name not in without]
            batches = zip(*(sets[name].batch(shape) for name in used), strict=True)
            within, across, cosines = (dict(zip(names, torch.cat(x, dim=1), strict=True)) for x in batches)
            logits = head.compare_products(within, across, match(head.views, cosines), shape.way)
            truth = torch.arange(shape.way).repeat_interleave(shape.queries)
            losses = F.cross_entropy(logits.mT, truth.expand(len(logits), -1), reduction="none")
            shares = torch.tensor([SHARES[name] for name in used])
            loss = loss + shape.emphasis * losses.view(len(used), -1).mean(dim=1) @ (shares / shares.sum())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    settings = make_head(names, lambda name, start: number(name, start).item()).settings
    return fewshot.Ridge(**json.loads(json.dumps(settings), parse_float=lambda x: float(f"{float(x):.2g}")))


def tuning_sets(data: Path, model: str) -> dict[str, Episodes]:
    clips = {name: load(data, name.split()[0], model) for name in SHARES}
    clips["weizmann by direction"] = by_direction(clips["weizmann"])
    return {name: Episodes(name, one) for name, one in clips.items()}


if __name__ == "__main__":
    sets = tuning_sets(Path(sys.argv[1]), sys.argv[2])
    head = tune(sets)
    print(json.dumps(head.settings), flush=True)
    without = cache(lambda data: tune(sets, without=[name for name in sets if name.split()[0] == data]))
    print("| set |", *(f"{shape.way}-way {shape.shot}-shot |" for shape in SHAPES))
    for name, episodes in sets.items():
        print(f"| {name} | {' | '.join(episodes.accuracies(head))} |", flush=True)
        if "--leave-out" in sys.argv:
            print(f"| tuned without it | {' | '.join(episodes.accuracies(without(name.split()[0])))} |")
