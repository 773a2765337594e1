"""Telling the layers that were added to an image network from those that came with it.

New layers start from random weights, and so need a higher learning rate, and statistics of their own.
"""

import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn

from motionexcite.modules.excitation import IntervalFrameMotionExcitation, MotionExcitation
from motionexcite.modules.spatial import SpatialMotion

_MOTION_MODULES = (MotionExcitation, IntervalFrameMotionExcitation, SpatialMotion)
# The code that makes published image networks.
_LIBRARIES = ("torchvision.models.", "timm.models.", "transformers.", "motionexcite.modules.narrow")
_MARK = "_made_by_a_library"


@contextmanager
def marking_library_layers() -> Iterator[None]:
    """Marks each layer that torchvision, timm or transformers makes for a network of theirs in the block.

    `new_layers` then knows the others for their author's own, however the two were put together.
    """

    def mark(layer: nn.Module, *_: object) -> None:
        callers = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
        if any(frame.f_globals.get("__name__", "").startswith(_LIBRARIES) for frame in callers):
            setattr(layer, _MARK, True)

    with nn.modules.module.register_module_parameter_registration_hook(mark):
        yield


def new_layers(backbone: nn.Module) -> set[nn.Module]:
    """The modules of `backbone`, at any depth, that are in no published weights.

    Those are ME, IFME and the spatial module, and whatever a method `motion_modules()` lists by name. If
    it was built under `marking_library_layers` around a library's network, so are all unmarked modules.
    """
    layers: list[Any] = list(backbone.modules())
    added = [layer for layer in layers if isinstance(layer, _MOTION_MODULES)]
    added += [
        one for layer in layers if hasattr(layer, "motion_modules") for one in layer.motion_modules().values()
    ]
    unmarked = [layer for layer in layers if not hasattr(layer, _MARK)]
    return {*nn.ModuleList(added).modules(), *(unmarked if len(unmarked) < len(layers) else ())}


def new_tensor_names(backbone: nn.Module) -> set[str]:
    """The keys of `backbone.state_dict()` that belong to its `new_layers`."""
    new = new_layers(backbone)
    return {name for name in backbone.state_dict() if backbone.get_submodule(name.rpartition(".")[0]) in new}
