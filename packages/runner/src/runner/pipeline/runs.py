"""Finished training runs, kept in work/runs so that none is trained twice.

A run is trained into that store, and linked from there into models/ or pretrained/. So a new seed, a change
that is taken back, or an upgrade finds the runs that still hold, even after DVC has deleted the output.
"""

import json
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from runner.datasets.digests import content_digests
from runner.errors import UserError, some
from runner.files import digest, file_digest
from runner.notes import Note
from runner.params import Params
from runner.params.schema import trains
from runner.pipeline.dvc_status import is_forced
from runner.pipeline.ownership import link, replacing, with_seeds
from runner.pipeline.provenance import Provenance, is_result_of, settings_of
from runner.pipeline.workspace import Job
from runner.progress import say
from runner.project import (
    CHECKPOINT_FILES,
    LIVE,
    MODELS,
    PRETRAINED,
    PROVENANCE,
    RECORD,
    RESUME,
    RUNS,
    WEIGHTS,
    seed_folders,
)

_SPARE = 4  # how many superseded runs stay, for each seed


@dataclass(frozen=True)
class Run:
    """One seed of one model, and the `folder` where users find its checkpoint."""

    job: Job
    folder: Path
    provenance: Provenance
    store: Path
    only_seed: bool  # whether the model has no other seeds

    @property
    def resume(self) -> Path:
        """The folder of its state while it trains. As long as that exists, the run is unfinished."""
        return RESUME / self.store.relative_to(RUNS) / digest(settings_of(self.job.model))

    @property
    def scratch(self) -> Path:
        """Where training saves the checkpoint."""
        return self.store / f"new-{self.job.model.train.seed}"

    @property
    def live(self) -> Path:
        """The folder of its curves."""
        return LIVE / (self.folder if self.folder == PRETRAINED else self.folder.relative_to(MODELS))

    def is_interrupted(self) -> bool:
        """Whether it was begun, with the same inputs and versions, and not finished."""
        started = Provenance.read(self.resume)
        return started is not None and started.satisfies(self.provenance)

    def is_in(self, folder: Path) -> bool:
        """Whether the checkpoint in `folder` is this run, and is undamaged."""
        exact = not self.only_seed  # a spread over seeds means nothing if one of them had other settings
        try:
            return is_result_of(folder, self.job.model, self.provenance, exact=exact) and _is_whole(folder)
        except UserError:
            return False

    def finished(self) -> Path | None:
        """The folder of the newest stored checkpoint that is this run, if there is one."""
        return next(filter(self.is_in, _newest_first(self.store)), None)

    def finish(self) -> None:
        """Stores what training saved in `scratch`."""
        replace(self.provenance, settings=settings_of(self.job.model)).write(self.scratch)
        _store(self.scratch, self.store)
        shutil.rmtree(self.scratch)
        shutil.rmtree(self.resume, ignore_errors=True)


@dataclass(frozen=True)
class Training:
    """The runs of one command: pre-training, every seed of a model, or one seed of it."""

    runs: list[Run]
    every_seed: bool = True

    @classmethod
    def of(cls, job: Job, params: Params, seed: str | None = None) -> Self:
        """The runs that `params` ask of `job`: all of them, or the one that `seed` names, as "seed-1"."""
        pretraining = job.model.task == "pretrain"
        folders = (
            {job.model.train.seed: PRETRAINED} if pretraining else seed_folders(MODELS, job.name, params)
        )
        store, provenance = RUNS / next(iter(folders.values())), Provenance.of(job, params.hardware.precision)
        runs = {
            f"seed-{number}": Run(job.seeded(number), place, provenance, store, only_seed=len(folders) == 1)
            for number, place in folders.items()
        }
        if seed and seed not in runs:
            raise UserError(f"{job.name} has no {seed}; `seeds` in params.yaml gives it {some(runs)}")
        return cls([runs[seed]], every_seed=False) if seed else cls(list(runs.values()))

    @property
    def output(self) -> Path:
        """The folder that holds the runs' checkpoints."""
        return self.runs[0].folder

    @property
    def folders(self) -> set[Path]:
        """The checkpoints' folders that `publish` replaces. A whole stage also empties dropped seeds'."""
        return {*(run.folder for run in self.runs), *(with_seeds(self.output) if self.every_seed else ())}

    def begin(self) -> None:
        """Marks each run that has to be trained, by making its `resume` folder. One process calls it."""
        keep_checkpoints(self.folders, self.runs[0].store)
        others = [run for run in self.runs if not run.is_interrupted()]
        again = not trains(self.runs[0].job.model) or (others == self.runs and self._is_asked_again())
        for run in others:
            shutil.rmtree(run.resume, ignore_errors=True)
            if again or not run.finished():
                run.provenance.write(run.resume)
            else:
                say(Note("already-trained", f"Keeping {run.folder}: it is already trained."))

    def unfinished(self) -> list[Run]:
        """The runs that have yet to be trained."""
        return [run for run in self.runs if run.resume.exists() or not run.finished()]

    def publish(self) -> None:
        """Puts the finished runs in their folders, and deletes the oldest superseded ones from the store."""
        finished = [folder for run in self.runs if (folder := run.finished())]
        if len(finished) < len(self.runs):
            raise UserError(f"{self.runs[0].store} was changed while {self.output} trained; run it again")
        with replacing(*self.folders) as root:
            for run, source in zip(self.runs, finished, strict=True):
                _link_checkpoint(source, root / run.folder)
        if self.every_seed:  # or the others may be training
            superseded = [folder for folder in _newest_first(self.runs[0].store) if folder not in finished]
            for folder in (*superseded[_SPARE * len(self.runs) :], self.runs[0].resume.parent):
                shutil.rmtree(folder, ignore_errors=True)

    def _is_asked_again(self) -> bool:
        """Whether a whole stage is run though it is up to date: by `dvc repro --force`, or by hand."""
        if not self.every_seed or not all(run.is_in(run.folder) for run in self.runs):
            return False
        stage = os.environ.get("DVC_STAGE")
        return not stage or is_forced(stage)


def keep_checkpoints(folders: Iterable[Path], store: Path) -> None:
    """Adds to `store` the checkpoints that these folders hold now, such as those that DVC has pulled."""
    for folder in folders:
        if (folder / RECORD).is_file():
            _store(folder, store)


def _newest_first(store: Path) -> list[Path]:
    records = sorted(store.glob(f"run-*/{RECORD}"), key=lambda file: file.stat().st_mtime_ns, reverse=True)
    return [record.parent for record in records]


def _is_whole(folder: Path) -> bool:
    """Whether the weights are those that the record was saved with."""
    expected = json.loads((folder / RECORD).read_bytes()).get("weights_digest")
    return not expected or content_digests([folder / WEIGHTS]) == [expected]


def _store(folder: Path, store: Path) -> None:
    """Links a checkpoint into `store`. A run that was just trained replaces an equal one, damaged or not."""
    files = [file_digest(file) for name in (RECORD, PROVENANCE) if (file := folder / name).exists()]
    stored = store / f"run-{digest(files)}"
    if not (stored / RECORD).exists() or folder.parent == store:
        _link_checkpoint(folder, stored)


def _link_checkpoint(source: Path, target: Path) -> None:
    for name in CHECKPOINT_FILES:
        if (source / name).exists():
            link(source / name, target / name)
