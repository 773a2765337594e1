"""Whose files lie in the pipeline's outputs. DVC deletes an output whole, so no user's file may be in one."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from runner.errors import UserError, some
from runner.files.ledger import Ledger, contents
from runner.pipeline.dvc_records import combined_md5, is_cached, locked_output, md5
from runner.pipeline.experiments import original_project
from runner.project import (
    GRADCAM,
    METRICS,
    MODELS,
    PLOTS,
    PRETRAINED,
    PROVENANCE,
    RECORD,
    REPORT,
    RESULT,
    RESULTS,
    TSNE_MAP,
    WEIGHTS,
    WRITTEN,
)

_LEDGER = Ledger(WRITTEN)
# A JSON file that shows by a key of its own that fewmotion wrote it, and the files written with it.
_SIGNED = {RECORD: ("weights_digest", (WEIGHTS, PROVENANCE)), RESULT: ("checkpoint", (TSNE_MAP, GRADCAM))}
PRETRAINED_README = PRETRAINED / "README.txt"
PRETRAINED_TEXT = "With a `pretrain` section in params.yaml, its checkpoint goes here.\n"


def outputs(models: Iterable[str]) -> list[Path]:
    """The files and folders that the stages replace, in a project with these models."""
    own = [root / name for name in models for root in (MODELS, RESULTS)]
    return [PRETRAINED, *own, REPORT, PLOTS, METRICS]


def refuse_foreign(places: Iterable[Path]) -> None:
    """Raises a UserError if one of these outputs holds a file that fewmotion didn't write as it now is."""
    if original_project():  # an experiment's temporary folder holds only copies
        return
    if foreign := [file for place in places for file in _foreign(place)]:
        raise UserError(
            "the pipeline replaces its outputs whole, and would delete files there that fewmotion didn't "
            f"write, or that were changed since: {some(foreign)}. Move them elsewhere, or delete them"
        )


@contextmanager
def rewriting(*places: Path) -> Iterator[None]:
    """Empties these outputs of what fewmotion wrote before, and notes what the block writes in them.

    Keep the block short: a file that a user adds while it runs would be taken for fewmotion's.
    """
    refuse_foreign(places)
    for place in places:
        for file in contents(place):
            file.unlink(missing_ok=True)
        for folder in sorted(place.glob("**/*/"), reverse=True):
            with suppress(OSError):  # it holds a file manager's litter
                folder.rmdir()
    try:
        yield
    finally:
        for place in places:
            for file in contents(place):
                _LEDGER.add(file)


def _foreign(place: Path) -> list[Path]:
    """The ledger doesn't know what came through Git or DVC, or from the release before it."""
    files = contents(place)
    if not (unknown := [file for file in files if file not in _LEDGER and not _is_signed(file)]):
        return []
    hashes = {file: md5(file) for file in files}
    locked = _as_locked(place, hashes)
    known = [file for file in unknown if file in locked or is_cached(hashes[file])]
    for file in known:
        _LEDGER.add(file)
    return [file for file in unknown if file not in known]


def _is_signed(file: Path) -> bool:
    with suppress(OSError, ValueError, TypeError):
        if file == PRETRAINED_README:
            return file.is_file() and file.read_text(encoding="utf-8") == PRETRAINED_TEXT
        for name, (key, beside) in _SIGNED.items():
            signed = file.with_name(name)
            if file.name in (name, *beside) and _is_run_folder(file.parent) and signed.is_file():
                return {"format", key} <= set(json.loads(signed.read_bytes()))
    return False


def _is_run_folder(folder: Path) -> bool:
    """Not a copy that a user made inside an output, such as models/NAME/backup."""
    folder = folder.parent if re.fullmatch(r"seed-\d+", folder.name) else folder
    return folder == PRETRAINED or folder.parent in (MODELS, RESULTS)


def _as_locked(place: Path, hashes: dict[Path, str]) -> list[Path]:
    """The files of `place` that dvc.lock records. It has one hash for a folder, so the oldest are tried."""
    entry = locked_output(place)
    for clock in ("st_mtime_ns", "st_ctime_ns"):  # a copy may keep the first, and a move changes the second
        oldest = sorted(hashes, key=lambda file: getattr(file.lstat(), clock))[: entry.get("nfiles", 1)]
        if combined_md5(place, {file: hashes[file] for file in oldest}) == entry.get("md5"):
            return oldest
    return []
