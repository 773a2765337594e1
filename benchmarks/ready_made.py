"""A built-in model's features against the ready-made ones in DATA/features, which its head was tuned on.

Those are reduced to fewer components, so only their dot products can be compared. With enough clips, accuracy
on the same episodes is compared too: `--precision int8 --clips 100` measures what int8 costs.
"""

import argparse
import csv
import os
import tempfile
from pathlib import Path

from measuring import print_table

# isort: split
import torch
from safetensors.torch import load_file

import fewshot
import motionexcite
from runner.datasets.clips import Clip
from runner.datasets.demo import write_demo
from runner.datasets.digests import with_digests
from runner.machine import Machine
from runner.models.catalog import open_built_in, open_model
from runner.models.embedding import Embedder
from runner.params import Hardware
from runner.params.backbones import MOTION_WEIGHTS

EPISODES, SHOTS = 4000, (1, 5)


def ready_made(data: Path, name: str, model: str, count: int) -> tuple[list[Clip], dict[str, torch.Tensor]]:
    """Up to `count` clips, evenly spread over a set, and their ready-made descriptors at unit weight."""
    with (data / f"features/{name}.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    chosen = sorted({n * len(rows) // count for n in range(count)})
    clips = [
        Clip(data / name / row["path"], row["path"], row.get("label", ""), **times(row))
        for row in map(rows.__getitem__, chosen)
    ]
    video_model = "{frames}x{size}".format(**motionexcite.PRESETS[model][-1])
    features = {}
    for key, values in load_file(data / f"features/{name}.safetensors").items():
        setting, _, descriptor = key.partition(".")
        if setting in ("default", video_model):
            features[descriptor] = values[chosen].float() / MOTION_WEIGHTS.get(descriptor, 1) ** 0.5
    return list(with_digests(clips)), features


def times(row: dict[str, str]) -> dict[str, float]:
    return {key: float(row[key]) for key in ("start", "end") if key in row}


def accuracies(head: fewshot.Head, features: fewshot.Features, labels: list[str]) -> str:
    samplers = (fewshot.EpisodeSampler(labels, way=5, shot=shot, groups=None) for shot in SHOTS)
    evaluator = fewshot.Evaluator(head, features)
    return " / ".join(f"{evaluator.run(sampler, EPISODES).accuracy:.1f}" for sampler in samplers)


def gaps_between(ours: dict[str, torch.Tensor], theirs: dict[str, torch.Tensor]) -> dict[str, str]:
    """The mean and the largest difference of each descriptor's dot products."""
    gaps = {key: (ours[key] @ ours[key].T - theirs[key] @ theirs[key].T).abs() for key in sorted(theirs)}
    return {key: f"{gap.mean():.3f} ({gap.max():.3f})" for key, gap in gaps.items()}


def quick_run() -> None:
    """Optical flow of a few drawn clips, against a copy in 16 bits."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FEWMOTION_CACHE"] = scratch
        write_demo(Path(scratch, "demo"), clips=1)
        clips = [Clip(file, file.name, "") for file in sorted(Path(scratch).rglob("*.mp4"))[:3]]
        model = open_built_in(
            "flow",
            {
                "network": {
                    "backbone": "join",
                    "head": "ridge",
                    "backbone_options": {"parts": [{"name": "flow"}]},
                }
            },
        )
        ours = Embedder(model, Machine.choose()).embed(clips).features
        print(gaps_between(ours, {key: part.half().float() for key, part in ours.items()}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("data", nargs="?", type=Path)
    choice.add_argument("--quick", action="store_true", help="a short run on generated data")
    parser.add_argument("--model", choices=["default", "best"], default="default")
    parser.add_argument("--precision", choices=["auto", "bfloat16", "float32", "int8"], default="auto")
    parser.add_argument("--clips", type=int, default=6, help="of each set")
    parser.add_argument("--sets", nargs="+", default=["weizmann", "egogestar", "overhead"])
    given = parser.parse_args()
    if given.quick:
        return quick_run()
    machine = Machine.choose(Hardware(precision=given.precision))
    checkpoint = open_model(given.model)
    embedder = Embedder(checkpoint, machine)
    errors, scores = [], []
    for name in given.sets:
        clips, theirs = ready_made(given.data, name, given.model, given.clips)
        ours = embedder.embed(clips).features
        gaps = gaps_between(ours, theirs)
        errors.append([name, len(clips), *gaps.values()])
        labels = [clip.label for clip in clips]
        if all(labels) and min(map(labels.count, labels)) > max(SHOTS):
            scores.append([name, *(accuracies(checkpoint.head, one, labels) for one in (ours, theirs))])
    print(f"\n{given.model} in {embedder.precision}: mean (largest) difference of dot products")
    print_table(["set", "clips", *gaps], errors)
    if scores:
        print_table(["set", f"{embedder.precision}, 1 / 5 shots", "ready-made"], scores)
    return None


if __name__ == "__main__":
    main()
