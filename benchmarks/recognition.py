"""What `default` owes to each descriptor, and how good its probabilities and its `unknown` are.

python benchmarks/recognition.py DATA [MODEL]
"""

import sys
from collections.abc import Iterator

from measuring import data_folder, print_table

# isort: split
import numpy as np
import torch
from sklearn.metrics import roc_auc_score

import fewshot
from fewshot.features import take
from runner.datasets.loading import load_dataset
from runner.datasets.splits import source_units
from runner.machine import Machine
from runner.models.catalog import DEFAULT, open_model
from runner.models.embedding import Embedded, Embedder
from runner.params import Data

EPISODES = 2000


def held_out(name: str, embedder: Embedder) -> Embedded:
    splits = data_folder() / "splits" / name
    data = Data(videos=str(data_folder() / name), splits=str(splits) if splits.exists() else None)
    return embedder.embed([clip for clip in load_dataset(data).clips if clip.part in (None, "test")])


def without(descriptor: str | None, head: fewshot.Head, clips: Embedded) -> str:
    features = {name: part for name, part in clips.features.items() if name != descriptor}
    labels = [clip.label for clip in clips.clips]
    scores = (fewshot.evaluate(head, features, labels, shot=shot, episodes=EPISODES) for shot in (1, 5))
    return " / ".join(f"{score.accuracy:.1f}" for score in scores)


def verdicts(head: fewshot.Head, clips: Embedded, known: int) -> Iterator[fewshot.Verdicts]:
    """Of one query from each of five classes, of which the first `known` have five support clips."""
    sampler = fewshot.EpisodeSampler([clip.label for clip in clips.clips])
    sources = np.array(list(map(source_units(clips.clips), clips.clips)))
    for index in range(EPISODES):
        episode = sampler[index]
        support, query = (
            torch.from_numpy(part.flatten()) for part in (episode.support[:known], episode.query)
        )
        labels = torch.arange(known).repeat_interleave(5)
        examples = fewshot.SupportSet(head, take(clips.features, support), labels, sources[support])
        yield examples.classify(take(clips.features, query))


def calibration_error(head: fewshot.Head, clips: Embedded) -> float:
    """The expected gap between the top probability and the accuracy, over 15 equal bins."""
    confidence, chosen = torch.stack([one.probabilities for one in verdicts(head, clips, 5)]).max(dim=2)
    gaps = (confidence - (chosen == torch.arange(5)).float()).flatten()
    return float((15 * confidence.flatten()).long().clamp(max=14).bincount(gaps).abs().sum() / len(gaps))


def unknown(head: fewshot.Head, clips: Embedded) -> list[str]:
    strangeness = torch.stack([one.strangeness for one in verdicts(head, clips, 4)])
    left_out = (torch.arange(5) == 4).expand_as(strangeness)
    caught, refused = ((strangeness[which] > 1).float().mean() for which in (left_out, ~left_out))
    return [
        f"{roc_auc_score(left_out.flatten(), strangeness.flatten()):.2f}",
        f"{caught:.0%}",
        f"{refused:.0%}",
    ]


if __name__ == "__main__":
    model = open_model(sys.argv[2] if sys.argv[2:] else DEFAULT)
    ridge, embedder = model.few_shot().head, Embedder(model, Machine.choose())
    sets = {name: held_out(name, embedder) for name in ("ucf30", "jhmdb", "weizmann")}
    print_table(
        ["without", *sets],
        (
            [name or "nothing", *(without(name, ridge, clips) for clips in sets.values())]
            for name in (None, *sets["weizmann"].features)
        ),
    )
    print_table(
        [
            "data",
            "calibration error",
            "AUROC of `unknown`",
            "left-out clips called unknown",
            "known clips so called",
        ],
        (
            [name, f"{calibration_error(ridge, clips):.3f}", *unknown(ridge, clips)]
            for name, clips in sets.items()
        ),
    )
