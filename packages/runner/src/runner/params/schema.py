"""params.yaml as a whole: its models, and what they inherit. docs/params.md explains each setting."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from runner.params.backbones import BackboneKind, Preset, kind_named
from runner.params.data import Data
from runner.params.hardware import Hardware
from runner.params.input import Input
from runner.params.network import BackboneSettings, Network
from runner.params.section import MOST_EPISODES, Count, ModelName, Section, Seed, Way
from runner.params.training import EpisodicTraining, Lite3DTraining, SupervisedTraining


class FewShotModel(Section):
    """A backbone and a head that are trained, if at all, on episodes."""

    task: Literal["fewshot"] = "fewshot"
    input: Input = Input()
    network: Network = Network()
    train: EpisodicTraining = EpisodicTraining()
    tables: dict[str, tuple[str, str]] = {}  # a table's title -> the row and column that this model fills
    # True, or a file of descriptions. It is left out of a checkpoint, which can be scored either way.
    names: bool | str = Field(default=False, exclude=True)

    @property
    def descriptions(self) -> str | None:
        """The file that `names` gives, if it gives one."""
        return self.names if isinstance(self.names, str) else None

    @property
    def may_learn_names(self) -> bool:
        """Whether training may use the names. Only a user's own head can read them."""
        return bool(self.names) and self.train.episodes > 0 and self.network.head in self.network.plugins


class SupervisedModel(Section):
    """A Lite-3DCNN, or a relative of it, that learns a fixed set of classes."""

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
    """Training a backbone to classify another dataset, before few-shot models start from it."""

    task: Literal["pretrain"] = "pretrain"
    data: Data
    test_classes: Literal["refuse", "drop", "keep"] = "refuse"
    input: Input = Input()
    network: BackboneSettings = BackboneSettings()
    train: SupervisedTraining = SupervisedTraining()


class Evaluate(Section):
    """The episodes that few-shot models are scored on."""

    way: Way = 5
    shots: tuple[Count, ...] = Field(default=(1, 5), min_length=1)
    episodes: int = Field(default=10_000, ge=1, le=MOST_EPISODES)
    seed: Seed = 0


Model = FewShotModel | SupervisedModel
MOST_SEEDS = 100


def trains(model: Model | Pretrain) -> bool:
    """Whether the model learns anything: a few-shot model of no episodes is used as it starts."""
    return not isinstance(model, FewShotModel) or model.train.episodes > 0


class Params(Section):
    """`fewshot` and `supervised` hold what the models of that task share; `models` has it merged in."""

    data: Data
    test_sets: dict[ModelName, Data] = {}  # further datasets that every few-shot model is scored on
    pretrain: Pretrain | None = None
    fewshot: FewShotModel = FewShotModel()
    supervised: SupervisedModel = SupervisedModel()
    models: dict[ModelName, Annotated[Model, Field(discriminator="task")]] = Field(min_length=1)
    seeds: (
        Annotated[int, Field(ge=1, le=MOST_SEEDS)]
        | Annotated[tuple[Seed, ...], Field(min_length=1, max_length=MOST_SEEDS)]
    ) = 1
    evaluate: Evaluate = Evaluate()
    hardware: Hardware = Hardware()

    def seeds_of(self, name: str) -> tuple[int, ...]:
        """The seeds that the model `name` is trained with. One that doesn't train has only the first."""
        model, first = self.models[name], self.models[name].train.seed
        seeds = self.seeds if isinstance(self.seeds, tuple) else tuple(range(first, first + self.seeds))
        return seeds if trains(model) else seeds[:1]

    @model_validator(mode="after")
    def _seeds_are_clear(self) -> Self:
        if isinstance(self.seeds, tuple):
            if len(set(self.seeds)) < len(self.seeds):
                raise ValueError(f"seeds: must differ from each other, got {list(self.seeds)}")
            if own := [name for name, model in self.models.items() if model.train.seed]:
                raise ValueError(
                    f"seeds lists the seeds, so {own[0]}'s train.seed would be ignored. "
                    f"Remove it, or write `seeds: {len(self.seeds)}` to count on from it"
                )
        return self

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
                own = _with_shared(shared if isinstance(shared, dict) else {}, own) | {"task": task}
            models[name] = own
        return given | {"models": models}


def _with_shared(shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """A model's `own` settings over the `shared` ones, less those that are meant for another backbone."""
    ours, theirs = _backbone_kind(own), _backbone_kind(shared)
    if ours is Preset and theirs is not Preset:  # it has its own frames and head. `shot` picks a table's cell
        shared = _only(shared, "names") | {"train": _only(shared.get("train"), "shot")}
    elif ours and theirs and ours is not theirs:
        shared = shared | {"network": _only(shared["network"], "head", "head_options")}
    merged = _merged(shared, own)
    return _merged({"train": {"episodes": 0}}, merged) if (ours or theirs) is Preset else merged


def _backbone_kind(model: dict[str, Any]) -> type[BackboneKind] | None:
    """The kind of backbone that a model's unchecked settings name, if they name one."""
    name = _only(model.get("network"), "backbone").get("backbone")
    return kind_named(name) if isinstance(name, str) else None


def _only(section: object, *keys: str) -> dict[str, Any]:
    return {key: section[key] for key in keys if key in section} if isinstance(section, dict) else {}


def _merged(shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """`own` over `shared`, key by key within each section. A setting that is itself a mapping is replaced."""
    if isinstance(shared.get("input"), str) and isinstance(own.get("input"), dict):  # a name for several keys
        with suppress(ValidationError):
            shared = shared | {"input": Input.model_validate(shared["input"]).model_dump(exclude_unset=True)}
    both = [key for key in own if isinstance(own[key], dict) and isinstance(shared.get(key), dict)]
    return shared | own | {key: shared[key] | own[key] for key in both}
