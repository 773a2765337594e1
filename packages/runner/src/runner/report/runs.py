"""A model's results over its training seeds."""

from dataclasses import dataclass, field
from statistics import fmean, stdev

import numpy as np

from runner.evaluation.results import NAMES_MARK, Result, Score
from runner.report.table import Accuracy


@dataclass(frozen=True)
class Runs:
    """A model's name in params.yaml, and a result for each seed. All are of the same test."""

    name: str
    results: list[Result]
    test_sets: "dict[str, Runs]" = field(default_factory=dict)  # the same model's on each further test set

    @property
    def label(self) -> str:
        """What tables and charts call the model. One that used the classes' names is marked."""
        return self.name + (NAMES_MARK if self.first.names else "")

    @property
    def validation(self) -> "Runs":
        """The same runs, with their scores on the validation classes in place of the test's."""
        return Runs(self.name, [one.model_copy(update={"results": one.validation}) for one in self.results])

    @property
    def accuracies(self) -> dict[str, Accuracy]:
        """The `accuracy` of every score, by name."""
        return {name: self.accuracy(name) for name in self.scores}

    @property
    def first(self) -> Result:
        """The first seed's result."""
        return self.results[0]

    @property
    def scores(self) -> dict[str, Score]:
        """The first seed's scores by name, the standard protocol's first."""
        ordered = sorted(self.first.results, key=lambda score: score.protocol != "standard")
        return {self.first.name_of(score): score for score in ordered}

    def each_seed(self, name: str) -> list[Score]:
        """The score of this name, for each seed."""
        return [score for result in self.results for score in result.results if result.name_of(score) == name]

    def accuracy(self, name: str) -> Accuracy:
        """The mean of the score of this name, with its interval or, over several seeds, its spread."""
        scores = self.each_seed(name)
        values = [score.accuracy for score in scores]
        seeds = None if self.first.training_seed is None else len(scores)
        if len(scores) == 1:
            return Accuracy(values[0], ci95=scores[0].ci95, seeds=seeds)
        return Accuracy(fmean(values), sd=stdev(values), seeds=seeds)

    def confusion(self, name: str) -> np.ndarray:
        """The confusions of the score of this name, summed over seeds."""
        return np.sum([score.confusion for score in self.each_seed(name)], axis=0)


def same_test(first: Result, second: Result) -> bool:
    """Whether two results are of the same clips and, for each score that both have, the same episodes."""

    def test(result: Result) -> tuple:
        return result.data.fingerprint, result.seed, result.results[0].way, result.results[0].episodes

    return test(first) == test(second)
