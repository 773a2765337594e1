"""The device, the precision and the other processes that a run has."""

import os
import platform
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from importlib import metadata
from typing import Any, TypeVar

import torch
from torch import distributed

from runner.allocator import tune_allocator
from runner.datasets.workers import cores
from runner.errors import UserError
from runner.params import Hardware

T = TypeVar("T")


@dataclass(frozen=True)
class Machine:
    settings: Hardware
    device: torch.device
    dtype: torch.dtype
    rank: int = 0
    world: int = 1

    @classmethod
    def choose(cls, settings: Hardware | None = None) -> "Machine":
        """Under torchrun, this also joins the other processes."""
        tune_allocator()
        settings = settings or Hardware()
        device = _device(settings.device)
        dtype = _fastest_dtype(device) if settings.precision == "auto" else getattr(torch, settings.precision)
        if device.type == "cuda":
            torch.cuda.set_device(device)
            torch.backends.cudnn.benchmark = True
        if int(os.environ.get("WORLD_SIZE", "1")) == 1:
            return cls(settings, device, dtype)
        if not distributed.is_initialized():
            backend = "nccl" if device.type == "cuda" else "gloo"
            distributed.init_process_group(backend, timeout=timedelta(hours=2))
        return cls(settings, device, dtype, distributed.get_rank(), distributed.get_world_size())

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    @property
    def loader_workers(self) -> int:
        """On a CPU, the cores are better spent on the network."""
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
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def gather(self, own: T) -> list[T]:
        """What each process passed, in the order of their ranks."""
        every = [own] * self.world
        if self.world > 1:
            distributed.all_gather_object(every, own)
        return every

    def describe(self) -> dict[str, Any]:
        """What a result records of where it came from."""
        cuda = self.device.type == "cuda"
        name = torch.cuda.get_device_name(self.device) if cuda else f"{platform.machine()}, {cores()} cores"
        own = next(iter(metadata.packages_distributions().get("runner", [])), None)
        libraries = {
            name: metadata.version(name) for name in filter(None, (own, "torch", "torchvision", "av"))
        }
        return {
            "hardware": f"{self.device.type}: {name}",
            "precision": self.precision,
            "processes": self.world,
            "versions": {"python": platform.python_version(), **libraries},
        }


def _device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    device = torch.device(next(kind for kind in present if present[kind]) if name == "auto" else name)
    if device.type == "cuda" and device.index is None:
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    if (device.index or 0) >= present[device.type]:
        found = ", ".join(f"{count} {kind}" for kind, count in present.items() if count)
        raise UserError(f"the device {device} is not available; this machine has {found}")
    return device


def _fastest_dtype(device: torch.device) -> torch.dtype:
    """Emulated bfloat16 is slower than float32, so it is used only where the hardware has it."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else torch.float32
