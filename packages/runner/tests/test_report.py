import csv
import json
import re
from pathlib import Path

import pytest

from tiny_project import write_params

HOSTILE = "=<script>alert(1)</script> $x$ | 走"


@pytest.fixture
def report(cli):
    """Reports a stored result, changed by a function."""

    def write(change, **model):
        result = json.loads((Path(__file__).parent / "format1/result.json").read_text())
        change(result)
        Path("results/hme").mkdir(parents=True, exist_ok=True)
        Path("results/hme/result.json").write_text(json.dumps(result))
        Path("results/hme/tsne.json").write_text(json.dumps({HOSTILE: [[0, 1], [1, 0]]}))
        write_params("unused", models={"hme": model})
        cli("report")
        return Path("report/index.html").read_text()

    return write


def test_names_stay_text_and_the_page_needs_no_other_file(report):
    def rename(result):
        result["data"]["name"] = result["data"]["classes"][0] = HOSTILE
        result["results"][0]["per_class"][HOSTILE] = 50

    page = report(rename, tables={"Mine": [HOSTILE, "column"]})
    assert "<script" not in page
    assert "=&lt;script&gt;alert(1)&lt;/script&gt; $x$ | 走" in page
    assert {source[:11] for source in re.findall(r'(?:src|href)="([^"]*)"', page)} == {"data:image/"}
    assert "The videos are synthetic." in page
    rows = list(csv.reader(Path("report/tables/mine.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert rows[1][0] == f"'{HOSTILE}"
    assert r"\<script\>" in Path("report/tables.md").read_text()


@pytest.mark.parametrize(
    ("split", "way", "shown"), [("hmdb51", 5, True), ("hmdb51", 3, False), (None, 5, False)]
)
def test_published_figures_stand_only_beside_their_own_benchmark(report, split, way, shown):
    def change(result):
        result["data"]["published_split"] = split
        for score in result["results"]:
            score["way"] = way

    assert ("<td>53.1</td>" in report(change)) == shown


def test_a_table_takes_the_shot_count_that_its_model_trained_at(report):
    report(
        lambda result: result["results"][1].update(accuracy=12.34, ci95=1),
        train={"shot": 2},
        tables={"T": ["r", "c"]},
    )
    assert "| r | 12.3 ± 1.0 |" in Path("report/tables.md").read_text()
    assert json.loads(Path("metrics.json").read_text())["hme"]["2-shot"] == 12.34
