"""The training loop, for any task, on one process or many."""

import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from fewshot.features import to_device
from runner.errors import UserError
from runner.machine import Machine
from runner.notes import Note
from runner.params.training import Training
from runner.progress import say, track
from runner.training.harm import notice_harm
from runner.training.live import LiveCurves
from runner.training.loading import load_samples
from runner.training.optimizer import advance, build_optimizer, build_scheduler
from runner.training.state import Log, State
from runner.training.task import Sample, Task


class Trainer:
    """Trains a task's network in place. Under torchrun, each process takes its share of every step."""

    def __init__(self, task: Task, settings: Training, machine: Machine) -> None:
        parts = task.timetable.parts
        if parts < machine.world:
            raise UserError(f"{machine.world} processes need as many episodes_per_step or more, got {parts}")
        self.task, self.settings, self.machine = task.to(machine.device), settings, machine
        self._own_parts = range(machine.rank, parts, machine.world)
        self._module: nn.Module = DistributedDataParallel(task) if machine.world > 1 else task
        optimizer = build_optimizer(task.parameter_groups(), settings, machine.dtype)
        self._scheduler = build_scheduler(optimizer, settings, task.timetable.steps)
        scaler = torch.amp.GradScaler(machine.device.type, enabled=machine.dtype == torch.float16)
        self.state = State(task.net, optimizer, scaler)

    def fit(self, resume_file: Path, live: Path | None = None) -> Log:
        """Goes on from `resume_file`, if there is one. The network ends with its best validated weights.

        DVCLive keeps the curves up to date in the folder `live`, if one is given.
        """
        state, timetable, machine = self.state, self.task.timetable, self.machine
        if not self._resume(resume_file):
            self._validate()
        log = state.log
        samples = load_samples(self.task.samples, range(log.step, timetable.steps), self._own_parts, machine)
        started, saved = time.monotonic() - log.seconds, time.monotonic()
        with LiveCurves(live if machine.rank == 0 else None) as curves:
            curves.update(log.curve)
            for step in track(range(log.step, timetable.steps), "Training", timetable.steps, done=log.step):
                log.losses.append(self.step(step, samples))
                log.step = step + 1
                if timetable.validates_after(log.step):
                    self._validate()
                    curves.update(log.curve)
                log.seconds = time.monotonic() - started
                if machine.rank == 0 and time.monotonic() - saved >= machine.settings.save_every:
                    state.save(resume_file)
                    saved = time.monotonic()
        if log.kept["position"] == 0:
            text = "Training never beat the starting weights on the validation part, so those are kept."
            say(Note("no-gain", text))
        self.task.net.load_state_dict(state.best)
        return log

    def step(self, step: int, samples: Iterator[Sample]) -> dict[str, float]:
        """One update. Returns its mean "loss", and the mean of each term over this process's samples."""
        optimizer, scaler, parts = self.state.optimizer, self.state.scaler, self.task.timetable.parts
        self.task.train()
        losses = torch.zeros(parts, device=self.machine.device)
        means: dict[str, Tensor] = {}
        for part in self._own_parts:
            for name, term in self._backward(next(samples), step, part).items():
                losses[part] += term
                means[name] = means.get(name, 0) + term / len(self._own_parts)
        if self.machine.world > 1:
            distributed.all_reduce(losses)
        # The one place in a step where the host waits for the device.
        seen, terms = np.split(torch.cat([losses, torch.stack([*means.values()])]).cpu().numpy(), [parts])
        if broken := np.flatnonzero(~np.isfinite(seen)).tolist():
            where = self.task.name_sample(step, broken[0])
            raise UserError(
                f"the loss is {seen[broken[0]]} in {where}. Lower `lr`, or set precision to float32"
            )
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        advance(self._scheduler)
        return dict(zip(means, terms.tolist(), strict=True)) | {"loss": float(seen.mean())}

    def _backward(self, sample: Sample, step: int, part: int) -> dict[str, Tensor]:
        """Adds one sample's share to the gradients, and returns the terms of its loss."""
        # Dropout then depends on the sample alone: not on which process has it, nor on a resume.
        torch.manual_seed(np.random.SeedSequence([self.settings.seed, step, part]).generate_state(1)[0])
        module, last = self._module, part == self._own_parts[-1]
        with module.no_sync() if isinstance(module, DistributedDataParallel) and not last else nullcontext():
            with self.machine.autocast():
                terms = module(sample._replace(clips=to_device(sample.clips, self.machine.device)))
            share = self.machine.world / self.task.timetable.parts  # DDP divides by the processes
            self.state.scaler.scale(torch.stack([*terms.values()]).sum() * share).backward()
        return {name: term.detach().float() for name, term in terms.items()}

    def _resume(self, resume_file: Path) -> bool:
        """Loads the state of an interrupted run. Returns False if there is none that can be read."""
        if not resume_file.exists():
            return False
        try:
            self.state.load(resume_file)
        except SafetensorError:
            say(Note("damaged-state", f"{resume_file} is damaged, so training starts afresh"))
            return False
        timetable, step = self.task.timetable, self.state.log.step
        advance(self._scheduler, step)
        say(Note("resuming", f"Resuming after {timetable.unit} {timetable.position(step)}"))
        return True

    def _validate(self) -> None:
        """Adds a point to the learning curve, and warns once if training does harm."""
        if self.machine.world > 1:  # each process has its own BatchNorm statistics; the first one's are saved
            for buffer in self.task.buffers():
                distributed.broadcast(buffer, src=0)
        timetable, log = self.task.timetable, self.state.log
        position, end = timetable.position(log.step), timetable.position(timetable.steps)
        self.state.record(position, self.task.eval().validate())
        point = log.curve[-1]
        loss = "" if point["loss"] is None else f"loss {point['loss']:.3f}, "
        text = f"{timetable.unit} {position}/{end}: {loss}validation accuracy {point['accuracy']:.1f}%"
        say(Note("validation", text))
        if not log.warnings and (
            harm := notice_harm(log.curve, self.task.validation_size, timetable.unit, self.settings)
        ):
            log.warnings.append(harm)
            say(Note("harmful-training", f"Warning: {harm}"))
