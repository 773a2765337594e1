"""The unlabelled clips that an evaluation may learn from: those that share no source with a test clip."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from runner.datasets.clips import Clip, Dataset, user_path
from runner.datasets.loading import load_unlabelled
from runner.datasets.sources import recognised_source
from runner.errors import UserError
from runner.notes import Note
from runner.terminal import valid_text


def load_pool(folder: str | Path, dataset: Dataset, test: Sequence[Clip]) -> Dataset:
    """The videos below `folder`, each once, less those that are of the same recordings as the `test` clips.

    That is known of a clip that `dataset` lists too, and of one whose name starts with a test clip's source
    or whose folder is named after one. The notes say what was left out.
    """
    root = user_path(str(folder))
    if not folder or not root.is_dir():
        raise UserError(f"--unlabelled takes a folder of videos, but there is no folder {str(folder)!r}")
    found = load_unlabelled([root])
    sources = {clip.source for clip in test if clip.source}
    files = {clip.digest for clip in (*test, *(one for one in dataset.clips if one.source in sources))}
    # In UCF101's names, the recording is all that comes before the cut's number.
    sources |= {valid_text(clip.path.name).rpartition("_c")[0] for clip in test if recognised_source(clip)}
    kept: dict[str, Clip] = {}
    related, copies = [], []
    for clip in found.clips:
        path = Path(valid_text(str(clip.path.relative_to(root))))
        starts = accumulate(path.stem.split("_"), "{}_{}".format)
        if clip.digest in files or not sources.isdisjoint([*starts, *path.parent.parts]):
            related.append(str(path))
        elif kept.setdefault(clip.digest, clip) is not clip:
            copies.append(str(path))
    pool = replace(found, name=valid_text(str(folder)), clips=tuple(kept.values()))
    notes = (Note(getattr(note, "code", ""), note).about("Among the unlabelled") for note in found.notes)
    pool = replace(pool, notes=tuple(notes))
    pool = pool.naming(
        Note("leak-left-out", "Unlabelled clips of the test clips' own recordings, so left out"), related
    )
    pool = pool.naming(Note("copies", "Unlabelled clips that copy another, so left out"), copies)
    if len(pool.clips) < 2:
        message = f"at least 2 unlabelled clips are needed, but {folder} gives {len(pool.clips)}"
        raise UserError("\n  ".join([message, *pool.notes]))
    return pool
