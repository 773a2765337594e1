"""Fits the five numbers of the built-in models' ridge head, and judges them on datasets left out of the fit.

    python tuning/heads.py DATA

It fits on `default`'s features, and prints the numbers for runner/models/ridge_options.py. Then it leaves
each dataset out in turn, fits on the others, and compares with `Ridge()` there. No test class is read.
"""

import argparse
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from clip_sets import Clips, by_direction, load, parse
from torch import Tensor
from torch.nn import functional as F

import fewshot
from fewshot.heads.views import match
from runner.models.ridge_options import Numbers, ridge_options

# Each set's share of the loss. Scenes and objects vary most in ucf30 and jhmdb, as in most users' clips.
SHARES = {
    "weizmann": 1,
    "weizmann by direction": 0.5,
    "egogestar": 1.5,
    "grid-words": 0.5,
    "ucf30": 3,
    "jhmdb": 3,
    "overhead": 0.3,
}
START = Numbers(scale=3, growth=4, flow=4, view_scale=2, sharpness=8)
PULL = 3e-3  # towards the starting values, for a number that the sets at hand say nothing about
WAY, QUERIES, MODELS = 5, 3, ("fast", "default", "best")


class Shape(NamedTuple):
    """A kind of episode in the loss."""

    episodes: int  # of each set
    emphasis: float  # its share of the loss, which is far smaller with more shots


SHAPES = {1: Shape(200, 1), 5: Shape(40, 2), 16: Shape(3, 1)}  # by shots


class Episodes:
    """One set's episodes of each shape that it can fill, as the dot products that the head reads."""

    def __init__(self, name: str, clips: Clips) -> None:
        self.name, self.dataset = name, name.split()[0]
        names = sorted(clips.features)
        products = torch.stack([clips.features[n] @ clips.features[n].T for n in names])
        lengths = products.diagonal(dim1=1, dim2=2).sqrt()
        cosines = products / lengths[:, None] / lengths[..., None]
        self.tables = {}
        for shot, sampler in samplers(name, clips, SHAPES, seed=1).items():
            drawn = sampler.draw(SHAPES[shot].episodes)
            support, query = (torch.from_numpy(rows).flatten(1) for rows in (drawn.support, drawn.query))
            within, across = ((slice(None), rows[:, :, None], support[:, None]) for rows in (support, query))
            tables = (products[within], products[across], cosines[across])
            self.tables[shot] = [dict(zip(names, table, strict=True)) for table in tables]

    def loss(self, head: fewshot.Ridge) -> Tensor:
        """The cross-entropy's logarithm, so that halving it is worth the same on every set."""
        total = torch.zeros(())
        for shot, (within, across, cosines) in self.tables.items():
            logits = head.compare_products(within, across, match(head.views, cosines), WAY)
            truth = torch.arange(WAY).repeat_interleave(logits.shape[1] // WAY).expand(len(logits), -1)
            total = total + SHAPES[shot].emphasis * F.cross_entropy(logits.mT, truth)
        return total.clamp(min=1e-6).log()


def samplers(name: str, clips: Clips, shots: Iterable[int], seed: int) -> dict[int, fewshot.EpisodeSampler]:
    """A sampler for each of the `shots` that the set's classes are large enough for."""
    smallest = int(np.unique(clips.labels, return_counts=True)[1].min())

    def sampler(shot: int) -> fewshot.EpisodeSampler:
        # overhead's windows overlap, and among many shots most queries would find a cut of their recording.
        disjoint = name == "overhead" or (shot > 5 and name in ("ucf30", "jhmdb"))
        queries, groups = min(QUERIES, smallest - shot), clips.sources if disjoint else None
        return fewshot.EpisodeSampler(clips.labels, shot=shot, queries=queries, seed=seed, groups=groups)

    return {shot: sampler(shot) for shot in shots if shot < smallest}


def against_plain(head: fewshot.Ridge, name: str, clips: Clips, episodes: int) -> str:
    """The table's cell for one set."""
    evaluators, cells = [fewshot.Evaluator(one, clips.features) for one in (head, fewshot.Ridge())], []
    for sampler in samplers(name, clips, (1, 5), seed=0).values():
        ours, plain = (evaluator.run(sampler, episodes) for evaluator in evaluators)
        gains = ours.episode_accuracy - plain.episode_accuracy
        cells.append(f"{ours.accuracy:.1f} ({gains.mean():+.1f} ± {1.96 * gains.std() / episodes**0.5:.1f})")
    return " / ".join(cells)


def fit(sets: list[Episodes], steps: int) -> Numbers:
    """The numbers, to two significant digits, that minimise the sets' losses."""
    logs = torch.zeros(len(START), requires_grad=True)  # of each number over its starting value
    optimizer = torch.optim.LBFGS([logs], max_iter=steps, line_search_fn="strong_wolfe")
    shares = F.normalize(torch.tensor([float(SHARES[one.name]) for one in sets]), p=1, dim=0)

    def loss() -> Tensor:
        optimizer.zero_grad()
        head = fewshot.Ridge(**ridge_options("default", Numbers(*torch.tensor(START) * logs.exp())))
        total = torch.stack([one.loss(head) for one in sets]) @ shares + PULL * logs.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    return Numbers(*(float(f"{value:.2g}") for value in (torch.tensor(START) * logs.exp()).tolist()))


def main() -> None:
    given = parse(argparse.ArgumentParser(description=__doc__))
    steps, episodes = (1, 10) if given.quick else (10, 2000)

    def clips_of(name: str, model: str) -> Clips:
        clips = load(given.data, name.split()[0], model)
        return by_direction(clips) if name == "weizmann by direction" else clips

    sets = [
        Episodes(name, clips_of(name, "default")) for name in (["ucf30", "jhmdb"] if given.quick else SHARES)
    ]
    print(fit(sets, steps), flush=True)
    print("\nAccuracy at 1 / 5 shots, and in brackets the gain over `Ridge()`, with its 95% interval\n")
    print("| left out of the fit |", *(f"`{model}` |" for model in MODELS), "\n|---|--:|--:|--:|")
    for dataset in dict.fromkeys(one.dataset for one in sets):
        numbers = fit([one for one in sets if one.dataset != dataset], steps)
        for name in (one.name for one in sets if one.dataset == dataset):
            cells = (
                against_plain(
                    fewshot.Ridge(**ridge_options(model, numbers)), name, clips_of(name, model), episodes
                )
                for model in MODELS
            )
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
