"""Building a model's backbone, and finding out what it gives."""

import torch
from torch import nn

import motionexcite
from runner.errors import UserError
from runner.files.plugins import describe_failure
from runner.params import FewShotModel, Input, Pretrain
from runner.params.schema import trains


def build_backbone(model: FewShotModel | Pretrain, *, start: bool = True) -> nn.Module:
    """The module that holds the backbone's weights: a `motionexcite.Backbone`, or a plain network.

    With `start` it gets its starting weights; without, a checkpoint will fill it.
    """
    network = model.network
    weights = network.weights if start and not network.kind.starts_from_checkpoint else None
    try:
        return network.kind.build(model.input, weights, trains=trains(model))
    except (motionexcite.WeightsError, ImportError) as error:
        raise UserError(str(error)) from error
    except (ValueError, TypeError) as error:
        raise UserError(f"backbone {network.backbone}: {error}") from error


def feature_shapes(network: nn.Module, input: Input, name: str) -> dict[str, tuple[int, ...]]:
    """The shape of each feature of one clip, found by a trial on blank frames. `name` is for messages."""
    backbone = input.as_backbone(network).eval()
    blank = [torch.zeros(2, one.count, one.size, one.size, 3, dtype=torch.uint8) for one in backbone.inputs]
    try:
        with torch.no_grad():
            features = backbone(*blank)
    except Exception as error:
        shape = (2, input.frames, 3, input.crop, input.crop)
        raise UserError(
            f"backbone {name} fails on clips of shape {shape}: {describe_failure(error)}"
        ) from error
    for part in features.values():
        if not isinstance(part, torch.Tensor) or part.ndim < 2 or len(part) != 2:
            got = tuple(part.shape) if isinstance(part, torch.Tensor) else f"a {type(part).__name__}"
            raise UserError(f"backbone {name} must give a tensor (B, T, D), but for 2 clips it gave {got}")
    return {name: tuple(part.shape[1:]) for name, part in features.items()}
