"""Every setting, with its type, range and default. docs/params.md explains them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

Count = Annotated[int, Field(ge=1, strict=True)]
Seed = Annotated[int, Field(ge=0, strict=True)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Pixels = Annotated[int, Field(ge=16, le=1024)]
Way = Annotated[int, Field(ge=2)]
ModelName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        given = {} if given is None else given  # a heading with nothing under it
        if isinstance(given, dict) and (unknown := [key for key in given if key not in cls.model_fields]):
            raise ValueError(f"unknown key {unknown[0]!r}; allowed: {', '.join(cls.model_fields)}")
        return given


class Decoding(Section):
    decoder: Literal["pyav", "decord"] = "pyav"
    timeout: float = Field(default=300, gt=0)
    skip_unreadable: bool = False


class Data(Decoding):
    videos: str
    splits: str | None = None
    fold: Count | None = None


class Hardware(Section):
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    workers: Count | None = None
    checkpointing: bool | None = None
    compile: bool = False
    processes: Count = 1
    nodes: Count = 1
    rendezvous: str | None = None
    launcher: tuple[str, ...] = ()
    save_every: float = Field(default=120, ge=0)

    @model_validator(mode="after")
    def _can_meet(self) -> Self:
        if self.nodes > 1 and not self.rendezvous:
            raise ValueError(f"{self.nodes} nodes need rendezvous, the HOST:PORT of one of them")
        return self


class Input(Section):
    """How a video becomes what a network sees. A checkpoint carries its own."""

    sampling: Literal["tsn", "frame_skip", "pairs"] = "tsn"
    frames: int = Field(default=8, ge=1, le=64)
    size: Pixels = 256
    crop: Pixels = 224
    fit: Literal["stretch", "pad"] = "stretch"
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.crop > self.size:
            raise ValueError(f"crop must be at most size ({self.size}), got {self.crop}")
        if self.sampling == "pairs" and self.frames % 2:
            raise ValueError(f"pairs need an even number of frames, got {self.frames}")
        if min(self.std) <= 0:
            raise ValueError(f"std must be above 0, got {list(self.std)}")
        return self


class Backbone(Section):
    backbone: str = "resnet50"
    backbone_options: dict[str, Any] = {}
    weights: str | None = "timm/resnet50.tv_in1k"
    me: bool = True
    ifme: bool = True
    reduction: Count = 16

    @model_validator(mode="before")
    @classmethod
    def _own_weights(cls, given: Any) -> Any:
        """Unless told otherwise, a backbone starts from the weights that were published with it."""
        if not isinstance(given, dict) or not isinstance(name := given.get("backbone"), str):
            return given
        published = None if ":" in name else name if name.startswith("timm/") else f"timm/{name}.tv_in1k"
        return {"weights": published} | given


class Network(Backbone):
    head: str = "hme"
    head_options: dict[str, Any] = {}


class Training(Section):
    seed: Seed = 0
    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    lr: float = Field(default=0.001, gt=0)
    momentum: Fraction = 0
    weight_decay: float = Field(default=0, ge=0)
    schedule: Literal["constant", "cosine"] = "constant"
    label_smoothing: Fraction = 0
    flip: bool = True


class EpisodicTraining(Training):
    episodes: Seed = 100_000
    episodes_per_step: Count = 16
    way: Way = 5
    shot: Count = 5
    queries: Count = 5
    backbone_lr: float | None = Field(default=None, gt=0)
    freeze: Literal["stem", "layer1", "layer2", "layer3"] | None = None
    freeze_batchnorm: bool = False
    cached_views: Count | None = None
    validate_every: Count = 5000
    validation_episodes: Count = 1000

    @model_validator(mode="after")
    def _has_something_to_cache(self) -> Self:
        if self.cached_views and not self.freeze:
            raise ValueError("cached_views caches the output of frozen stages, so it needs freeze")
        return self


class SupervisedTraining(Training):
    optimizer: Literal["sgd", "adam", "adamw"] = "adam"
    epochs: Count = 80
    batch_size: int = Field(default=32, ge=2)


class Lite3DTraining(SupervisedTraining):
    augment: bool = False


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
