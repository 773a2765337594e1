"""Replacing the pipeline's outputs without losing a user's file.

A stage writes only files of certain names, and lists them in their folder. It leaves all other files alone.
If a file of such a name isn't as listed, a user has put it there or edited it, and the stage stops.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from runner.errors import UserError, some
from runner.files import atomic, digest, file_digest
from runner.files.listing import CONTENTS, foreign_files, list_file, list_folder
from runner.pipeline.dvc_status import is_as_locked
from runner.pipeline.experiments import original_project
from runner.project import (
    CHECKPOINT_FILES,
    GRADCAM,
    METRICS,
    MODELS,
    PLOTS,
    PRETRAINED,
    REPORT,
    RESULT,
    RESULTS,
    TEST_SETS,
    TSNE_MAP,
    WORK,
)

# The names that stages write, by the top folder. The template's .dvcignore has the checkpoints' too.
_NAMES = {
    PRETRAINED: (*CHECKPOINT_FILES, "README.txt"),
    MODELS: CHECKPOINT_FILES,
    RESULTS: (TSNE_MAP, GRADCAM, f"{TEST_SETS}/*.json", RESULT),
    REPORT: ("index.html", "tables.md", "tables/*.csv", "tables/*.tex"),
    PLOTS: ("curves/*.json", "shots/*.json"),
}


def outputs(models: Iterable[str]) -> list[Path]:
    """The files and folders that the stages write, in a project with these models."""
    own = [root / name for name in models for root in (MODELS, RESULTS)]
    return [PRETRAINED, *own, REPORT, PLOTS, METRICS]


def with_seeds(output: Path) -> list[Path]:
    """`output`, and the folders of further seeds that it holds now. Each has a list of its own."""
    return [output, *(seed for seed in sorted(output.glob("seed-*")) if seed.name[5:].isdigit())]


def stage_files(output: Path, root: Path = Path()) -> list[Path]:
    """The files of `output`, under `root`, that have names which its stage writes."""
    place = root / output
    if output == METRICS:
        return [place] if place.exists() else []
    return [file for name in _NAMES[Path(output.parts[0])] for file in sorted(place.glob(name))]


def refuse_foreign(places: Iterable[Path]) -> None:
    """Raises a UserError if writing these outputs would replace a file that a user added or edited."""
    if original_project():  # an experiment's temporary folder holds only copies
        return
    if foreign := [file for place in places for file in _foreign(place)]:
        raise UserError(
            "the pipeline would replace files that fewmotion didn't write, or that were changed since: "
            f"{some(foreign)}. Rename them, move them elsewhere, or delete them"
        )


@contextmanager
def replacing(*places: Path) -> Iterator[Path]:
    """Gives a scratch folder that stands for the project. What the block writes there replaces `places`."""
    WORK.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=WORK) as scratch:
        yield (root := Path(scratch))
        refuse_foreign(places)
        for place in places:
            if place == METRICS:
                list_file(place, root / place)
                link(root / place, place)
            else:
                _replace_folder(place, root)


def link(source: Path, target: Path) -> None:
    """Replaces the file `target` by a hard link to `source` or, where there are none, by a copy."""
    with atomic(target) as scratch:
        try:
            scratch.hardlink_to(source.resolve())
        except OSError:
            shutil.copy2(source, scratch)


def shield_from_dvc(output: Path) -> None:
    """Keeps `dvc exp run` from deleting a checkpoint's folder once its model has left params.yaml.

    DVC deletes such a folder whole, with a user's notes in it, unless a file that it tracks has a newer time.
    """
    if (output / CONTENTS).exists():
        (output / CONTENTS).touch()


def _replace_folder(place: Path, root: Path) -> None:
    """Both the old and the new files are listed while they change over, in case the process is killed."""
    new = {file.relative_to(root): file for file in stage_files(place, root)}
    if new:
        list_folder(root / place)
        place.mkdir(parents=True, exist_ok=True)
        list_folder(place, stage_files(place))
        with (place / CONTENTS).open("ab") as both:
            both.write((root / place / CONTENTS).read_bytes())
        new[place / CONTENTS] = root / place / CONTENTS
    for file in {*stage_files(place), place / CONTENTS} - new.keys():
        file.unlink(missing_ok=True)
    for target, source in new.items():
        link(source, target)
    for folder in (place / TEST_SETS, place):
        with suppress(OSError):  # it goes only if it is empty, as a dropped seed's folder may be
            folder.rmdir()


def _foreign(place: Path) -> list[Path]:
    unlisted = set(foreign_files(place))
    files = [file for file in stage_files(place) if file in unlisted]
    if (place / CONTENTS).exists():
        return files
    # An earlier release wrote no list, and that of metrics.json doesn't come with a clone.
    files = [file for file in files if not _in_old_ledger(file)]
    return [] if files and is_as_locked(Path(*place.parts[:2])) else files


def _in_old_ledger(file: Path) -> bool:
    """Whether the release before the lists noted `file`, as it is now, in work/written."""
    entry = WORK / "written" / digest(str(file))
    return entry.is_file() and file_digest(file).encode() in entry.read_bytes()
