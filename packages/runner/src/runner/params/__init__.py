"""params.yaml: what it may hold, and reading it."""

from runner.params.data import Data, Decoding
from runner.params.hardware import Hardware
from runner.params.input import Input
from runner.params.loading import load_params, override, parse, read_stored
from runner.params.network import Network
from runner.params.schema import Evaluate, FewShotModel, Model, Params, Pretrain, SupervisedModel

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
