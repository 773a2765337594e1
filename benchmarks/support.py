"""How long a support set takes to fit, to check, to answer one query and to load.

python benchmarks/support.py [DATA]

The features are synthetic, with `default`'s descriptors and widths. FEWMOTION_RELEASE names the Python of the
first release, which then runs on the same features. Its check of 3,000 clips is too slow to run.
"""

import os
import statistics
import subprocess
import sys
import tempfile

from measuring import print_table, seconds

# isort: split
import torch
from torch import Tensor
from torch.nn import functional as F

import fewshot
from fewshot.features import take

WIDTHS = {
    "scene": 768,
    "parts": 4608,
    "flow": 672,
    "direction": 672,
    "pool": 1024,
    "tokens": 1024,
    "change": 1024,
}
CLASSES, CUTS = 30, 4  # so many cuts of each recording


def clips(size: int) -> tuple[dict[str, Tensor], Tensor, Tensor]:
    torch.manual_seed(0)
    sources = torch.arange(size) // CUTS
    labels = sources % CLASSES
    features = {
        name: F.normalize(torch.randn(CLASSES, width)[labels] + 2 * torch.randn(size, width))
        for name, width in WIDTHS.items()
    }
    return features, labels, sources


def row(head: fewshot.Head, size: int, release: bool) -> list[str]:
    features, labels, sources = clips(size)
    made: list[fewshot.SupportSet] = []
    fitting = seconds(lambda: made.append(fewshot.SupportSet(head, features, labels, sources)))
    support, query, slow = made[0], take(features, slice(1)), release and size > 1000
    checked = "" if slow else f"{fitting + seconds(support.held_out_confusion):.2f}"
    each = statistics.median(seconds(lambda: support.classify(query)) for _ in range(3 if slow else 30))
    if release:
        return [f"{size:,}", checked, f"{1000 * each:.1f}", ""]
    with tempfile.TemporaryDirectory() as folder:
        support.save(folder)
        loading = seconds(lambda: fewshot.SupportSet.load(folder))
    return [f"{size:,}", checked, f"{1000 * each:.1f}", f"{loading:.2f}"]


if __name__ == "__main__":
    if release := "--release" in sys.argv:
        head = fewshot.Ridge(doubted=["direction"])
    else:
        from runner.models.catalog import open_model

        head = open_model("default").head
    print_table(
        ["support clips" + release * ", first release", "fit and check, s", "one query, ms", "load, s"],
        (row(head, size, release) for size in (300, 3000)),
    )
    if not release and (python := os.environ.get("FEWMOTION_RELEASE")):
        subprocess.run([python, __file__, "--release"], check=True)
