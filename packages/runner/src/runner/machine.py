"""The device, the precision and the other processes that a run has."""

import atexit
import os
import platform
import warnings
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import timedelta
from importlib import metadata
from typing import Any, TypeVar

import torch
from torch import distributed

import motionexcite
from runner.datasets.workers import cores
from runner.errors import UserError
from runner.notes import Note
from runner.params import Hardware
from runner.progress import say

T = TypeVar("T")

_KINDS = ("cuda", "mps", "cpu")  # in the order that `auto` tries them
_LIBRARIES = ("fewmotion", "fewmotion-runner", "torch", "torchvision", "av")


@dataclass(frozen=True)
class Machine:
    """Where networks run: a device, the dtype that they compute in, and this process's `rank` of `world`."""

    settings: Hardware
    device: torch.device
    dtype: torch.dtype
    rank: int = 0
    world: int = 1

    @classmethod
    def choose(cls, settings: Hardware | None = None) -> "Machine":
        """The device and precision that `settings` ask for, for this process alone. It changes no setting."""
        settings = settings or Hardware()
        device = _device(settings.device)
        if settings.precision == "int8" and not motionexcite.has_int8(device):
            raise UserError(f"precision int8 needs torch's oneDNN on an x86 CPU; this is {_name(device)}")
        name = "float32" if settings.precision == "int8" else settings.precision  # of all but the products
        dtype = _fastest_dtype(device) if name == "auto" else getattr(torch, name)
        return cls(settings, device, dtype)

    def claim(self) -> "Machine":
        """Changes this process's global settings, as the command line does, and returns its Machine.

        The device becomes the current one, cuDNN times its kernels, and torchrun's processes join up.
        """
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
            torch.backends.cudnn.benchmark = True
        if int(os.environ.get("WORLD_SIZE", "1")) == 1:
            return self
        if not distributed.is_initialized():
            backend = "nccl" if self.device.type == "cuda" else "gloo"
            distributed.init_process_group(backend, timeout=timedelta(hours=2))
            atexit.register(distributed.destroy_process_group)  # or its threads may abort the exit
        return replace(self, rank=distributed.get_rank(), world=distributed.get_world_size())

    def check_processes(self) -> None:
        """Raises a UserError if there are more `processes` than GPUs."""
        processes, kind = self.settings.processes, self.device.type
        if kind != "cpu" and processes > (count := _count(kind)):
            raise UserError(
                f"hardware.processes is {processes}, but this machine has {count} {kind} device(s)"
            )

    @property
    def precision(self) -> str:
        """The dtype as params.yaml names it."""
        return str(self.dtype).removeprefix("torch.")

    @property
    def loader_workers(self) -> int:
        """How many processes load training samples. On a CPU, the cores are better spent on the network."""
        if self.settings.workers is not None:
            return self.settings.workers
        return 0 if self.device.type == "cpu" else min(8, cores() // self.settings.processes)

    @property
    def memory(self) -> int:
        """The bytes that this process may count on."""
        if self.device.type == "cuda":
            return torch.cuda.get_device_properties(self.device).total_memory
        import psutil

        return psutil.virtual_memory().total // self.settings.processes

    def autocast(self) -> AbstractContextManager[Any]:
        """A context in which networks compute in this precision."""
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def gather(self, own: T) -> list[T]:
        """What each process passed, in the order of their ranks."""
        every = [own] * self.world
        if self.world > 1:
            distributed.all_gather_object(every, own)
        return every

    def describe(self) -> dict[str, Any]:
        """What a result records of where it came from."""
        installed = ((name, next(iter(metadata.distributions(name=name)), None)) for name in _LIBRARIES)
        libraries = {name: found.version for name, found in installed if found}
        return {
            "hardware": _name(self.device),
            "precision": self.precision,
            "processes": self.world,
            "versions": {"python": platform.python_version(), **libraries},
        }


def _device(name: str) -> torch.device:
    kind = next(filter(_count, _KINDS)) if name == "auto" else name.partition(":")[0]
    index = int(name.partition(":")[2] or 0)
    if index >= _count(kind):
        found = ", ".join(f"{_count(kind)} {kind}" for kind in _KINDS if _count(kind))
        raise UserError(f"the device {name} is not available; this machine has {found}")
    if kind == "cpu":
        return torch.device(kind)
    if kind == "cuda" and ":" not in name:  # the one that the caller chose, or else this process's own
        chosen = torch.cuda.current_device() if torch.cuda.is_initialized() else 0
        index = chosen or int(os.environ.get("LOCAL_RANK", "0")) % _count(kind)
    device = torch.device(kind, index) if kind == "cuda" else torch.device(kind)
    if not (cause := _why_unusable(device)):
        return device
    if name != "auto":
        raise UserError(f"torch can't use the device {name}: {cause}")
    say(Note("no-gpu", f"Using the CPU, since torch can't use this machine's GPU: {cause}"))
    return torch.device("cpu")


def _name(device: torch.device) -> str:
    name = f"{platform.machine()}, {cores()} cores"
    return f"{device.type}: {torch.cuda.get_device_name(device) if device.type == 'cuda' else name}"


def _count(kind: str) -> int:
    if kind == "cuda":
        return torch.cuda.device_count()
    return int(kind == "cpu" or torch.backends.mps.is_available())


def _why_unusable(device: torch.device) -> str | None:
    """Runs one kernel. A GPU is counted even if its driver is too old, or torch has no kernels for it."""
    with warnings.catch_warnings(action="ignore"):
        try:
            torch.ones(1, device=device).add(1).item()
        except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
            return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def _fastest_dtype(device: torch.device) -> torch.dtype:
    """Emulated bfloat16 is slower than float32, so it is used only where the hardware has it."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if device.type == "cpu" and motionexcite.has_bfloat16() else torch.float32
