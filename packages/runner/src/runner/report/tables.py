"""What the report's tables hold."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean

from natsort import natsorted

import fewshot
from runner.evaluation.results import NAMES_MARK, Result
from runner.params import FewShotModel, Model, SupervisedModel
from runner.report import published
from runner.report.runs import Runs, same_test
from runner.report.table import Cell, Cells, Gain, Table

_OVER_SOURCES = "source videos, or over clips where those are unknown"
_FEWEST_CLASSES = 3  # that a paired interval can be had from


def result_tables(models: Sequence[Runs], settings: Mapping[str, Model]) -> list[Table]:
    """The tables that compare models. `settings` are theirs in params.yaml, which may ask for more."""
    few_shot = [runs for runs in models if isinstance(runs.first.checkpoint.model, FewShotModel)]
    supervised = [runs for runs in models if runs not in few_shot]
    tables = [
        *([_few_shot(few_shot)] if few_shot else []),
        *_requested(models, settings),
        _differences(few_shot, "Paired differences"),
        *_test_sets(few_shot),
        *_validation(few_shot),
        *(_classifiers(supervised) if supervised else []),
        _each_seed(models),
    ]
    return [table for table in tables if table.rows]


def class_table(runs: Runs) -> Table:
    """One model's accuracy on each test class."""
    cells = {
        label: {
            name: fmean(one.per_class[label] for one in runs.each_seed(name))
            for name, score in runs.scores.items()
            if label in score.per_class
        }
        for label in runs.first.data.classes
    }
    seeds = f", as the mean of {len(runs.results)} seeds" if len(runs.results) > 1 else ""
    return Table.of(
        f"{runs.label} by class", f"Accuracy in percent{seeds}.{_about_names([runs])}", cells, "class"
    )


def origin(result: Result) -> str:
    """What a model's weights started from."""
    start = result.checkpoint.training.get("started_from")
    seen = f", which saw the labels of {' and '.join(result.seen_labels)}" if result.seen_labels else ""
    if start is None:
        network = getattr(result.checkpoint.model, "network", None)
        if network and not network.kind.loads_weights:
            return f"the weights that {network.backbone} makes or loads"
        return "random weights"
    if not isinstance(start, dict):
        names = re.sub(r"@\S+", "", start)  # without revisions
        return f"{names} (ImageNet){seen}" if "_in1k" in start else f"{names}{seen}"
    shared = start.get("test_classes") or {}
    done = {"drop": "dropped", "keep": "kept, so these figures are too high"}.get(shared.get("handling", ""))
    overlap = f"; test classes {done}: {', '.join(shared['classes'])}" if shared.get("classes") else ""
    return f"training on {start['dataset']}{overlap}"


def _few_shot(models: Sequence[Runs]) -> Table:
    cells: Cells = {runs.label: {**runs.accuracies} for runs in models}
    for runs in models:
        record = runs.first.checkpoint
        curve = record.training.get("curve")
        cells[runs.label] |= {
            "parameters": record.parameters or "",
            "episodes trained": curve[-1]["position"] if curve else 0,
            "starts from": origin(runs.first),
        }
    caption = _about_episodes(models, "the test classes")
    return _with_published("Few-shot accuracy", caption, cells, published.HEADLINE, models)


def _test_sets(models: Sequence[Runs]) -> Iterator[Table]:
    """A cross-domain table of all further test sets, and the paired differences on each."""
    names = dict.fromkeys(name for runs in models for name in runs.test_sets)
    by_set = {name: [runs.test_sets[name] for runs in models if name in runs.test_sets] for name in names}
    cells: Cells = defaultdict(dict)
    for name, tested in by_set.items():
        for runs in tested:
            cells[runs.label] |= {f"{name}, {score}": cell for score, cell in runs.accuracies.items()}
    if every := [runs for tested in by_set.values() for runs in tested]:
        caption = _about_episodes(every, "each further test set")
        yield Table.of("Other test sets", caption, cells)
    for name, tested in by_set.items():
        yield _differences(tested, f"Paired differences on {name}")


def _validation(models: Sequence[Runs]) -> Iterator[Table]:
    if validated := [runs.validation for runs in models if runs.first.validation]:
        caption = _about_episodes(validated, "the validation classes")
        caption += " Choose settings by these. They flatter a trained model, which was chosen on them."
        yield Table.of("Validation accuracy", caption, {runs.label: runs.accuracies for runs in validated})


def _about_episodes(models: Sequence[Runs], classes: str) -> str:
    """The start of a few-shot table's caption."""
    scores = [score for runs in models for score in runs.first.results]
    caption = f"{scores[0].way}-way accuracy in percent, over {scores[0].episodes:,} episodes of {classes}."
    if any(score.protocol != "standard" for score in scores):
        caption += " In source-disjoint ones, no query shares a source with its own class's support."
    return caption + _about_names(models)


def _about_names(models: Sequence[Runs]) -> str:
    """The sentence that every table needs in which a model used the classes' names."""
    if not any(runs.first.names for runs in models):
        return ""
    return f" A model marked {NAMES_MARK} also read the classes' names; any other saw only the examples."


def _requested(models: Sequence[Runs], settings: Mapping[str, Model]) -> list[Table]:
    """The tables that models name under `tables`. A few-shot model's cell is at its training shot count."""
    tables: dict[str, Cells] = defaultdict(lambda: defaultdict(dict))
    members = defaultdict(list)
    for runs in models:
        model = settings[runs.name]
        shot = model.train.shot if isinstance(model, FewShotModel) else None
        for title, (heading, column) in model.tables.items():
            members[title].append(runs)
            row = f"{heading} {NAMES_MARK}" if runs.first.names else heading
            tables[title][row][column] = f"{shot} is not among evaluate.shots"
            for name, score in runs.scores.items():
                suffix = ", source-disjoint" if score.protocol == "source-disjoint" else ""
                if score.shot == shot:
                    tables[title][row][column + suffix] = runs.accuracy(name)
    found = []
    for title in natsorted(tables):
        rows = {row: tables[title][row] for row in natsorted(tables[title])}
        known = {name: by_title.get(title, {}) for name, by_title in published.TABLES.items()}
        starts = "; ".join(sorted({origin(runs.first) for runs in members[title]}))
        caption = (
            f"Accuracy in percent. The measured models start from {starts}.{_about_names(members[title])}"
        )
        found.append(_with_published(title, caption, rows, known, members[title]))
    return found


def _differences(models: Sequence[Runs], title: str) -> Table:
    """Each model's gain over each one that stands before it in params.yaml."""
    cells: Cells = {}
    for baseline, runs in combinations(models, 2):
        names = [name for name in runs.scores if name in baseline.scores]
        cells[f"{runs.label} vs {baseline.label}"] = {name: _gain(runs, baseline, name) for name in names}
    caption = (
        "The first model's accuracy less the second's, in points, on the same episodes. The 95% interval "
        "allows for other test classes and other training seeds. A star marks one that excludes zero."
    )
    if single := [
        runs.name for runs in models if runs.first.training_seed is not None and len(runs.results) == 1
    ]:
        caption += f" Trained with one seed, so that chance in training isn't covered: {', '.join(single)}."
    return Table.of(title, caption + _about_names(models), cells, "models")


def _gain(runs: Runs, baseline: Runs, name: str) -> Cell:
    if not same_test(runs.first, baseline.first):
        return "not the same episodes"
    if len(runs.scores[name].per_class) < _FEWEST_CLASSES:
        return f"needs {_FEWEST_CLASSES} test classes"
    found = fewshot.paired_difference(
        *([s.confusion for s in one.each_seed(name)] for one in (runs, baseline))
    )
    return Gain(found.mean, found.low, found.high)


def _each_seed(every: Sequence[Runs]) -> Table:
    models = [runs for runs in every if len(runs.results) > 1]
    cells = {
        f"{runs.label}, seed {result.training_seed}": {result.name_of(s): s.accuracy for s in result.results}
        for runs in models
        for result in runs.results
    }
    return Table.of("Each seed", f"Accuracy in percent.{_about_names(models)}", cells)


def _classifiers(models: Sequence[Runs]) -> list[Table]:
    """The Lite-3DCNN paper's Tables 2 and 3. Models that would share a cell go by their own names."""
    accuracy: Cells = defaultdict(dict)
    size: Cells = defaultdict(dict)
    for runs in models:
        record, ((name, score),) = runs.first.checkpoint, runs.scores.items()
        assert isinstance(record.model, SupervisedModel)
        classes = f"{score.way} classes"
        column = f"{classes}, {name}" + (" (leaks)" if runs.first.leaks else "")
        taken = column in accuracy[record.model.architecture]
        accuracy[runs.name if taken else record.model.architecture][column] = runs.accuracy(name)
        size[record.model.architecture][classes] = record.parameters
    return [
        Table.of("Classifier accuracy", "Test accuracy in percent.", accuracy, over=_OVER_SOURCES),
        Table.of("Parameters", "Trainable weights.", size),
    ]


def _with_published(
    title: str, caption: str, cells: Cells, known: Mapping[str, published.Cells], models: Sequence[Runs]
) -> Table:
    """Adds the published rows, and their caveats, if every model was scored on that very benchmark."""
    tests = {(runs.first.data.published_split, runs.first.results[0].way) for runs in models}
    rows = next((known[name] for name in known if tests == {(name, 5)}), {})
    columns = {column for row in cells.values() for column in row}
    shown = {name: {c: value for c, value in row.items() if c in columns} for name, row in rows.items()}
    caveats = [published.CAVEATS[name] for name in shown if shown[name] and name in published.CAVEATS]
    over = "episodes" if models[0].first.results[0].shot else _OVER_SOURCES
    every: Cells = cells | {f"Published: {name}": {**row} for name, row in shown.items() if row}
    return Table.of(title, " ".join([caption, *caveats]), every, over=over)
