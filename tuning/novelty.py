"""Chooses the constants of `NoveltyRule`, by gradient descent on support sets of the tuning classes.

python tuning/novelty.py DATA

The loss rewards catching a class that isn't taught, and punishes calling more than a few known clips unknown.
Sources are never given. It prints the rule, and the percent of known / untaught clips that it calls unknown.
"""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path

import torch
from clip_sets import STORED_WEIGHTS, Clips, load, open_set_episodes, parse
from torch import Tensor

import fewshot
from fewshot.features import take
from fewshot.support.novelty import RULE, Novelty, NoveltyRule
from runner.models.catalog import open_model

SHARES = {"weizmann": 1, "egogestar": 1, "grid-words": 0.5, "ucf30": 2, "jhmdb": 3}
# (classes, recordings a class, cuts a recording): the share of known clips that may be called unknown.
LIMITS = {
    (4, 1, 1): 0.035,
    (2, 1, 1): 0.06,
    (4, 1, 2): 0.02,
    (2, 1, 2): 0.04,
    (4, 1, 4): 0.05,
    (4, 2, 1): 0.035,
    (4, 3, 2): 0.04,
    (2, 5, 1): 0.06,
    (4, 5, 1): 0.035,
}
USUAL = (4, 5, 1)  # here the catch rate and the AUROC count most
LEAST_CAUGHT = {"ucf30": 0.77, "jhmdb": 0.25, "weizmann": 0.57}  # there, the least share of untaught clips
LONE = (4, 5, 0)  # as USUAL, but the first class has one clip, five times. Only its queries count as known
LIMITS[LONE] = 0.1
EPISODES, STEPS = (2, 1) if "--quick" in sys.argv else (300, 70)


class Trials:
    """The tables that `Novelty` takes, for many support sets of one shape."""

    def __init__(self, head: fewshot.Ridge, clips: Clips, way: int, support: Tensor, query: Tensor) -> None:
        self.size = support.shape[1]
        self.labels = torch.arange(way).repeat_interleave(self.size // way)
        rows = torch.cat([support, query], dim=1)
        points = torch.stack(
            [
                head.space(take(clips.features, one[: self.size]), self.labels)(take(clips.features, one))
                for one in rows
            ]
        )
        self.distances = torch.cdist(points, points[:, : self.size]).square()
        self.matches, self.setting = torch.zeros_like(self.distances), self.distances[:, : self.size]
        if head.views:
            vectors = head.unit_vectors(clips.features)
            self.matches = head.matches(vectors, vectors)[rows[..., None], support[:, None]]
        if "scene" in clips.features:
            self.setting = torch.cdist(*[clips.features["scene"][support]] * 2).square()

    def novelty(self, rule: NoveltyRule, some: Tensor | slice = slice(None)) -> Tensor:
        """(episodes, classes + 1), the untaught class last."""
        (within, across), (matched, matching) = (
            table[some].tensor_split([self.size], dim=1) for table in (self.distances, self.matches)
        )
        fitted = Novelty.fit(within, matched, self.setting[some], self.labels, torch.arange(self.size), rule)
        return fitted(across, matching, self.labels, rule)


def all_trials(data: Path | None) -> dict[tuple[str, str, tuple[int, int, int]], Trials]:
    """Of `default`, of a head without views, and of plain features with no `scene` either."""
    heads = {
        "default": (open_model("default").head, None),
        "no views": (fewshot.Ridge(doubted=["direction"], weights=STORED_WEIGHTS), STORED_WEIGHTS),
        "plain": (fewshot.Ridge(), ["pool"]),
    }
    trials = {}
    for name in SHARES if data else ["ucf30"]:
        clips = load(data, name, "default")
        for way, recordings, cuts in LIMITS:
            drawn = open_set_episodes(clips, EPISODES, way=way, recordings=recordings, cuts=max(cuts, 1))
            if drawn and (way, recordings, cuts) == LONE:
                drawn[0][:, :recordings], drawn = drawn[0][:, :1].clone(), (drawn[0], drawn[1][:, [0, -1]])
            for kind, (head, names) in heads.items():
                if drawn and (kind == "default" or name in ("ucf30", "jhmdb")):
                    some = clips.only(names or clips.features)
                    trials[kind, name, (way, recordings, cuts)] = Trials(head, some, way, *drawn)
    return trials


def cost(novelty: Tensor, shape: tuple[int, int, int], least_caught: float) -> Tensor:
    unknown = torch.sigmoid((novelty - 1) / 0.03)
    excess = (unknown[:, :-1].mean() - LIMITS[shape]).clamp(min=0)
    if shape != USUAL:
        return 1000 * excess.square() - 0.5 * unknown[:, -1].mean()
    auroc = torch.sigmoid((novelty[:, -1:] - novelty[:, :-1].flatten()) / 0.04).mean()
    lack = (least_caught - unknown[:, -1].mean()).clamp(min=0)
    return 1000 * excess.square() + 30 * lack - unknown[:, -1].mean() - 30 * auroc


def tune(trials: dict) -> NoveltyRule:
    torch.manual_seed(0)
    logs = {name: torch.zeros((), requires_grad=True) for name in asdict(RULE)}
    optimizer = torch.optim.Adam(logs.values(), 0.04)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.02, STEPS)
    for _ in range(STEPS):
        optimizer.zero_grad()
        for (kind, name, shape), one in trials.items():
            rule = NoveltyRule(**{key: start * logs[key].exp() for key, start in asdict(RULE).items()})
            share = SHARES[name] * (0.3 if kind == "plain" else 1)
            least_caught = 0 if kind == "plain" else LEAST_CAUGHT.get(name, 0)
            novelty = one.novelty(rule, torch.randperm(EPISODES)[: 200 if shape == USUAL else 80])
            (share * cost(novelty, shape, least_caught)).backward()
        optimizer.step()
        schedule.step()
    return NoveltyRule(
        **{key: float(f"{start * logs[key].exp().item():.2g}") for key, start in asdict(RULE).items()}
    )


def report(trials: dict, rule: NoveltyRule) -> None:
    print(rule, "\n", *LIMITS)
    for kind, name in sorted({key[:2] for key in trials}):
        found = [trials[kind, name, s].novelty(rule) if (kind, name, s) in trials else None for s in LIMITS]
        rates = [None if novelty is None else 100 * (novelty > 1).float() for novelty in found]
        cells = [
            "" if rate is None else f"{rate[:, :-1].mean():.1f} / {rate[:, -1].mean():.0f}" for rate in rates
        ]
        usual = trials[kind, name, USUAL].novelty(rule)
        auroc = (usual[:, -1:] > usual[:, :-1].flatten()).float().mean()
        print(f"{kind:9}{name:11}", *(f"{cell:10}" for cell in cells), f"AUROC {auroc:.3f}")


if __name__ == "__main__":
    trials = all_trials(parse(argparse.ArgumentParser(description=__doc__)).data)
    report(trials, RULE)
    report(trials, tune(trials))
