"""A classifier as one ONNX file, which carries its labels and its preprocessing."""

import json
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from runner.errors import UserError
from runner.files import atomic
from runner.models.checkpoint import Checkpoint
from runner.models.networks import Lite3DNet


class _FromFrames(nn.Module):
    """Decoded frames, uint8 RGB (B, 20, 32, 32, 3) -> probabilities (B, N)."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, frames: Tensor) -> Tensor:
        return self.net(frames.permute(0, 1, 4, 2, 3).float() / 255).softmax(dim=1)


def export_onnx(checkpoint: Checkpoint, path: Path) -> None:
    """Writes a Lite-3DCNN to `path`. Any other model is refused."""
    record, input = checkpoint.record, checkpoint.record.input
    if not isinstance(checkpoint.net, Lite3DNet):
        raise UserError(f"only Lite-3DCNN and its variants can be exported; {record.name} is not one")
    if not find_spec("onnxscript"):
        raise UserError('export needs the onnx extra: in the checkout, run pip install ".[onnx]"')
    frames = torch.zeros(2, input.frames, input.size, input.size, 3, dtype=torch.uint8)
    program = torch.onnx.export(
        _FromFrames(checkpoint.net).eval(),
        (frames,),
        input_names=["frames"],
        output_names=["probabilities"],
        dynamic_shapes=({0: "batch"},),
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    for node in program.model.graph:  # stack traces, with this machine's paths
        node.metadata_props.clear()
    preprocessing = {
        "frames": f"{input.frames}; frame i of a video of n frames is floor(i * n / {input.frames})",
        "resize": f"stretch to {input.size}x{input.size}, bilinear with antialiasing",
        "layout": "uint8 RGB (batch, frames, height, width, 3); the model scales it",
    }
    program.model.metadata_props.update(
        model=record.name, labels=json.dumps(record.classes), preprocessing=json.dumps(preprocessing)
    )
    with atomic(path) as scratch:
        program.save(scratch, external_data=False)
