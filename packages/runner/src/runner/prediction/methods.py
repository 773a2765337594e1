"""The methods paragraph of a study, from its files of events and its saved recogniser."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from runner import __version__
from runner.annotations import Reading, Record
from runner.annotations.project import EDITS, GUESSES, is_project, load_guesses, rater_of, read_project
from runner.annotations.scoring import score
from runner.annotations.unmarked import Unmarked
from runner.datasets.clips import Clip
from runner.datasets.digests import with_digests
from runner.errors import UserError, some
from runner.models.names import RECOGNIZER
from runner.notes import Note
from runner.prediction.index import Index, Labels
from runner.summaries.files import read_together
from runner.summaries.methods import methods_paragraph


@dataclass(frozen=True)
class Methods:
    """The paragraph, and notes on what it leaves out or assumes."""

    text: str
    notes: list[Note]


def describe_study(
    files: Sequence[str | Path],
    *,
    model: str | Path | None = None,
    truth: str | Path | None = None,
    unmarked: Unmarked | None = None,
    ignore: Sequence[str] = (),
    only: Sequence[str] = (),
    **reading: Unpack[Reading],
) -> Methods:
    """How `files` were scored, each over those before it.

    Args:
        model: the folder of the saved recogniser, which knows its model and what it was taught. A
            project of `runner annotate`, as the first of `files`, knows that itself.
        truth: a person's own scoring, with which the guesses of the first of `files` are compared.
        unmarked, ignore, only: for that comparison: see `score`.
    """
    if model and not Path(model, RECOGNIZER).is_file():
        raise UserError(f"{model} is no saved recogniser; give the folder that `runner teach` wrote")
    if not truth and (unmarked or ignore or only):
        raise UserError("--unmarked, --ignore and --only are for the comparison, so they need --truth")
    read, compared = read_together(files, **reading), None
    notes, labels = list(read.notes), Labels.read(Path(model)) if model else Labels()
    rater = rater_of(Path(files[0])) if is_project(Path(files[0])) else None
    taught = _taught_by(rater) if rater and not model else []
    if truth:
        from runner.summaries.agreement import agreement_of

        guesses = rater / GUESSES if rater and (rater / GUESSES).exists() else files[0]
        scored = score(guesses, truth, unmarked=unmarked, ignore=ignore, only=only, **reading)
        if scored.edited:
            raise UserError(
                f"{files[0]} holds a person's work in {some(scored.edited, 4)}, so its agreement with {truth}"
                " isn't the model's. Compare on videos that nobody has corrected"
            )
        compared = agreement_of(scored)
        if "unused-options" not in {note.code for note in scored.notes}:
            notes = [note for note in notes if note.code != "unused-options"]
        notes += scored.notes
        if scored.labelled_only:
            text = f"{truth} doesn't say what was watched, so whole videos are compared; see --unmarked."
            notes.append(Note("watched-unsaid", text))
        in_project = with_digests([Clip(Path(one.video), one.video, "") for one in taught])
        known = {*labels.recordings, *(clip.digest for clip in in_project)}
        videos = [Clip(file, video, "") for video, file in scored.files.items()] if known else []
        if seen := [clip.name for clip in with_digests(videos) if clip.digest in known]:
            text = (
                f"The model was taught from {some(seen)}, so the agreement flatters it. Score other videos."
            )
            notes.append(Note("taught-videos", text))
    if not model:
        text = methods_paragraph(read.records.values(), taught=taught, agreement=compared)
        return Methods(text, list(dict.fromkeys(notes)))
    index = Index.read(Path(model))
    text = methods_paragraph(
        read.records.values(),
        model=index.stream_name or "",
        taught=list(labels.recordings.values()),
        split=index.selection.split,
        clips=Counter(filter(index.selection.keeps, labels.clips.values())),
        agreement=compared,
        version=index.release or __version__,
    )
    return Methods(text, list(dict.fromkeys(notes)))


def _taught_by(rater: Path) -> list[Record]:
    """What the model of a project's rater last learned from."""
    teaching = load_guesses(rater / GUESSES).get("teaching")
    records = read_project(rater / EDITS, teaching=True, steps=teaching["steps"]) if teaching else []
    return [record for record in records if record.seen_by_person]
