"""A simulated person who answers the app's suggestions from the true labels: how much must they watch?

    python tuning/suggestions.py DATA [--report] [--draws N] [--strategies NAME...] | --quick

The person starts from one example of each class. In each round the model is taught, and the person looks at a
few stretches. They watch each with half a second on either side, and to the ends of any event that it
touches; they mark all that they see, and say that they watched it. After each round the model is scored on
other videos. The goal is the F1, at an overlap of 0.25, of a model taught from all of teach.csv.

Without --report, only the teach and tune files are used: half of the tune videos are scored, in turn, and the
person works in the rest. With --report, the person works in both, and the test videos are scored.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

import numpy as np
from torch import Tensor

from fewshot import EventDetector, Recording, score_events
from fewshot.events.scores import DOUBTFUL
from motionexcite.streams.presets import STREAMS
from runner.annotations import Event, read_ranges
from runner.annotations.intervals import Interval, difference, total, union
from runner.datasets.example import write_example
from runner.prediction.extractor import FeatureExtractor
from runner.review import suggestions

LEAD = 0.5  # seconds that the page plays before and after a stretch
FPS = 10
UNMARKED = {"urfall": "background", "overhead": "skip"}  # how each set is scored
# The shares of teach.csv's seconds at which the model is taught and scored.
SHARES = np.array([0.15, 0.3, 0.45, 0.6, 0.8, 1, 1.4, 2, 2.6])
Stretch = tuple[int, float, float]  # a video's number, a start and an end


@dataclass(frozen=True)
class Video:
    events: list[tuple[float, float, str]]
    features: dict[str, Tensor]

    @property
    def duration(self) -> float:
        return len(next(iter(self.features.values()))) / FPS


class Person:
    """Knows the true events of `videos`, and tells those in the time that they have watched."""

    def __init__(self, videos: list[Video], rng: np.random.Generator) -> None:
        self.videos, self.rng = videos, rng
        self.watched: list[list[Interval]] = [[] for _ in videos]
        events = [(number, *event) for number, video in enumerate(videos) for event in video.events]
        for label in sorted({event[3] for event in events}):
            own = [event[:3] for event in events if event[3] == label]
            if label not in self.examples:
                self.look(*own[rng.integers(len(own))])

    def look(self, number: int, start: float, end: float) -> None:
        """A neighbouring event that only the lead shows is not looked at, so its time stays unknown."""
        video = self.videos[number]
        touched = [event[:2] for event in video.events if min(event[1], end) - max(event[0], start) > 0.05]
        start, end = min([start, *(one[0] for one in touched)]), max([end, *(one[1] for one in touched)])
        self.watched[number] = union(
            [*self.watched[number], (max(start - LEAD, 0), min(end + LEAD, video.duration))]
        )

    def marks(self, number: int) -> list[tuple[float, float, str]]:
        events = self.videos[number].events
        return [one for one in events if total(difference([one[:2]], self.watched[number])) < 0.05]

    @property
    def seconds(self) -> float:
        return sum(map(total, self.watched))

    @property
    def examples(self) -> Counter[str]:
        return Counter(mark[2] for number in range(len(self.videos)) for mark in self.marks(number))

    def teach(self) -> EventDetector:
        recordings = []
        for number, video in enumerate(self.videos):
            marks = self.marks(number)
            unseen = union(event[:2] for event in video.events if event not in marks)
            if watched := difference(self.watched[number], unseen):
                recordings.append(Recording(video.duration, marks, watched=watched, features=video.features))
        return EventDetector.fit(recordings, fps=FPS)


def random_stretches(person: Person, _: EventDetector) -> Iterator[Stretch]:
    """Unwatched time in random order, in stretches as long as the marks are."""
    length = mean(end - start for n in range(len(person.videos)) for start, end, _ in person.marks(n))
    free = [
        (number, start, min(start + length, last))
        for number, video in enumerate(person.videos)
        for first, last in difference([(0, video.duration)], person.watched[number])
        for start in np.arange(first, last, length)
    ]
    return (free[index] for index in person.rng.permutation(len(free)))


def random_videos(person: Person, _: EventDetector) -> Iterator[Stretch]:
    """Videos in random order, each from its start to its end: what people do without the app."""
    unfinished = [n for n, one in enumerate(person.videos) if total(person.watched[n]) < one.duration - 0.1]
    is_begun = [bool(spans and spans[0][0] == 0) for spans in person.watched]
    for number in sorted(person.rng.permutation(unfinished), key=lambda number: not is_begun[number]):
        yield from ((number, start, start + 2) for start in np.arange(0, person.videos[number].duration, 2))


def suggested(measure: Callable = suggestions.worth) -> Callable[[Person, EventDetector], Iterator[Stretch]]:
    def stretches(person: Person, detector: EventDetector) -> Iterator[Stretch]:
        marks = [mark for number in range(len(person.videos)) for mark in person.marks(number)]
        lengths = {name: median(b - a for a, b, label in marks if label == name) for name in detector.classes}
        found = []
        for number, video in enumerate(person.videos):
            guesses = [
                Event("", *one[:3], origin="model", probability=one[3])
                for one in detector.find(video.features)
            ]
            tables = {"": detector.probabilities(video.features)}
            found += suggestions.candidates(number, guesses, tables, 1 / FPS, lengths, person.watched[number])
        examples = [(n, mark[2]) for n in range(len(person.videos)) for mark in person.marks(n)]
        yield from (
            (one.video, one.start, one.end) for one in suggestions.ranked(found, examples, 40, measure)
        )
        yield from random_stretches(person, detector)

    return stretches


def cost(one: suggestions.Suggestion) -> float:
    return one.end - one.start + 2 * LEAD


STRATEGIES = {
    "suggestions": suggested(),
    "random stretches": random_stretches,
    "random videos": random_videos,
}
# Other measures of a stretch's worth, from the number of examples of its label and in its video.
ALTERNATIVES = {
    "doubt a second": lambda one, label, video: suggestions.worth(one, label, video) / cost(one),
    "likely": lambda one, label, video: one.probability / (1 + label) / (1 + video),
    "likely a second": lambda one, label, video: one.probability / (1 + label) / (1 + video) / cost(one),
}


def f1_of(detector: EventDetector, scored: list[Video], unmarked: str) -> float:
    found = {
        str(n): [one[:3] for one in detector.find(video.features) if one.probability >= DOUBTFUL]
        for n, video in enumerate(scored)
    }
    truth = {str(n): video.events for n, video in enumerate(scored)}
    return score_events(found, truth, unmarked=unmarked).overall.f1


def curve(
    strategy: Callable, person: Person, scored: list[Video], budgets: np.ndarray, unmarked: str
) -> np.ndarray:
    """The F1 after each number of seconds in `budgets`. Those of the first examples count."""
    detector = person.teach()
    points = [(person.seconds, f1_of(detector, scored, unmarked))]
    for budget in budgets[budgets > person.seconds]:
        stretches = strategy(person, detector)
        while person.seconds < budget and (stretch := next(stretches, None)):
            person.look(*stretch)
        detector = person.teach()
        points.append((person.seconds, f1_of(detector, scored, unmarked)))
    return np.interp(budgets, *zip(*points, strict=True))


def seconds_to(goal: float, f1: np.ndarray, budgets: np.ndarray) -> str:
    """Where a curve first reaches the goal."""
    if not (f1 >= goal).any():
        return f"over {budgets[-1]:.0f}"
    after = int(np.argmax(f1 >= goal))
    around = slice(max(after - 1, 0), after + 1)
    return f"{np.interp(goal, f1[around], budgets[around]):.0f}"


def load(file: Path, extractor: FeatureExtractor) -> list[Video]:
    return [
        Video(
            [(one.start, one.end, one.label) for one in record.events],
            extractor.features(file.parent / name)[""],
        )
        for name, record in read_ranges(file).records.items()
    ]


def measure(name: str, teach: list[Video], splits: list[tuple[list[Video], list[Video]]], options) -> None:
    """`splits` are the videos that the person works in, each with those that are scored."""
    unmarked = UNMARKED.get(name, "background")
    full = EventDetector.fit(
        [Recording(one.duration, one.events, features=one.features) for one in teach], fps=FPS
    )
    draws = [(seed, *splits[seed % len(splits)]) for seed in range(options.draws)]
    goal = mean(f1_of(full, scored, unmarked) for _, _, scored in draws)
    seconds = sum(video.duration for video in teach)
    budgets = SHARES[: options.rounds] * seconds
    budgets = budgets[budgets < min(sum(video.duration for video in pool) for pool, _ in splits)]
    print(
        f"\n{name}: all {seconds:.0f} s of teach.csv give an F1 of {goal:.1f}. Means of {len(draws)} draws:\n"
    )
    header = ["seconds watched", *(f"{one:.0f}" for one in budgets), "mean (s.e.)", "seconds to the goal"]
    print(f"| {' | '.join(header)} |")
    print(f"|---|{'--:|' * (len(budgets) + 2)}")
    for strategy in options.strategies or STRATEGIES:
        choose = STRATEGIES.get(strategy) or suggested(ALTERNATIVES[strategy])
        curves = np.array(
            [
                curve(choose, Person(pool, np.random.default_rng(seed)), scored, budgets, unmarked)
                for seed, pool, scored in draws
            ]
        )
        f1, error = curves.mean(axis=0), curves.mean(axis=1).std() / max(len(draws) - 1, 1) ** 0.5
        cells = [
            strategy,
            *(f"{one:.0f}" for one in f1),
            f"{f1.mean():.1f} ({error:.1f})",
            seconds_to(goal, f1, budgets),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--report", action="store_true", help="score the test videos")
    parser.add_argument("--quick", action="store_true", help="two drawn videos, and a model with no weights")
    parser.add_argument("--draws", type=int, default=6)
    parser.add_argument("--rounds", type=int, help="stop after so many")
    parser.add_argument("--sets", nargs="+", default=list(UNMARKED))
    parser.add_argument("--strategies", nargs="+", choices=[*STRATEGIES, *ALTERNATIVES])
    options = parser.parse_args()
    if options.quick:
        STREAMS["fast"] = STREAMS["motion"]
        with tempfile.TemporaryDirectory() as scratch:
            write_example(folder := Path(scratch, "example"))
            teach, scored = (
                load(folder / name, FeatureExtractor("fast")) for name in ("marks.csv", "truth.csv")
            )
        options.draws, options.rounds = 1, 4
        return measure("example", teach, [(teach, scored)], options)
    if not options.data:
        parser.error("give the data folder, or --quick")
    extractor = FeatureExtractor("fast")
    for name in options.sets:
        teach, tune = (load(options.data / name / f"{part}.csv", extractor) for part in ("teach", "tune"))
        splits = [(teach + tune[half::2], tune[1 - half :: 2]) for half in (0, 1)]
        if options.report:
            splits = [(teach + tune, load(options.data / name / "test.csv", extractor))]
        measure(name, teach, splits, options)
    return None


if __name__ == "__main__":
    main()
