import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.axes import Axes

import fewshot
from runner.evaluation.results import Result
from runner.report import charts
from runner.report.runs import Runs
from tiny_project import write_params

HOSTILE = "=<script>alert(1)</script> $x$ | 走"
STORED = Path(__file__).parent / "format1/result.json"


def store(folder, change=lambda result: None):
    """Writes a result of format 1, changed by a function."""
    result = json.loads(STORED.read_text("utf-8"))
    change(result)
    Path("results", folder).mkdir(parents=True, exist_ok=True)
    Path("results", folder, "result.json").write_text(json.dumps(result))
    Path("results", folder, "tsne.json").write_text(json.dumps({HOSTILE + "\x1b": [[0, 1], [1, 0]]}))


def read_table(name):
    return list(
        csv.DictReader(Path(f"report/tables/{name}.csv").read_text(encoding="utf-8-sig").splitlines())
    )


@pytest.fixture
def report(cli):
    def write(change, **model):
        store("hme", change)
        write_params("unused", models={"hme": model})
        cli("report")
        return Path("report/index.html").read_text("utf-8")

    return write


def test_names_stay_text_and_the_page_needs_no_other_file(report):
    def rename(result):
        result["data"]["name"] = result["data"]["classes"][0] = HOSTILE
        result["results"][0]["per_class"][HOSTILE] = 50
        result["warnings"] = ["\x1b[2J"]

    page = report(rename, tables={"Mine": [HOSTILE, "[a_b]"], "mine!": ["50%", "\\input"]})
    assert "<script" not in page
    assert "=&lt;script&gt;alert(1)&lt;/script&gt; $x$ | 走" in page
    assert {source[:11] for source in re.findall(r'(?:src|href)="([^"]*)"', page)} == {"data:image/"}
    assert "The videos are synthetic." in page
    assert read_table("mine")[0]["model"] == f"'{HOSTILE}"
    assert r"\<script\>" in Path("report/tables.md").read_text("utf-8")
    assert "\x1b" not in page + Path("report/tables.md").read_text("utf-8")
    assert r"model & {[}a\_b{]} \\" in Path("report/tables/mine.tex").read_text("utf-8")
    assert r"\$x\$ \textbar{} 走\strut} & " in Path("report/tables/mine.tex").read_text("utf-8")
    assert r"\textbackslash{}input \\" + "\n\\midrule\n" + r"50\% & " in Path(
        "report/tables/mine-3.tex"
    ).read_text("utf-8")


@pytest.mark.parametrize(
    ("split", "way", "shown"), [("hmdb51", 5, True), ("hmdb51", 3, False), (None, 5, False)]
)
def test_published_figures_stand_only_beside_their_own_benchmark_and_with_their_caveat(
    report, split, way, shown
):
    def change(result):
        result["data"]["published_split"] = split
        result["results"][1]["shot"] = 5
        for score in result["results"]:
            score["way"] = way

    page = report(change)
    assert (
        ("<td>53.1</td>" in page) == ("<td>75.6</td>" in page) == ("runs BatchNorm on the" in page) == shown
    )


def test_a_table_takes_the_shot_count_that_its_model_trained_at(report):
    page = report(
        lambda result: result["results"][1].update(accuracy=12.344, ci95=1),
        train={"shot": 2},
        tables={"T": ["r", "c"]},
    )
    assert "| r | 12.3 ± 1.0 |" in Path("report/tables.md").read_text("utf-8")
    assert r"r & $12.3 \pm 1.0$ \\" in Path("report/tables/t.tex").read_text("utf-8")
    assert read_table("t") == [{"model": "r", "c": "12.34", "c ci95": "1.0", "c seeds": "1"}]
    assert "figure with ± is of one seed" in page
    assert json.loads(Path("metrics.json").read_text("utf-8"))["hme"]["test"]["2-shot"] == 12.34


def test_seeds_give_a_mean_and_a_spread_and_models_are_compared_in_pairs(cli):
    def confusion(right):
        return (
            np.full((6, 6), (100 - right) // 5) + np.eye(6, dtype=int) * (right - (100 - right) // 5)
        ).tolist()

    def scoring(right, seed, /, **changes):
        def change(result):
            result["results"][0].update(accuracy=right, confusion=confusion(right))
            result["checkpoint"]["model"]["train"]["seed"] = seed
            result["checkpoint"]["training"]["kept"]["position"] = 4 * (right > 40)
            result.update(changes)

        return change

    accuracies = {"base": [80, 90, 85], "new": [40, 50, 45]}
    for name, each in accuracies.items():
        for seed, right in enumerate(each):
            store(f"{name}/seed-{seed}" if seed else name, scoring(right, seed))
    store("other", scoring(60, 0, seed=1))
    write_params("unused", models={"base": {}, "new": {}, "other": {}}, seeds=3)
    cli("report")
    text = Path("report/tables.md").read_text("utf-8")
    assert "| base | 85.0 (sd 5.0, 3 seeds) |" in text
    assert re.findall(r"(.*): Training never beat the starting weights, so", text) == ["new (seed 0)"]
    assert (
        json.loads(Path("metrics.json").read_text("utf-8"))["new"]["test"].items()
        >= {"1-shot": 45, "1-shot sd": 5}.items()
    )
    assert [row["1-shot"] for row in read_table("each-seed")] == [f"{n}.0" for n in (80, 90, 85, 40, 50, 45)]
    expected = fewshot.paired_difference(
        *(list(map(confusion, accuracies[name])) for name in ("new", "base"))
    )
    pair, unpaired, _ = read_table("paired-differences")
    assert (pair["models"], pair["1-shot"], pair["1-shot high"]) == (
        "new vs base",
        "-40.0",
        f"{expected.high:.2f}",
    )
    assert unpaired["1-shot"] == "not the same episodes"
    assert "training isn't covered: other." in text
    assert [row["episodes trained"] for row in read_table("few-shot-accuracy")] == ["8"] * 3  # 4 were kept
    assert read_table("few-shot-accuracy")[0]["parameters"] == str(
        json.loads(STORED.read_text("utf-8"))["checkpoint"]["parameters"]
    )
    latex = Path("report/tables/few-shot-accuracy.tex").read_text("utf-8")
    assert r"base & $\mathbf{85.0} \pm 5.0$ &" in latex
    assert re.search(r"other & \$60.0 \\pm [\d.]+\\rlap{\$\^\\dagger\$}\$ &", latex)
    assert r"$\pm$ is the standard deviation over 3 training seeds" in latex
    assert r"\label{tab:few-shot-accuracy}" in latex
    assert r"new vs base & $-40.0\ [" in Path("report/tables/paired-differences.tex").read_text("utf-8")

    store("base/seed-2", scoring(85, 2, seed=1))
    assert "seeds of base were scored on different tests" in cli("report", status=1).err


def test_no_dot_hides_an_error_bar_and_no_bar_another(monkeypatch):
    drawn = []
    errorbar = Axes.errorbar
    monkeypatch.setattr(Axes, "errorbar", lambda *a, **k: drawn.append(errorbar(*a, **k)) or drawn[-1])
    charts.accuracy_by_shots([Runs(name, [Result.load(STORED)]) for name in "ab"])
    assert [(line.get_marker(), len(caps)) for line, caps, _ in drawn] == [("None", 2)] * 2
    assert drawn[0][0].get_xdata()[0] < 1 < drawn[1][0].get_xdata()[0]
