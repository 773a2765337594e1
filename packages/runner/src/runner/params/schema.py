"""params.yaml as a whole: its models, and what they inherit. docs/params.md explains each setting."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from runner.params.data import Data
from runner.params.hardware import Hardware
from runner.params.input import Input
from runner.params.network import Backbone, Network
from runner.params.section import Count, ModelName, Section, Seed, Way
from runner.params.training import EpisodicTraining, Lite3DTraining, SupervisedTraining


class FewShotModel(Section):
    task: Literal["fewshot"] = "fewshot"
    input: Input = Input()
    network: Network = Network()
    train: EpisodicTraining = EpisodicTraining()
    tables: dict[str, tuple[str, str]] = {}  # a table's title -> the row and column that this model fills


class SupervisedModel(Section):
    task: Literal["supervised"] = "supervised"
    architecture: Literal["lite3dcnn", "plain", "lstm", "bilstm", "c3d", "improved"] = "lite3dcnn"
    classes: Way | None = None
    split: Literal["sources", "clips", "listed"] | None = None
    train: Lite3DTraining = Lite3DTraining()
    tables: dict[str, tuple[str, str]] = {}

    @property
    def input(self) -> Input:
        return Input(sampling="frame_skip", frames=20, size=32, crop=32, mean=(0, 0, 0), std=(1, 1, 1))


class Pretrain(Section):
    task: Literal["pretrain"] = "pretrain"
    data: Data
    test_classes: Literal["refuse", "drop", "keep"] = "refuse"
    input: Input = Input()
    network: Backbone = Backbone()
    train: SupervisedTraining = SupervisedTraining()


class Evaluate(Section):
    way: Way = 5
    shots: tuple[Count, ...] = Field(default=(1, 5), min_length=1)
    episodes: int = Field(default=10_000, ge=1, le=10_000_000)
    seed: Seed = 0


Model = FewShotModel | SupervisedModel


class Params(Section):
    """`fewshot` and `supervised` hold what the models of that task share; `models` has it merged in."""

    data: Data
    pretrain: Pretrain | None = None
    fewshot: FewShotModel = FewShotModel()
    supervised: SupervisedModel = SupervisedModel()
    models: dict[ModelName, Annotated[Model, Field(discriminator="task")]] = Field(min_length=1)
    evaluate: Evaluate = Evaluate()
    hardware: Hardware = Hardware()

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("models"), dict):
            return given
        models = {}
        for name, own in given["models"].items():
            own = {} if own is None else own
            if isinstance(own, dict):
                task = own.get("task", "fewshot")
                shared = given.get(task) if task in ("fewshot", "supervised") else None
                own = _merged(shared if isinstance(shared, dict) else {}, own) | {"task": task}
            models[name] = own
        return given | {"models": models}


def _merged(shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """`own` over `shared`, key by key within each section. A setting that is itself a mapping is replaced."""
    both = [key for key in own if isinstance(own[key], dict) and isinstance(shared.get(key), dict)]
    return shared | own | {key: shared[key] | own[key] for key in both}
