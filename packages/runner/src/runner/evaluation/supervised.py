"""Scoring a classifier on its test clips."""

from collections.abc import Sequence

import numpy as np

from fewshot.features import parts
from runner.datasets.clips import Dataset
from runner.datasets.splits import Split
from runner.errors import UserError, listing, some
from runner.evaluation.held_out import held_out, was_trained_on
from runner.evaluation.results import Result, Score, Tested
from runner.machine import Machine
from runner.models.checkpoint import Checkpoint
from runner.models.embedding import Embedder
from runner.notes import Note
from runner.params import Decoding


def evaluate_classifier(
    checkpoint: Checkpoint, dataset: Dataset, split: Split, machine: Machine, decoding: Decoding | None = None
) -> Result:
    """Scores a classifier on those of the split's test clips that it hasn't seen."""
    record, classes = checkpoint.record, checkpoint.record.classes
    if unknown := sorted({clip.label for clip in split.test} - set(classes)):
        raise UserError(f"{record.name} knows the classes {some(classes)}, and not {some(unknown)}")
    test, embedder = held_out(record, dataset, split), Embedder(checkpoint, machine, decoding)
    embedded = embedder.embed(test.clips)
    if not embedded.clips:
        raise UserError(f"no test clip of {dataset.name} can be read:{listing(embedded.unreadable)}")
    (logits,) = parts(embedded.features)
    confusion = np.zeros((len(classes), len(classes)), int)
    truth, chosen = (
        np.array([classes.index(clip.label) for clip in embedded.clips]),
        logits.argmax(dim=1).numpy(),
    )
    np.add.at(confusion, (truth, chosen), 1)
    score = Score(
        way=len(classes),
        protocol=split.method,
        accuracy=100 * np.mean(truth == chosen),
        ci95=interval_over_sources(truth == chosen, [clip.group for clip in embedded.clips]),
        per_class={classes[n]: 100 * row[n] / row.sum() for n, row in enumerate(confusion) if row.any()},
        confusion=confusion.tolist(),
    )
    tested = Tested.of(dataset, split, embedded.clips, embedded.unreadable)
    leaks: bool | None = split.leaks or test.leaks
    warnings = [*test.notes, *dataset.notes, *split.notes]
    if not was_trained_on(record, split):
        text = "The model was trained on another split or dataset, which may share these clips' sources."
        warnings.insert(0, Note("other-split", text))
    if not leaks and not (tested.sources_known and was_trained_on(record, split)):
        leaks = None
    return Result.of(
        checkpoint,
        tested.model_copy(update={"classes": classes}),
        warnings,
        results=[score],
        leaks=leaks,
        machine=machine.describe() | {"precision": embedder.precision},
    )


def interval_over_sources(correct: np.ndarray, sources: Sequence[str]) -> float:
    """Half the width of an accuracy's 95% interval, in points, from whether each clip was labelled rightly.

    Clips of one source tend to be right or wrong together, so their errors are summed before they are
    squared: the cluster-robust standard error. With a source for each clip, it is the usual binomial one.
    """
    errors = np.bincount(np.unique(sources, return_inverse=True)[1], weights=correct - correct.mean())
    return float(196 * np.linalg.norm(errors) / len(correct))
