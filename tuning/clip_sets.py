"""The descriptors in DATA/features, which tuning/features.py makes, as each built-in model gives them."""

import argparse
import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

# In the files, these descriptors are multiplied by the roots of these weights.
STORED_WEIGHTS = {"scene": 0.8, "parts": 1.0, "flow": 5.5, "direction": 2.0}
# V-JEPA 2's frames and size. `fast` has no files of its own: DINOv2-B stands in for its DINOv2-S.
VIDEO_SETTING = {"fast": None, "default": "16x128", "best": "16x256"}
VIDEO_DESCRIPTORS = ("pool", "tokens", "change")


@dataclass(frozen=True)
class Clips:
    """The descriptors of some clips, and each clip's class and source recording."""

    features: dict[str, Tensor]
    labels: np.ndarray
    sources: np.ndarray

    def take(self, rows: np.ndarray) -> "Clips":
        features = {name: part[rows] for name, part in self.features.items()}
        return Clips(features, self.labels[rows], self.sources[rows])

    def only(self, descriptors: Iterable[str]) -> "Clips":
        return Clips({name: self.features[name] for name in descriptors}, self.labels, self.sources)

    def of_classes(self, classes: Sequence[str] | np.ndarray) -> "Clips":
        return self.take(np.flatnonzero(np.isin(self.labels, classes)))


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """The script's arguments, with `data` and `quick`. For a quick run, `data` is None."""
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("data", nargs="?", type=Path, help="the folder that docs/benchmarks.md describes")
    choice.add_argument("--quick", action="store_true", help="a short run on generated data")
    return parser.parse_args()


def load(data: Path | None, name: str, model: str, *, test: bool = False) -> Clips:
    """A set's tuning clips, or with `test` its test classes, by which nothing may be chosen."""
    if data is None:
        return generated([*STORED_WEIGHTS, *(VIDEO_DESCRIPTORS if VIDEO_SETTING[model] else ())])
    folder = data / "features" / ("only-to-report" if test else "")
    stored, rows = load_file(folder / f"{name}.safetensors"), read_rows(folder / f"{name}.csv")
    features = {key: stored[f"default.{key}"].float() / weight**0.5 for key, weight in STORED_WEIGHTS.items()}
    if setting := VIDEO_SETTING[model]:
        features |= {key: stored[f"{setting}.{key}"].float() for key in VIDEO_DESCRIPTORS}
    labels = _window_labels(data, rows) if name == "overhead" else [row["label"] for row in rows]
    clips = Clips(features, np.array(labels), np.array([_source(name, row) for row in rows]))
    return clips.take(np.flatnonzero(clips.labels != ""))


def load_with_words(data: Path | None, name: str, model: str, *, test: bool = False) -> Clips:
    """Those of a set's clips that SigLIP 2 has embedded, with the descriptor `words` beside the others."""
    clips = load(data, name, model, test=test)
    if data is None:
        return Clips(clips.features | generated(["words"]).features, clips.labels, clips.sources)
    folder = data / "features" / ("only-to-report" if test else "")
    if not (folder / f"{name}-words.safetensors").exists():
        raise SystemExit(
            f"{folder} lacks {name}-words; make it with `python tuning/features.py DATA --words`"
        )
    position = {row["path"]: n for n, row in enumerate(read_rows(folder / f"{name}.csv"))}
    clips = clips.take(np.array([position[row["path"]] for row in read_rows(folder / f"{name}-words.csv")]))
    return Clips(
        clips.features | load_file(folder / f"{name}-words.safetensors"), clips.labels, clips.sources
    )


def name_vectors(data: Path | None, labels: Iterable[str]) -> dict[str, Tensor]:
    """SigLIP 2's vector of each name or, without `data`, vectors that suit `generated` clips."""
    if data is None:
        return {label: torch.eye(16)[n % 16] / 3 + 0.25 for n, label in enumerate(labels)}
    from runner.models.words import Names

    return Names(labels).features


def generated(descriptors: Iterable[str]) -> Clips:
    """Noisy clusters that stand in for a set: 7 classes, each with 2 cuts of 8 recordings."""
    random, rows = torch.Generator().manual_seed(0), torch.arange(7 * 16)
    features = {
        name: F.normalize(F.one_hot(rows // 16, 16) + 0.5 * torch.randn(len(rows), 16, generator=random))
        for name in descriptors
    }
    return Clips(features, (rows // 16).numpy().astype(str), (rows // 2).numpy())


def by_direction(weizmann: Clips) -> Clips:
    """weizmann's five ways of crossing the picture, each as two classes: to the left and to the right.

    The side is model-labelled, by the sign of `direction` along its first principal axis.
    """
    clips = weizmann.of_classes(["jump", "run", "side", "skip", "walk"])
    along = torch.linalg.svd(clips.features["direction"]).U[:, 0].numpy()
    return Clips(clips.features, np.char.add(clips.labels, np.where(along > 0, "+", "-")), clips.sources)


def read_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def _source(name: str, row: dict[str, str]) -> str:
    file = Path(row["path"]).stem
    patterns = {"ucf30": r"(.+)_c\d+", "jhmdb": r"(.+)_[fhlu]_[cn]m_np\d+_", "weizmann": r"([^_]+)_"}
    return re.match(patterns[name], file)[1] if name in patterns else row["path"]


def _window_labels(data: Path, windows: list[dict[str, str]]) -> list[str]:
    """The action at each window's middle, or "" near a range's ends and for the untaught `active`."""
    ranges = [row for part in ("teach", "tune") for row in read_rows(data / "overhead" / f"{part}.csv")]

    def label(window: dict[str, str]) -> str:
        middle = (float(window["start"]) + float(window["end"])) / 2
        for row in ranges:
            if (
                row["path"] == window["path"]
                and float(row["start"]) + 0.5 <= middle < float(row["end"]) - 0.5
            ):
                return "" if row["label"] == "active" else row["label"]
        return ""

    return list(map(label, windows))


def open_set_episodes(
    clips: Clips, episodes: int, *, way: int, recordings: int, cuts: int
) -> tuple[Tensor, Tensor] | None:
    """Support (E, way * recordings * cuts) and queries (E, way + 1), or None if too few classes fit.

    Each class is taught by `cuts` clips from each of `recordings` sources, and has a query from another
    source. The last query is of a class that isn't taught.
    """
    rng, classes = np.random.default_rng(0), []
    for label in np.unique(clips.labels):
        rows = np.flatnonzero(clips.labels == label)
        sources = [rows[clips.sources[rows] == source] for source in np.unique(clips.sources[rows])]
        if len(sources) > recordings and sum(len(source) >= cuts for source in sources) >= recordings:
            classes.append(sources)
    if len(classes) <= way:
        return None
    support, query = [], []
    for _ in range(episodes):
        for n, chosen in enumerate(rng.choice(len(classes), way + 1, replace=False)):
            shuffled = (classes[chosen][index] for index in rng.permutation(len(classes[chosen])))
            sources = sorted(shuffled, key=lambda source: len(source) < cuts)
            support += [rng.permutation(source)[:cuts] for source in sources[:recordings] if n < way]
            query.append(rng.choice(np.concatenate(sources[recordings:])))
    return torch.tensor(np.concatenate(support)).view(episodes, -1), torch.tensor(query).view(episodes, -1)


def split_off_pool(clips: Clips, seed: int, classes: int = 10) -> tuple[Clips, Clips]:
    """Of up to so many classes: clips to score, from a third of the sources, and a pool from the others."""
    rng = np.random.default_rng(seed)
    clips = clips.of_classes(rng.permutation(np.unique(clips.labels))[:classes])
    order, scored = rng.permutation(np.unique(clips.sources)), set()
    for label in np.unique(clips.labels):
        sources = order[np.isin(order, clips.sources[clips.labels == label])]
        scored |= set(sources[: max(2, len(sources) // 3)])
    chosen = np.isin(clips.sources, list(scored))
    return clips.take(np.flatnonzero(chosen)), clips.take(np.flatnonzero(~chosen))
