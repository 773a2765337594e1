"""The report's tables, and their Markdown and CSV."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from natsort import natsorted

from runner.evaluation.results import Result, Score
from runner.files import as_text
from runner.params import FewShotModel, Model, SupervisedModel
from runner.report import published

Cells = dict[str, dict[str, str]]  # by row, then column

_SPLITS = {"sources": "sources apart", "clips": "by clip", "listed": "as listed"}


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, title: str, caption: str, cells: Cells, corner: str = "model") -> "Table":
        columns = list(dict.fromkeys(column for row in cells.values() for column in row))
        rows = [[name, *(row.get(column, "") for column in columns)] for name, row in cells.items()]
        return cls(title, caption, [corner, *columns], rows)

    def markdown(self) -> str:
        lines = [
            [*map(escape_markdown, self.header)],
            ["---"] * len(self.header),
            *(map(escape_markdown, r) for r in self.rows),
        ]
        grid = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        return f"## {escape_markdown(self.title)}\n\n{escape_markdown(self.caption)}\n\n{grid}"

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text).writerows(map(as_text, row) for row in (self.header, *self.rows))
        return text.getvalue()


def result_tables(results: Sequence[Result], models: Mapping[str, Model]) -> list[Table]:
    few_shot = [result for result in results if isinstance(result.checkpoint.model, FewShotModel)]
    supervised = [result for result in results if result not in few_shot]
    return [
        *([_few_shot(few_shot)] if few_shot else []),
        *_requested(results, models),
        *(_classifiers(supervised) if supervised else []),
    ]


def class_table(result: Result) -> Table:
    cells = {
        label: {score_name(s): f"{s.per_class[label]:.1f}" for s in result.results if label in s.per_class}
        for label in result.data.classes
    }
    return Table.of(f"{result.model} by class", "Accuracy in percent.", cells, "class")


def score_name(score: Score) -> str:
    if score.shot is None:
        return _SPLITS[score.protocol]
    return f"{score.shot}-shot" + ("" if score.protocol == "standard" else f", {score.protocol}")


def origin(result: Result) -> str:
    """What a model's weights started from."""
    start = result.checkpoint.training.get("started_from")
    if not isinstance(start, dict):
        return "random weights" if start is None else f"{start} (ImageNet)" if "_in1k" in start else start
    shared = start.get("test_classes") or {}
    done = {"drop": "dropped", "keep": "kept, so these figures are too high"}.get(shared.get("handling", ""))
    overlap = f"; test classes {done}: {', '.join(shared['classes'])}" if shared.get("classes") else ""
    return f"training on {start['dataset']}{overlap}"


def _few_shot(results: Sequence[Result]) -> Table:
    cells: Cells = {}
    for result in results:
        trained = result.checkpoint.training.get("kept", {}).get("position", 0)
        scores = sorted(result.results, key=lambda score: score.protocol != "standard")
        cells[result.model] = {score_name(score): _cell(score) for score in scores}
        cells[result.model] |= {"starts from": origin(result), "episodes trained": f"{trained:,}"}
    score = results[0].results[0]
    caption = (
        f"{score.way}-way accuracy in percent with its 95% interval, over {score.episodes:,} episodes of the "
        "test classes. In source-disjoint ones, no query shares a source with its own class's support."
    )
    return Table.of("Few-shot accuracy", caption, _with_published(cells, published.HEADLINE, results[0]))


def _requested(results: Sequence[Result], models: Mapping[str, Model]) -> list[Table]:
    """Those that models name under `tables`. A few-shot model gives the shot count that it trained at."""
    tables: dict[str, Cells] = defaultdict(lambda: defaultdict(dict))
    starts: dict[str, set[str]] = defaultdict(set)
    for result in results:
        model = models[result.model]
        shot = model.train.shot if isinstance(model, FewShotModel) else None
        for title, (row, column) in model.tables.items():
            starts[title].add(origin(result))
            tables[title][row][column] = f"{shot} is not among evaluate.shots"
            for score in (score for score in result.results if score.shot == shot):
                suffix = ", source-disjoint" if score.protocol == "source-disjoint" else ""
                tables[title][row][column + suffix] = _cell(score)
    found = []
    for title in natsorted(tables):
        rows = {row: tables[title][row] for row in natsorted(tables[title])}
        known = {name: by_title.get(title, {}) for name, by_title in published.TABLES.items()}
        caption = f"Accuracy in percent. The measured models start from {'; '.join(sorted(starts[title]))}."
        found.append(Table.of(title, caption, _with_published(rows, known, results[0])))
    return found


def _classifiers(results: Sequence[Result]) -> list[Table]:
    """The Lite-3DCNN paper's Tables 2 and 3. Models that would share a cell go by their own names."""
    accuracy: Cells = defaultdict(dict)
    size: Cells = defaultdict(dict)
    for result in results:
        record, (score,) = result.checkpoint, result.results
        assert isinstance(record.model, SupervisedModel)
        classes = f"{score.way} classes"
        column = f"{classes}, {score_name(score)}" + (" (leaks)" if result.leaks else "")
        taken = column in accuracy[record.model.architecture]
        accuracy[result.model if taken else record.model.architecture][column] = _cell(score)
        size[record.model.architecture][classes] = f"{record.parameters:,}"
    caption = "Test accuracy in percent, with the 95% interval of independent clips."
    return [
        Table.of("Classifier accuracy", caption, accuracy),
        Table.of("Parameters", "Trainable weights.", size),
    ]


def _with_published(cells: Cells, known: Mapping[str, published.Cells], result: Result) -> Cells:
    if result.results[0].way != 5:
        return cells
    columns = {column for row in cells.values() for column in row}
    return cells | {
        f"Published: {name}": shown
        for name, row in known.get(result.data.published_split or "", {}).items()
        if (shown := {column: f"{value:.1f}" for column, value in row.items() if column in columns})
    }


def _cell(score: Score) -> str:
    return f"{score.accuracy:.1f} ± {score.ci95:.1f}"


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(text.split()))
