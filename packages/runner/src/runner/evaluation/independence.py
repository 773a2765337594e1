"""Refusing a user's network whose answer for one clip depends on the other clips of its batch."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

import fewshot
import motionexcite
from runner.errors import UserError
from runner.params import Network

_TRIAL_CLIPS = 4


@contextmanager
def refusing_leaks() -> Iterator[None]:
    """Turns the `fewshot.LeakError` that an `Evaluator` raises for such a head into a UserError."""
    try:
        yield
    except fewshot.LeakError as error:
        raise UserError(str(error)) from error


def backbone_plugins(network: Network) -> list[str]:
    """The user's own classes that run inside the backbone. Only those need checking."""
    return [name for name in network.plugins if name != network.head]


def check_backbone(backbone: motionexcite.Backbone, network: Network, device: torch.device) -> None:
    """Raises a UserError if `backbone`, which `network` describes, mixes the clips of a batch."""
    generator, backbone = torch.Generator().manual_seed(0), backbone.eval().to(device)
    clips = {}
    for number, one in enumerate(backbone.inputs):
        # Each frame gets a colour of its own, since clips of pure noise look alike once they are pooled.
        colours = torch.randint(192, (_TRIAL_CLIPS, one.count, 1, 1, 3), generator=generator)
        noise = torch.randint(64, (_TRIAL_CLIPS, one.count, one.size, one.size, 3), generator=generator)
        clips[str(number)] = (colours + noise).to(device, torch.uint8)
    name = f"the backbone, with {' and '.join(backbone_plugins(network))},"
    with refusing_leaks():
        fewshot.check_independent(lambda batch: backbone(*batch.values()), clips, name=name)
