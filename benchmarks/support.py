"""How long a support set takes to fit, to check, to answer one query and to load.

python benchmarks/support.py

The features are synthetic, with `default`'s descriptors and widths.
"""

import statistics
import sys
import tempfile

from measuring import print_table, seconds

# isort: split
import torch
from torch import Tensor
from torch.nn import functional as F

import fewshot
from fewshot.features import take
from runner.models.ridge_options import RIDGE_OPTIONS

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


def row(head: fewshot.Head, size: int) -> list[str]:
    features, labels, sources = clips(size)
    made: list[fewshot.SupportSet] = []
    fitting = seconds(lambda: made.append(fewshot.SupportSet(head, features, labels, sources)))
    support, query = made[0], take(features, slice(1))
    fitting += seconds(support.held_out_confusion)
    each = statistics.median(seconds(lambda: support.classify(query)) for _ in range(30))
    with tempfile.TemporaryDirectory() as folder:
        support.save(folder)
        loading = seconds(lambda: fewshot.SupportSet.load(folder))
    return [f"{size:,}", f"{fitting:.2f}", f"{1000 * each:.1f}", f"{loading:.2f}"]


if __name__ == "__main__":
    head, sizes = fewshot.Ridge(**RIDGE_OPTIONS["default"]), [20] if "--quick" in sys.argv else [300, 3000]
    print_table(
        ["support clips", "fit and check, s", "one query, ms", "load, s"], (row(head, n) for n in sizes)
    )
