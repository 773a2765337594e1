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
from runner.evaluation.results import Result, training_warnings
from runner.project import GRADCAM, RESULTS, TSNE_MAP
from runner.report import charts
from runner.report.runs import Runs
from runner.report.table import Table
from runner.report.tables import class_table
from runner.terminal import printable


@dataclass(frozen=True)
class Picture:
    """An image, held in the page itself."""

    caption: str
    content: bytes
    kind: str = "svg+xml"

    @property
    def source(self) -> str:
        return f"data:image/{self.kind};base64,{b64encode(self.content).decode()}"


def render_page(models: Sequence[Runs], tables: Sequence[Table]) -> str:
    """The page: notes, `tables`, charts of all models, and then a section for each."""
    source = Path(__file__).with_name("page.html.jinja").read_text(encoding="utf-8")
    sections = [
        {
            "name": m.label,
            "figures": _figures(m),
            "classes": class_table(m),
            "provenance": _provenance(m.first),
        }
        for m in models
    ]
    return jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined).render(
        dataset=printable(models[0].first.data.name),
        notes=notes(models),
        tables=tables,
        charts=_charts(models),
        models=sections,
    )


def notes(models: Sequence[Runs]) -> list[str]:
    """Each note once. Unless it concerns them all, it names the models, or the seeds, that it does."""
    concerned = defaultdict(list)
    for runs in models:
        by_seed = {result.training_seed: result.notes for result in runs.results}
        for name, tested in runs.test_sets.items():
            for result in tested.results:
                of_data = (note for note in result.notes if note not in training_warnings(result.checkpoint))
                by_seed.setdefault(result.training_seed, []).extend(note.about(name) for note in of_data)
        for note in dict.fromkeys(note for own in by_seed.values() for note in own):
            seeds = [seed for seed, own in by_seed.items() if note in own]
            every = len(seeds) == len(by_seed)
            concerned[printable(note)].append(runs.name if every else f"{runs.name} (seed {some(seeds)})")
    everyone = [runs.name for runs in models]
    return [note if names == everyone else f"{some(names)}: {note}" for note, names in concerned.items()]


def _charts(models: Sequence[Runs]) -> Iterator[Picture]:
    if few_shot := [runs for runs in models if runs.first.results[0].shot]:
        caption = "Accuracy by shots, on the test classes. Bars show the tables' ± or sd."
        yield Picture(caption, charts.accuracy_by_shots(few_shot))
    files = {runs.label: RESULTS / runs.name / TSNE_MAP for runs in few_shot}
    if maps := {name: json.loads(file.read_bytes()) for name, file in files.items() if file.exists()}:
        caption = "t-SNE of test clips of up to ten classes, as each model's head compares them."
        yield Picture(caption, charts.tsne_maps(maps))
    for unit in ("episode", "epoch"):
        if trained := [runs for runs in models if runs.first.checkpoint.training.get("unit") == unit]:
            caption = "Learning curves, a line for each seed. A dot marks the checkpoint that was kept."
            yield Picture(caption, charts.learning_curves(trained))


def _figures(runs: Runs) -> Iterator[Picture]:
    name = max(runs.scores, key=lambda name: runs.scores[name].shot or 0)
    caption = f"Confusions ({name}), in percent of each row."
    yield Picture(caption, charts.confusion(runs.confusion(name), runs.first.data.classes))
    if (strip := RESULTS / runs.name / GRADCAM).exists():
        yield Picture("Grad-CAM for the first query of the first episode.", strip.read_bytes(), "png")


def _provenance(result: Result) -> str:
    """What produced a result, as YAML."""
    facts = result.model_dump(mode="json", include={"data", "seed", "machine"})
    record = result.checkpoint.model_dump(mode="json")
    record["training"].pop("curve", None)
    facts |= {"params": record["model"], "training": record["training"], "weights": record["weights_digest"]}
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output, yaml.width = False, 110  # type: ignore[assignment]
    yaml.dump(facts, text)
    return text.getvalue()
