"""Writing all that the report stage gives."""

import re
from collections.abc import Sequence
from pathlib import Path

from runner.errors import UserError
from runner.evaluation.results import Result
from runner.files import write_json, write_text
from runner.params import Params
from runner.project import METRICS, PLOTS, REPORT, RESULT, RESULTS
from runner.report.page import notes, render_page
from runner.report.tables import class_table, escape_markdown, result_tables, score_name


def write_report(params: Params) -> Path:
    """Reports those models of `params` that have results, and gives the page's path."""
    files = [RESULTS / name / RESULT for name in params.models]
    results = [
        Result.load(file).model_copy(update={"model": file.parent.name}) for file in files if file.exists()
    ]
    if not results:
        raise UserError(f"there are no results in {RESULTS} yet; run `dvc repro`")
    tables = result_tables(results, params.models)
    write_text(REPORT / "index.html", render_page(results, tables))
    heading = [
        f"# {escape_markdown(results[0].data.name)}\n",
        *(f"{escape_markdown(n)}\n" for n in notes(results)),
    ]
    write_text(REPORT / "tables.md", "\n".join([*heading, *(table.markdown() for table in tables)]))
    for table in [*tables, *map(class_table, results)]:
        name = re.sub(r"[^\w-]+", "-", table.title.lower()).strip("-")
        write_text(
            REPORT / "tables" / f"{name}.csv", "\ufeff" + table.csv()
        )  # the mark tells Excel it is UTF-8
    _write_for_dvc(results)
    return REPORT / "index.html"


def _write_for_dvc(results: Sequence[Result]) -> None:
    write_json(METRICS, {r.model: {score_name(s): round(s.accuracy, 2) for s in r.results} for r in results})
    for kind in ("curves", "shots"):
        (PLOTS / kind).mkdir(parents=True, exist_ok=True)
    for result in results:
        if curve := result.checkpoint.training.get("curve"):
            write_json(PLOTS / "curves" / f"{result.model}.json", curve)
        if standard := [score for score in result.results if score.protocol == "standard"]:
            points = [score.model_dump(include={"shot", "accuracy", "ci95"}) for score in standard]
            write_json(PLOTS / "shots" / f"{result.model}.json", points)
