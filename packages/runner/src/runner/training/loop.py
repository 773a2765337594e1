"""The training loop, for any task, on one process or many."""

import time
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import product
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

from runner.errors import UserError
from runner.machine import Machine
from runner.params.training import Training
from runner.progress import say, track
from runner.training.optimizer import build_optimizer, set_rate
from runner.training.state import Log, State
from runner.training.task import Sample, Task


class Trainer:
    def __init__(self, task: Task, settings: Training, machine: Machine) -> None:
        parts = task.timetable.parts
        if parts < machine.world:
            raise UserError(f"{machine.world} processes need as many episodes_per_step or more, got {parts}")
        self.task, self.settings, self.machine = task.to(machine.device), settings, machine
        self._own_parts = range(machine.rank, parts, machine.world)
        self._module: nn.Module = DistributedDataParallel(task) if machine.world > 1 else task
        optimizer = build_optimizer(task.parameter_groups(), settings)
        scaler = torch.amp.GradScaler(machine.device.type, enabled=machine.dtype == torch.float16)
        self.state = State(task.net, optimizer, scaler)

    def fit(self, resume_file: Path) -> Log:
        """Goes on from `resume_file`, if there is one. The network ends with its best validated weights."""
        state, timetable = self.state, self.task.timetable
        if resume_file.exists():
            state.load(resume_file)
            say(f"Resuming after {timetable.unit} {timetable.position(state.log.step)}")
        else:
            self._validate()
        log, samples = state.log, self._samples(state.log.step)
        started, saved = time.monotonic() - log.seconds, time.monotonic()
        for step in track(range(log.step, timetable.steps), "Training", timetable.steps, done=log.step):
            log.losses.append(self.step(step, samples))
            log.step = step + 1
            if log.step % timetable.validate_every == 0 or log.step == timetable.steps:
                self._validate()
            log.seconds = time.monotonic() - started
            if self.machine.rank == 0 and time.monotonic() - saved >= self.machine.settings.save_every:
                state.save(resume_file)
                saved = time.monotonic()
        self.task.net.load_state_dict(state.best)
        return log

    def step(self, step: int, samples: Iterator[Sample]) -> float:
        """One update. The host waits for the device once, to see the losses."""
        optimizer, scaler, timetable = self.state.optimizer, self.state.scaler, self.task.timetable
        self.task.train()
        losses = torch.zeros(timetable.parts, device=self.machine.device)
        for part in self._own_parts:
            losses[part] = self._backward(next(samples), step, part)
        if self.machine.world > 1:
            distributed.all_reduce(losses)
        seen = losses.cpu().numpy()
        if broken := np.flatnonzero(~np.isfinite(seen)).tolist():
            where = self.task.name_sample(step, broken[0])
            raise UserError(
                f"the loss is {seen[broken[0]]} in {where}. Lower `lr`, or set precision to float32"
            )
        set_rate(optimizer, self.settings, step, timetable.steps)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        return float(seen.mean())

    def _backward(self, sample: Sample, step: int, part: int) -> Tensor:
        # Dropout then depends on the sample alone: not on which process has it, nor on a resume.
        torch.manual_seed(np.random.SeedSequence([self.settings.seed, step, part]).generate_state(1)[0])
        module, last = self._module, part == self._own_parts[-1]
        with module.no_sync() if isinstance(module, DistributedDataParallel) and not last else nullcontext():
            with self.machine.autocast():
                loss = module(sample._replace(clips=sample.clips.to(self.machine.device, non_blocking=True)))
            share = self.machine.world / self.task.timetable.parts  # DDP divides by the processes
            self.state.scaler.scale(loss * share).backward()
        return loss.detach()

    def _samples(self, start: int) -> Iterator[Sample]:
        order = list(product(range(start, self.task.timetable.steps), self._own_parts))
        workers, pinned = self.machine.loader_workers, self.machine.device.type == "cuda"
        return iter(
            DataLoader(self.task.samples, None, sampler=order, num_workers=workers, pin_memory=pinned)
        )

    def _validate(self) -> None:
        if self.machine.world > 1:  # each process has its own BatchNorm statistics; the first one's are saved
            for buffer in self.task.buffers():
                distributed.broadcast(buffer, src=0)
        timetable = self.task.timetable
        position, end = timetable.position(self.state.log.step), timetable.position(timetable.steps)
        self.state.record(position, self.task.eval().validate())
        point = self.state.log.curve[-1]
        loss = "" if point["loss"] is None else f"loss {point['loss']:.3f}, "
        say(f"{timetable.unit} {position}/{end}: {loss}validation accuracy {point['accuracy']:.1f}%")
