"""Labelling whole clips by their likeness to examples.

An example is a trimmed clip, a marked range, or a stretch of background. Its features are those of the clip
backbone, or else they are *pooled*: means over the stream, which costs nothing once a recording is watched.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import fewshot
from runner.datasets.clips import Clip, grouped
from runner.models.embedding import Embedder
from runner.prediction.extractor import FeatureExtractor
from runner.prediction.index import ExampleIndex
from runner.prediction.labeller import Labeller
from runner.prediction.pooling import PooledEmbedder
from runner.prediction.records import LeaveOneOutReport, Neighbour, Prediction
from runner.prediction.settings import Selection
from runner.prediction.support import NOTHING
from runner.prediction.takes import Take

T = TypeVar("T")

_NEAREST = 3
_SHORTEST = 1.0  # seconds of the clip around a point event, and of a stretch of background
_MOST_BACKGROUND = 20  # stretches


@dataclass(frozen=True)
class Examples:
    """A fitted support set, with what `index` says of each of its clips."""

    support_set: fewshot.SupportSet
    index: ExampleIndex

    def labeller(self, model: str, extractor: FeatureExtractor, unknown: str | None) -> Labeller:
        """It describes new clips as the examples were described."""
        embedder: Embedder | PooledEmbedder
        if self.index.pooled:
            embedder = PooledEmbedder(extractor.watcher, self.index.zoom)
        else:
            embedder = extractor.with_words(self.index.words) if self.index.words else extractor.embedder
        return Labeller(model, embedder, lambda video, features: self.label(video, model, features, unknown))

    def label(self, video: str, model: str, features: fewshot.Features, unknown: str | None) -> Prediction:
        """One video's row. With `unknown` None, its label is always the closest class."""
        verdict = self.support_set.classify(features)
        chances = dict(zip(self.support_set.classes, verdict.probabilities[0].double().tolist(), strict=True))
        idle = chances.pop(self.index.background, 0) if self.index.background else 0
        total = sum(chances.values())
        chances = {label: chance / total if total else 1 / len(chances) for label, chance in chances.items()}
        similarity, order = verdict.similarity[0].sort(descending=True, stable=True)
        nearest = [
            Neighbour(self.index.names[number], self.support_set.labels[number], cosine)
            for number, cosine in zip(order[:_NEAREST].tolist(), similarity.tolist(), strict=False)
        ]
        closest, novelty = max(chances, key=chances.__getitem__), float(verdict.novelty[0])
        label = closest
        if unknown and idle > total:
            label = self.index.background or label
        elif unknown and novelty > 1:
            label = unknown
        return Prediction(video, model, label, chances[closest], closest, chances, nearest, novelty=novelty)

    def leave_one_out(self) -> LeaveOneOutReport:
        """How the clips are labelled when each one's source is left out."""
        classes, counts = self.support_set.classes, self.support_set.held_out_confusion().tolist()
        rows = {
            label: row for label, row in zip(classes, counts, strict=True) if label != self.index.background
        }
        right = {label: row[classes.index(label)] for label, row in rows.items()}
        checked = {label: sum(row) for label, row in rows.items()}
        confusions = [
            (true, given, times)
            for true, row in rows.items()
            for given, times in zip(classes, row, strict=True)
            if times and given != true
        ]
        clips = sum(checked.values())
        return LeaveOneOutReport(
            accuracy=100 * sum(right.values()) / clips if clips else None,
            clips=clips,
            confusions=sorted(confusions, key=lambda confusion: -confusion[2]),
            unchecked=[label for label in rows if not checked[label]],
            knows_sources=self.index.knows_sources,
            by_class={label: 100 * right[label] / checked[label] for label in rows if checked[label]},
        )


def cut_examples(
    takes: Sequence[Take], selection: Selection, length: float, most: int
) -> list[tuple[Take, Clip]]:
    """A clip for each mark, at most `most` of a class, and some of background that last `length` seconds."""
    cuts = [(take, clip) for take in takes for clip in _cuts(take, selection, max(length, _SHORTEST))]
    by_label = grouped(cuts, lambda cut: cut[1].label)
    background = by_label.pop(NOTHING, [])
    chosen = [cut for own in by_label.values() for cut in spread(own, most)]
    return chosen + spread(background, min(max(len(chosen) // 2, 2), _MOST_BACKGROUND))


def _cuts(take: Take, selection: Selection, length: float) -> Iterator[Clip]:
    time, duration = selection.split(take.record, take.marked_as), take.duration
    spans = [
        (mark.start - mark.is_point * _SHORTEST / 2, mark.end + mark.is_point * _SHORTEST / 2, mark.label)
        for mark in time.marks
    ]
    points = [mark.start for mark in time.marks if mark.is_point]
    for start, end in time.background:
        count = min(int((end - start) / length), _MOST_BACKGROUND) or int(end - start >= _SHORTEST)
        for middle in (start + (end - start) * (number + 0.5) / count for number in range(count)):
            if all(abs(middle - point) > length for point in points):
                spans.append((max(middle - length / 2, start), min(middle + length / 2, end), NOTHING))
    for start, end, label in dict.fromkeys(spans):
        start, end = round(max(start, 0), 6), round(min(end, duration), 6)
        if start < end:
            name = f"{take.video.name} [{start:.10g}-{end:.10g} s]"
            source = take.video.source or take.video.name
            yield replace(
                take.video, name=name, label=label, source=source, start=start, end=end, region=take.region
            )


def spread(items: Sequence[T], most: int) -> list[T]:
    """At most `most` of the items, evenly spaced: 2 of [4, 5, 6, 7] -> [4, 6]."""
    count = min(len(items), most)
    return [items[number * len(items) // count] for number in range(count)]
