"""A detector's two files: its settings in events.json, and its numbers in events.safetensors.

Format 1 had one lane of three phases a class, on windows. It is read into the same detector as format 2.
"""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from fewshot.events.decoding import Lane
from fewshot.events.examples import Kept
from fewshot.events.recordings import Recording
from fewshot.events.trust import Trust
from fewshot.events.windows import Windows

if TYPE_CHECKING:
    from fewshot.events.detector import EventDetector

FORMAT = 2
_SETTINGS, _TENSORS = "events.json", "events.safetensors"
_LANE_ARRAYS = ("columns", "transitions", "opening", "overshoot", "calibration", "templates")
_ARRAYS = ("filters", "weights", "bias", "axes", "centre")
_SPANS = ("events", "background", "guesses", "watched", "gaps", "spot_checks")
_APART = "the two files don't belong together"


def write(detector: "EventDetector", folder: str | os.PathLike[str]) -> None:
    tensors = {name: array for name in _ARRAYS if (array := getattr(detector, name)) is not None}
    lanes = [asdict(lane) for lane in detector.lanes]
    for number, lane in enumerate(lanes):
        arrays = {name: lane.pop(name) for name in _LANE_ARRAYS}
        tensors |= {f"lane {number} {name}": torch.tensor(a) for name, a in arrays.items() if a is not None}
    kept = [cast(Kept, recording.features) for recording in detector.examples]
    for name in kept[0].features if kept else ():
        tensors[f"examples {name}"] = torch.cat([one.features[name] for one in kept])
    numbers = save({name: value.contiguous() for name, value in tensors.items()})
    settings = {
        "format": FORMAT,
        "classes": detector.classes,
        "windows": asdict(detector.windows),
        "lanes": lanes,
        "points": sorted(detector.points),
        "clashes": sorted(detector.clashes),
        "from_clips": detector.from_clips,
        "trust": detector.trust and asdict(detector.trust),
        "sha256": hashlib.sha256(numbers).hexdigest(),
        "examples": [
            {name: getattr(recording, name) for name in ("duration", "name", "source", *_SPANS)}
            | {"runs": one.runs}
            for recording, one in zip(detector.examples, kept, strict=True)
        ],
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, _TENSORS).write_bytes(numbers)
    Path(folder, _SETTINGS).write_text(json.dumps(settings, default=_plain), encoding="utf-8")


def read(folder: str | os.PathLike[str]) -> dict[str, Any]:
    """The arguments of the `EventDetector` in `folder`."""
    try:
        settings, numbers = (
            json.loads(Path(folder, _SETTINGS).read_bytes()),
            Path(folder, _TENSORS).read_bytes(),
        )
        if settings["format"] == 1:
            return _format_1(settings, load(numbers))
        if settings["format"] != FORMAT:
            raise ValueError(f"it has format {settings['format']}, and this version reads up to {FORMAT}")
        if settings["sha256"] != hashlib.sha256(numbers).hexdigest():
            raise ValueError(_APART)
        return _format_2(settings, load(numbers))
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise ValueError(f"{_SETTINGS} and {_TENSORS} in {folder} can't be read: {error}") from error


def _format_2(settings: dict[str, Any], tensors: dict[str, Tensor]) -> dict[str, Any]:
    def named(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): part for name, part in tensors.items() if name.startswith(prefix)}

    lanes = [
        Lane(**lane | {name: part.numpy() for name, part in named(f"lane {number} ").items()})
        for number, lane in enumerate(settings["lanes"])
    ]
    if sorted(label for lane in lanes for label in lane.classes) != settings["classes"]:
        raise ValueError("its classes aren't those of its lanes")
    examples, features, stop = [], named("examples "), 0
    for one in settings["examples"]:
        read = [(first, end) for first, end in one.pop("runs")]
        first, stop = stop, stop + sum(end - start for start, end in read)
        spans = {name: list(map(tuple, one[name])) for name in _SPANS if one[name] is not None}
        source = tuple(one["source"]) if isinstance(one["source"], list) else one["source"]
        kept = Kept(read, {name: part[first:stop] for name, part in features.items()})
        examples.append(Recording(**one | spans | {"source": source}, features=kept))
    return {name: tensors[name] for name in _ARRAYS if name in tensors} | {
        "windows": Windows(**settings["windows"]),
        "lanes": lanes,
        "points": frozenset(settings["points"]),
        "clashes": frozenset(map(tuple, settings["clashes"])),
        "from_clips": settings["from_clips"],
        "trust": settings["trust"] and Trust(**settings["trust"]),
        "examples": examples,
    }


def _format_1(settings: dict[str, Any], tensors: dict[str, Tensor]) -> dict[str, Any]:
    """Its taps are the window itself, and the change from two windows before it to two after."""
    states, windows = 3 * len(settings["classes"]) + 1, Windows(settings["window"])
    if len(tensors["bias"]) != states:
        raise ValueError(_APART)
    model = np.arange(states), tensors["transitions"].numpy(), np.zeros(states)
    overshoot = np.full((len(settings["classes"]), 2), settings["overshoot"] / windows.step)
    lane = Lane(settings["classes"], *model, evidence=12.0, sharpness=7.0, overshoot=overshoot)
    return {name: tensors[name] for name in ("weights", "bias")} | {
        "windows": windows,
        "lanes": [lane],
        "filters": torch.tensor([[0.0, 0, 1, 0, 0], [-1, 0, 0, 0, 1]]),
        "from_clips": settings["from_clips"],
    }


def _plain(value: Any) -> Any:
    """What JSON lacks: NumPy's numbers and arrays, and a source of any type."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
