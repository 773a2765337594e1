"""Activation checkpointing that counts each batch once in BatchNorm's running statistics."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint


def recomputed(block: nn.Module, x: Tensor) -> Tensor:
    """`block(x)`, keeping only `x` for the backward pass, which runs the block again."""
    return checkpoint(
        block, x, use_reentrant=False, context_fn=lambda: (nullcontext(), _scratch_buffers(block))
    )


@contextmanager
def _scratch_buffers(block: nn.Module) -> Iterator[None]:
    """Whatever the block writes to its buffers goes to copies that are then dropped."""
    buffers = [(owner, *named) for owner in block.modules() for named in owner.named_buffers(recurse=False)]
    for owner, name, buffer in buffers:
        setattr(owner, name, buffer.clone())
    try:
        yield
    finally:
        for owner, name, buffer in buffers:
            setattr(owner, name, buffer)
