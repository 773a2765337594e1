"""Writing all that the report stage gives."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from runner.errors import UserError
from runner.evaluation.results import Result
from runner.files import write_json, write_text
from runner.params import Params
from runner.project import METRICS, PLOTS, REPORT, RESULT, RESULTS, TEST_SETS, seed_folders
from runner.report.latex import latex_table
from runner.report.page import notes, render_page
from runner.report.runs import Runs, same_test
from runner.report.table import Table, escape_markdown
from runner.report.tables import class_table, result_tables

_UTF8_MARK = "\ufeff"  # tells Excel the encoding


def write_report(params: Params, root: Path = Path()) -> Path:
    """Reports those models of `params` that have results, in the folder `root`. Returns the page's path."""
    models = list(_load(params))
    if not models:
        raise UserError(f"there are no results in {RESULTS} yet; run `dvc repro`")
    tables = result_tables(models, params.models)
    write_text(root / REPORT / "index.html", render_page(models, tables))
    heading = [
        f"# {escape_markdown(models[0].first.data.name)}\n",
        *(f"{escape_markdown(n)}\n" for n in notes(models)),
    ]
    write_text(root / REPORT / "tables.md", "\n".join([*heading, *(table.markdown() for table in tables)]))
    for name, table in _by_file_name([*tables, *map(class_table, models)]).items():
        write_text(root / REPORT / "tables" / f"{name}.csv", _UTF8_MARK + table.csv())
        write_text(root / REPORT / "tables" / f"{name}.tex", latex_table(table, name))
    for runs in models:
        _write_plots(runs, root / PLOTS)
    write_json(root / METRICS, {runs.label: _metrics(runs) for runs in models})
    return root / REPORT / "index.html"


def _load(params: Params) -> Iterator[Runs]:
    """The results of each model that has any."""
    for name in params.models:
        if runs := _load_runs(name, RESULT, params):
            others = {one: _load_runs(name, f"{TEST_SETS}/{one}.json", params) for one in params.test_sets}
            yield replace(runs, test_sets={one: found for one, found in others.items() if found})


def _load_runs(name: str, file_name: str, params: Params) -> Runs | None:
    files = [folder / file_name for folder in seed_folders(RESULTS, name, params).values()]
    results = [Result.load(file) for file in files if file.exists()]
    if not all(same_test(results[0], other) for other in results):
        raise UserError(f"the seeds of {name} were scored on different tests; run `runner evaluate {name}`")
    return Runs(name, results) if results else None


def _by_file_name(tables: Sequence[Table]) -> dict[str, Table]:
    """Titles that would give one name, as "Table 1" and "table-1" do, get a number."""
    named: dict[str, Table] = {}
    for number, table in enumerate(tables, 1):
        name = re.sub(r"[^\w-]+", "-", table.title.lower()).strip("-")[:60] or "table"
        named[f"{name}-{number}" if name in named else name] = table
    return named


def _metrics(runs: Runs) -> dict[str, Any]:
    """One model's entry in metrics.json. Over several seeds, an accuracy is their mean."""

    def figures(found: Runs) -> dict[str, float]:
        means = {name: round(one.value, 2) for name, one in found.accuracies.items()}
        return means | {
            f"{name} sd": round(one.sd, 2) for name, one in found.accuracies.items() if one.sd is not None
        }

    if runs.first.checkpoint.model.task == "supervised":
        kept = [result.checkpoint.training["kept"]["accuracy"] for result in runs.results]
        return {"validation": {"accuracy": round(fmean(kept), 2)}, "test": figures(runs)}
    others = {f"test on {name}": figures(found) for name, found in runs.test_sets.items()}
    return {"validation": figures(runs.validation), "test": figures(runs), **others}


def _write_plots(runs: Runs, folder: Path) -> None:
    """The points of `dvc plots`: each seed's learning curve, and the test accuracy by shots."""
    for result in runs.results:
        name = runs.name if result is runs.first else f"{runs.name}.seed-{result.training_seed}"
        if curve := result.checkpoint.training.get("curve"):
            write_json(folder / "curves" / f"{name}.json", curve)
    points = [
        {"shot": score.shot, "accuracy": runs.accuracy(name).value, "ci95": score.ci95}
        for name, score in runs.scores.items()
        if score.protocol == "standard"
    ]
    if points:
        write_json(folder / "shots" / f"{runs.label}.json", points)
