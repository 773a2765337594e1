"""Trading memory and start-up time for speed: activation checkpointing, and torch.compile."""

import os
import shutil
from importlib.util import find_spec
from typing import Any

import torch
from torch import nn

import motionexcite
from runner.machine import Machine
from runner.notes import Note
from runner.params import Input
from runner.progress import say

# Work is counted in the pixels that pass through ResNet-50, whose features are this wide.
_RESNET50_DIM = 2048
_VALUES_KEPT_A_PIXEL = 430  # for the backward pass
# On an H100, compiling takes up to 2 minutes, and saves 31 ms of an episode of 400 frames at 224 pixels.
_REPAYS_COMPILING = 5000 * 400 * 224**2


def fit_to_machine(
    network: nn.Module, input: Input, machine: Machine, clips: int, batches: int, *, cached: bool = False
) -> None:
    """Sets `network` up for `batches` training batches of `clips` clips each, as the hardware settings ask.

    Left to itself, it checkpoints a ResNet that would otherwise take half the memory, and else compiles it
    where that repays the wait. With `cached`, the frozen stages are skipped, and neither pays.
    """
    settings = machine.settings
    if not isinstance(network, motionexcite.HMEResNet):
        _fit_another(network, machine)
        return
    work = 0 if cached else clips * input.frames * input.crop**2 * network.dim // _RESNET50_DIM
    too_large = work * _VALUES_KEPT_A_PIXEL * machine.dtype.itemsize > machine.memory / 2
    network.checkpointing = too_large if settings.checkpointing is None else settings.checkpointing
    if settings.compile == "auto":
        if (
            work * batches >= _REPAYS_COMPILING
            and not network.checkpointing
            and _has_compiler(machine.device)
        ):
            compile_or_go_on(network)
    elif settings.compile and (network.checkpointing or cached):
        torch._dynamo.config.recompile_limit = 64  # the blocks share one `forward`, in many shapes
        for stage in (network.layer1, network.layer2, network.layer3, network.layer4):
            for block in stage:
                block.compile(dynamic=False)
    elif settings.compile:
        network.compile(dynamic=False)


def compile_or_go_on(network: nn.Module) -> None:
    """Compiles `network` at its first call. Nobody asked for that, so a failure must not stop the run."""
    from torch._functorch import config

    say(Note("compiling", "Compiling the backbone, which takes a minute or two. `compile: false` skips it."))
    torch._dynamo.config.suppress_errors = True
    # Otherwise the backward pass is compiled at its own first call, where no error is suppressed.
    config.force_non_lazy_backward_lowering = True
    network.compile(dynamic=False)


def _fit_another(network: nn.Module, machine: Machine) -> None:
    """For a network other than HME-Net's. Its costs are unknown, so only what is asked for is done."""
    model: Any = getattr(network, "model", network)  # the timm model, inside what prepares its pixels
    is_timm = hasattr(model, "set_grad_checkpointing")
    if machine.settings.checkpointing:
        try:
            model.set_grad_checkpointing()
        except (AttributeError, AssertionError):  # timm asserts where a model lacks it
            say(Note("unused-setting", "`checkpointing` is unused: this network doesn't offer it."))
    if machine.settings.compile is True:
        (model if is_timm else network).compile(dynamic=False)


def _has_compiler(device: torch.device) -> bool:
    """Whether torch.compile can build GPU kernels: Triton does that, with a C compiler."""
    compilers = (os.environ.get("CC", ""), "gcc", "clang")
    return device.type == "cuda" and find_spec("triton") is not None and any(map(shutil.which, compilers))
