"""params.yaml: what it may hold, and reading it."""

from runner.params.loading import load_params, override, parse, read_stored
from runner.params.schema import (
    Data,
    Decoding,
    Evaluate,
    FewShotModel,
    Hardware,
    Input,
    Model,
    Network,
    Params,
    Pretrain,
    SupervisedModel,
)

__all__ = [
    "Data",
    "Decoding",
    "Evaluate",
    "FewShotModel",
    "Hardware",
    "Input",
    "Model",
    "Network",
    "Params",
    "Pretrain",
    "SupervisedModel",
    "load_params",
    "override",
    "parse",
    "read_stored",
]
