"""One HTML page that needs no other file."""

import io
import json
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
from ruamel.yaml import YAML

from runner.errors import some
from runner.evaluation.results import Result
from runner.project import GRADCAM, RESULTS, TSNE_MAP
from runner.report import charts
from runner.report.tables import Table, class_table, score_name


@dataclass(frozen=True)
class Picture:
    caption: str
    content: bytes
    kind: str = "svg+xml"

    @property
    def source(self) -> str:
        return f"data:image/{self.kind};base64,{b64encode(self.content).decode()}"


def render_page(results: Sequence[Result], tables: Sequence[Table]) -> str:
    source = Path(__file__).with_name("page.html.jinja").read_text(encoding="utf-8")
    models = [
        {"name": r.model, "figures": _figures(r), "classes": class_table(r), "provenance": _provenance(r)}
        for r in results
    ]
    return jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined).render(
        dataset=results[0].data.name,
        notes=notes(results),
        tables=tables,
        charts=_charts(results),
        models=models,
    )


def notes(results: Sequence[Result]) -> list[str]:
    """Each once, naming the models that it concerns unless it concerns all."""
    concerned = defaultdict(list)
    for result in results:
        for note in result.notes:
            concerned[note].append(result.model)
    return [
        note if len(names) == len(results) else f"{some(names)}: {note}" for note, names in concerned.items()
    ]


def _charts(results: Sequence[Result]) -> Iterator[Picture]:
    if few_shot := [result for result in results if result.results[0].shot]:
        yield Picture("Accuracy by shots, on the test classes.", charts.accuracy_by_shots(few_shot))
        maps = {r.model: json.loads((RESULTS / r.model / TSNE_MAP).read_bytes()) for r in few_shot}
        yield Picture("t-SNE of the test clips' features, for up to ten classes.", charts.tsne_maps(maps))
    for unit in ("episode", "epoch"):
        if trained := [result for result in results if result.checkpoint.training.get("unit") == unit]:
            yield Picture(
                "Learning curves. A dot marks the checkpoint kept.", charts.learning_curves(trained)
            )


def _figures(result: Result) -> Iterator[Picture]:
    score = max(result.results, key=lambda score: score.shot or 0)
    caption = f"Confusions ({score_name(score)}), in percent of each row."
    yield Picture(caption, charts.confusion(score, result.data.classes))
    if (strip := RESULTS / result.model / GRADCAM).exists():
        yield Picture("Grad-CAM for the first query of the first episode.", strip.read_bytes(), "png")


def _provenance(result: Result) -> str:
    facts = result.model_dump(mode="json", include={"data", "seed", "machine"})
    record = result.checkpoint.model_dump(mode="json")
    record["training"].pop("curve", None)
    facts |= {"params": record["model"], "training": record["training"], "weights": record["weights_digest"]}
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output, yaml.width = False, 110  # type: ignore[assignment]
    yaml.dump(facts, text)
    return text.getvalue()
