"""Fits the constants of `fewshot.names.NameRule`, on the tuning classes and with `default`'s head.

    python tuning/names.py DATA [--prompts]

The loss is over episodes with true names, vague ones, ones that are mixed up, and codes such as `g01`. It
prints the rule, and its accuracy on other episodes. With --prompts, it compares the sentences that a name can
be read in, by the accuracy of the names alone. No test class is read.
"""

import argparse
from dataclasses import asdict
from pathlib import Path

import torch
from clip_sets import Clips, load_with_words, name_vectors, parse
from torch import Tensor
from torch.nn import functional as F

import fewshot
from fewshot.names import FittedNames, NameRule, split_words
from runner.models.ridge_options import ridge_options
from runner.models.words_texts import PROMPTS, readable

# Each set's share of the loss for each kind of names. Those of weizmann and egogestar say little as they are.
EVERYDAY = {"true": 2, "vague": 2, "mixed up": 0.3, "codes": 0.3}
SHARES = {"ucf30": EVERYDAY, "jhmdb": EVERYDAY, "weizmann": {"true": 1}, "egogestar": {"true": 1}}
SHAPES = {(5, 1): 1.0, (5, 5): 0.7, (2, 1): 0.2, (10, 1): 0.3}  # (way, shot): its share of the loss
START = NameRule(sharpness=50, enough=0.15, steepness=6, margin=0.03, penalty=0.3, weight=120)
CODES, QUERIES = [f"g{n:02}" for n in range(1, 13)], 2
OTHER_PROMPTS = (
    *("{}", "a video of a person doing {}.", "a photo of the action: {}.", "a video frame of {}."),
    *(
        "human action of {}.",
        "someone {}",
        "a person is doing {}",
        "a video of someone doing {}",
        "people {}",
    ),
)


class Trials:
    """Episodes of one shape: the head's logits, the clips' words, and the names of each kind."""

    def __init__(
        self, clips: Clips, vectors: Tensor, shape: tuple[int, int], episodes: int, seed: int
    ) -> None:
        (way, shot), (visual, words) = shape, split_words(clips.features)
        sampler = fewshot.EpisodeSampler(clips.labels, way=way, shot=shot, queries=QUERIES, seed=seed)
        drawn, random = sampler.draw(episodes), torch.Generator().manual_seed(seed)
        self.logits = fewshot.Evaluator(fewshot.Ridge(**ridge_options("default")), visual).logits(drawn)
        self.support, self.query = (
            words[torch.tensor(rows).flatten(1)] for rows in (drawn.support, drawn.query)
        )
        self.labels = torch.arange(way).repeat_interleave(shot)
        self.truth = torch.arange(way).repeat_interleave(QUERIES).expand(episodes, -1)
        true = torch.tensor(drawn.classes)
        orders = [
            torch.rand(episodes, size, generator=random).argsort()[:, :way] for size in (way, len(CODES))
        ]
        rows = {
            "true": true,
            "mixed up": true.gather(1, orders[0]),
            "codes": len(sampler.classes) + orders[1],
        }
        rows["one code"] = torch.cat([true[:, 1:], rows["codes"][:, :1]], dim=1).roll(1, dims=1)
        self.names = {kind: vectors[own] for kind, own in rows.items()}
        others = vectors[torch.randint(len(sampler.classes), true.shape, generator=random)]
        self.names["vague"] = F.normalize(0.6 * self.names["true"] + 0.4 * others, dim=-1)

    def with_names(self, kind: str, rule: NameRule) -> Tensor:
        return self.logits + FittedNames.fit(self.support, self.labels, self.names[kind], rule)(self.query)

    def accuracy(self, logits: Tensor) -> str:
        return f"{100 * (logits.argmax(dim=2) == self.truth).float().mean():.1f}"


def all_trials(data: Path | None, episodes: int, seed: int) -> dict[tuple[str, tuple[int, int]], Trials]:
    """Each has about as many queries as so many 5-way `episodes`."""
    trials = {}
    for name in SHARES:
        clips = load_with_words(data, name, "default")
        classes = sorted(set(clips.labels.tolist()))
        vectors = F.normalize(torch.stack([*name_vectors(data, [*classes, *CODES]).values()]))
        # Only dot products with the names and among the clips count, so only the space they span is kept.
        words = split_words(clips.features)[1]
        basis = torch.linalg.svd(torch.cat([vectors, words]), full_matrices=False).Vh.T
        clips = Clips(clips.features | {"words": words @ basis}, clips.labels, clips.sources)
        for way, shot in SHAPES:
            if way <= len(classes):
                count = max(1, 5 * episodes // (way * min(shot, 2)))
                trials[name, (way, shot)] = Trials(clips, vectors @ basis, (way, shot), count, seed)
    return trials


def fit(trials: dict[tuple[str, tuple[int, int]], Trials], steps: int) -> NameRule:
    """The rule, to two significant digits, that minimises the logarithms of the cross-entropies."""
    start = torch.tensor([*asdict(START).values()])
    logs = torch.zeros_like(start, requires_grad=True)
    optimizer = torch.optim.LBFGS([logs], max_iter=steps, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        rule, total = NameRule(*start * logs.exp()), 0.1 * logs.square().sum()
        for (name, shape), one in trials.items():
            for kind, share in SHARES[name].items():
                entropy = F.cross_entropy(one.with_names(kind, rule).mT, one.truth)
                total = total + share * SHAPES[shape] * entropy.clamp(min=1e-6).log()
        total.backward()
        return total

    optimizer.step(loss)
    return NameRule(*(float(f"{value:.2g}") for value in (start * logs.exp()).tolist()))


def compare_prompts(data: Path) -> None:
    from runner.models.words import WordModel

    model, sets = WordModel(), {name: load_with_words(data, name, "fast") for name in SHARES}
    print("| all classes at once, by the names alone |", *(f"{name} |" for name in sets))
    for prompts in [PROMPTS, *([one] for one in (*PROMPTS, *OTHER_PROMPTS))]:
        cells = []
        for clips in sets.values():
            texts = {
                label: [one.format(readable(label)) for one in prompts] for label in clips.labels.tolist()
            }
            names = {
                label: model.vectors(dict.fromkeys(own, label)).mean(dim=0) for label, own in texts.items()
            }
            chosen = fewshot.name_probabilities(clips.features, names).argmax(dim=1)
            cells.append(100 * (clips.labels == [[*names][n] for n in chosen]).mean())
        print(f"| {' + '.join(prompts)} |", *(f"{cell:.1f} |" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", action="store_true", help="compare prompts, and fit nothing")
    given = parse(parser)
    if given.prompts and given.data:
        return compare_prompts(given.data)
    rule = fit(all_trials(given.data, 5 if given.quick else 250, seed=1), steps=1 if given.quick else 6)
    print(rule)
    for (name, (way, shot)), one in all_trials(given.data, 5 if given.quick else 600, seed=0).items():
        cells = (f"{kind} {one.accuracy(one.with_names(kind, rule))}" for kind in one.names)
        print(f"{name}, {way}-way {shot}-shot: no names {one.accuracy(one.logits)}", *cells, sep=", ")
    return None


if __name__ == "__main__":
    main()
