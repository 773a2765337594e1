"""Scoring a file of found events against a file of true ones."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fewshot.events.scores import EventScores, Unmarked, score_events
from runner.annotations.formats import read_ranges
from runner.annotations.locating import name_parts, plain_name, same_upload, search_videos, shared_tail
from runner.annotations.ranges import Annotations
from runner.annotations.text import loosely
from runner.errors import UserError, some


@dataclass(frozen=True)
class Scored:
    """What `score` returns: the scores, the videos that they cover, and what was left out, as sentences."""

    scores: EventScores
    videos: list[str]
    notes: list[str]


def score(
    events: str | Path,
    truth: str | Path,
    *,
    overlap: float = 0.25,
    unmarked: Unmarked | None = None,
    ignore: Sequence[str] = (),
    only: Sequence[str] = (),
    fps: float | None = None,
    tiers: str | Sequence[str] | None = None,
) -> Scored:
    """Score the file `events` against the file `truth`, each in any format that `read_ranges` reads.

    The videos that `truth` names are scored, and needn't be there. Found events labelled `unknown` are no
    events. For `overlap`, `unmarked`, `ignore` and `only`, see `fewshot.score_events`; `fps` and `tiers` go
    to whichever file needs them.
    """
    if not 0 < overlap <= 1:
        raise UserError(f"the overlap must be above 0 and at most 1, got {overlap}")
    found, true = (read_ranges(path, fps=fps, tiers=tiers) for path in (events, truth))
    if not true.videos:
        raise UserError("\n".join([f"{truth} holds no ranges", *true.notes]))
    notes = _joined_notes(found, true)
    partners = _partners(found, true)
    if found.videos and not partners:
        raise UserError(
            f"{events} and {truth} share no video: one has {some(found.videos, 3)},"
            f" and the other {some(true.videos, 3)}"
        )
    if others := [video for video in found.videos if video not in partners]:
        notes.append(
            f"Not scored, since {truth} doesn't name them (a row with a path alone would): {some(others)}"
        )
    if absent := sorted(set(true.videos) - set(partners.values())):
        notes.append(
            f"{events} has nothing for these videos, so their events count as missed: {some(absent)}"
        )
    if guesses := sum(one.status == "unreviewed" for one in true.ranges):
        notes.append(
            f"{truth} has {guesses} unreviewed events, which are a model's guesses; they count as true"
        )

    # Labels take the truth's spelling.
    true_labels, found_labels = ({one.label for one in side.ranges} for side in (true, found))
    spelling = {loosely(label): label for label in [*found_labels, *true_labels]}
    if strange := [label for label in [*ignore, *only] if loosely(label) not in spelling]:
        raise UserError(
            f"neither file has the label {strange[0]!r}; they have {some(sorted(spelling.values()), 30)}"
        )
    labels = {label: spelling[loosely(label)] for label in [*found_labels, *ignore, *only]}
    guessed: dict[str, list[tuple[float, float, str]]] = {video: [] for video in true.videos}
    unknown, unknowns = found.unknown, 0
    for one in found.ranges:
        if one.label == unknown and unknown not in true_labels:
            unknowns += 1
        elif one.video in partners:
            guessed[partners[one.video]].append((one.start, one.end, labels[one.label]))
    deleted: dict[str, list[tuple[float, float]]] = {}
    for one in true.background:
        if one.end > one.start:
            deleted.setdefault(one.video, []).append((one.start, one.end))
    scores = score_events(
        guessed,
        {
            video: [(one.start, one.end, one.label) for one in ranges]
            for video, ranges in true.by_video().items()
        },
        overlap=overlap,
        unmarked=unmarked,
        ignore={labels[label] for label in ignore},
        only={labels[label] for label in only} or None,
        background=deleted,
    )
    if unknowns:
        notes.append(f"Stretches that were found as {unknown} count as no event: {unknowns}")
    if scores.uncounted:
        notes.append(f"Found events outside the counted time are neither right nor wrong: {scores.uncounted}")
    if never := [label for label in scores.classes if label not in labels.values()]:
        notes.append(f"Never found: {some(never)}. If a label wasn't taught, leave it out with --ignore")
    if never := [label for label in scores.classes if label not in true_labels]:
        notes.append(f"Never true: {some(never)}. If a label wasn't marked, leave it out with --ignore")
    return Scored(scores, true.videos, notes)


def _joined_notes(found: Annotations, true: Annotations) -> list[str]:
    """Both files' notes. An option that one of them used is not called unused."""
    notes = list(dict.fromkeys(found.notes + true.notes))
    for idle in ("--fps is not used", "--tier is not used"):
        if not all(any(idle in note for note in side.notes) for side in (found, true)):
            notes = [note for note in notes if idle not in note]
    return notes


def _partners(found: Annotations, true: Annotations) -> dict[str, str]:
    """For each video of `found`, the same video in `true`: the same file, or else the most alike path."""
    found_files, true_files = (search_videos(side.videos, side.path)[0] for side in (found, true))
    by_file = {os.path.realpath(path): video for video, path in true_files.items()}
    partners = {
        video: by_file[file]
        for video, path in found_files.items()
        if (file := os.path.realpath(path)) in by_file
    }
    taken = set(partners.values())
    by_name: dict[str, tuple[list[str], list[str]]] = {}
    for side, videos in enumerate([set(found.videos) - set(partners), set(true.videos) - taken]):
        for video in sorted(videos):
            by_name.setdefault(plain_name(name_parts(video)[-1]), ([], []))[side].append(video)

    def likeness(ours: str, theirs: str) -> int:
        one, other = name_parts(ours), name_parts(theirs)
        files = found_files.get(ours), true_files.get(theirs)
        if not same_upload(one[-1], other[-1]) or len({file.stat().st_size for file in files if file}) > 1:
            return 0
        return shared_tail(one, other)

    for ours, theirs in by_name.values():
        fits = {(one, other): fit for one in ours for other in theirs if (fit := likeness(one, other))}
        while fits:
            one, other = max(fits, key=lambda pair: fits[pair])
            rivals = {pair: fit for pair, fit in fits.items() if pair[0] == one or pair[1] == other}
            if len(tied := [pair for pair, fit in rivals.items() if fit == fits[one, other]]) > 1:
                raise UserError(
                    f"can't tell which videos of {found.path} and {true.path} are the same:"
                    f" {some(f'{a} and {b}' for a, b in tied)}; write their folders alike in both"
                )
            partners[one] = other
            fits = {pair: fit for pair, fit in fits.items() if pair not in rivals}
    return partners
