"""Whether `default` calls egogestar-other's 20 clips unknown, when egogestar's ten gestures are taught.

python benchmarks/unknown_gestures.py DATA

Those clips have no ready-made descriptors, so it embeds them and 100 gestures, which takes minutes the first
time. It runs as on a CPU without bfloat16, in int8.
"""

from measuring import data_folder, print_table
from ready_made import ready_made

# isort: split
import numpy as np
import torch
from sklearn.metrics import roc_auc_score

import fewshot
from fewshot.features import stack, take
from runner.datasets.clips import Clip
from runner.datasets.digests import with_digests
from runner.machine import Machine
from runner.models.catalog import open_model
from runner.models.embedding import Embedder
from runner.params import Hardware

GESTURES, EPISODES = 10, 300


def row(
    head: fewshot.Head, known: fewshot.Features, labels: list[str], other: fewshot.Features, shot: int
) -> list[object]:
    drawn, found = fewshot.EpisodeSampler(labels, way=GESTURES, shot=shot).draw(EPISODES), []
    classes = torch.arange(GESTURES).repeat_interleave(shot)
    for support, query in zip(torch.tensor(drawn.support), torch.tensor(drawn.query), strict=True):
        examples = fewshot.SupportSet(head, take(known, support.flatten()), classes)
        found.append(examples.classify(stack([take(known, query.flatten()), other])).novelty)
    novelty = torch.stack(found).numpy()
    untaught = np.broadcast_to(np.arange(novelty.shape[1]) >= GESTURES, novelty.shape)
    rates = f"{(novelty[~untaught] > 1).mean():.1%} / {(novelty[untaught] > 1).mean():.0%}"
    return [shot, f"{roc_auc_score(untaught.flatten(), novelty.flatten()):.3f}", rates]


if __name__ == "__main__":
    model = open_model("default")
    embedder = Embedder(model, Machine(Hardware(), torch.device("cpu"), torch.float32))
    clips, _ = ready_made(data_folder(), "egogestar", "default", 100)
    files = sorted((data_folder() / "egogestar-other").glob("*.mp4"))
    others = list(with_digests([Clip(file, file.name, "") for file in files]))
    known, other = (embedder.embed(some).features for some in (clips, others))
    print_table(
        [f"shots, in {embedder.precision}", "AUROC", "known / other called unknown"],
        (row(model.head, known, [clip.label for clip in clips], other, shot) for shot in (1, 5)),
    )
