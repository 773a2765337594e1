"""Building the network that a model's settings describe."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property, partial

from torch import Tensor, nn

import fewshot
from runner.errors import UserError
from runner.files.plugins import load_class
from runner.models.backbones import build_backbone, feature_shapes
from runner.models.encoder import unnamed
from runner.models.names import check_head_name
from runner.models.pixels import Placement, cropped
from runner.params import FewShotModel, Pretrain, SupervisedModel

HEADS: dict[str, Callable[..., fewshot.Head]] = {
    "hme": partial(fewshot.TRX, softmax="per_shot"),
    "trx": partial(fewshot.TRX, softmax="joint"),
    "prototypes": fewshot.Prototypes,
    "ridge": fewshot.Ridge,
    "otam": fewshot.OTAM,
    "bimhm": fewshot.BiMHM,
}


class BackboneNet(nn.Module):
    """A backbone, under a head or a classifier. Without `start`, no starting weights are loaded."""

    def __init__(self, model: FewShotModel | Pretrain, *, start: bool) -> None:
        super().__init__()
        self.model, self.backbone = model, build_backbone(model, start=start)

    def embed(self, clips: Tensor, placements: Sequence[Placement] | None = None) -> fewshot.Features:
        """uint8 (B, T, size, size, 3) -> the features of each clip's crop, or else of its centre."""
        input = self.model.input
        return unnamed(input.as_backbone(self.backbone)(cropped(clips, input, placements)))

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each of one clip's features, by name."""
        network, input = self.model.network, self.model.input
        if network.kind.has_resnet_settings:  # known without a trial
            return {"frames": (input.frames, self.backbone.dim)}  # type: ignore[dict-item]
        return feature_shapes(self.backbone, input, network.backbone)

    def frame_size(self, user: str) -> int:
        """D, if the backbone gives (B, T, D). Otherwise a UserError says that `user` needs that shape."""
        if list(self.shapes) != ["frames"] or len(self.shapes["frames"]) != 2:
            got = ", ".join(
                f"{name} (B, {', '.join(map(str, shape))})" for name, shape in self.shapes.items()
            )
            raise UserError(
                f"{user} needs features for each frame, (B, T, D), but the backbone "
                f"{self.model.network.backbone} gives {got.removeprefix('frames ')}; try the ridge head"
            )
        return self.shapes["frames"][-1]


class FewShotNet(BackboneNet):
    """A backbone and a few-shot head."""

    def __init__(self, model: FewShotModel, *, start: bool = True) -> None:
        super().__init__(model, start=start)
        self.dim: int | None = None  # what the head was told, if it asked
        self.head = self.new_head(model)

    def new_head(self, model: FewShotModel) -> fewshot.Head:
        """The head that `model` names, once it is clear that it can take this backbone's features."""
        network = model.network
        if needs_frames(model) and not network.kind.gives_descriptors:
            self.frame_size(f"the head {network.head}")
        elif not network.kind.output_is_known:
            _ = self.shapes  # a backbone that can't run is refused now, and not in a later stage

        def dim() -> int:
            self.dim = getattr(self.backbone, "dim", None) or next(iter(self.shapes.values()))[-1]
            return self.dim

        return build_head(model, dim)


class PretrainNet(BackboneNet):
    """HME-Net's pre-training: the mean of the frames' features, and one linear layer."""

    def __init__(self, model: Pretrain, classes: int, *, start: bool = True) -> None:
        super().__init__(model, start=start)
        self.classifier = nn.Linear(self.frame_size("pre-training"), classes)

    def classify(self, features: Tensor) -> Tensor:
        """What `embed` gave, (B, T, D) -> logits."""
        return self.classifier(features.mean(dim=1))


class Lite3DNet(nn.Module):
    """Normalised clips (B, T, 3, H, W) -> logits."""

    def __init__(self, model: SupervisedModel, classes: int) -> None:
        import lite3d

        super().__init__()
        self.network = lite3d.MODELS[model.architecture](classes)

    def forward(self, clips: Tensor) -> Tensor:
        return self.network(clips.transpose(1, 2))


def needs_frames(model: FewShotModel) -> bool:
    """Whether the head is a built-in one that compares the features of frames."""
    return model.network.head in HEADS.keys() - {"ridge"}


def build_head(model: FewShotModel, dim: Callable[[], int]) -> fewshot.Head:
    """The head that `model` names. It gets `dim` and `frames` if its constructor takes them.

    `dim` is a function, since finding the features' size may mean building the backbone.
    """
    network, options = model.network, model.network.head_options
    check_head_name(network.head)
    if needs_frames(model) and network.kind.gives_descriptors:
        raise UserError(f"motion descriptors need the ridge head, got {network.head}; try `timm/NAME` alone")
    if network.head == "ridge":
        options = network.kind.ridge_options | options
    head = HEADS.get(network.head) or load_class(network.head, fewshot.Head)  # type: ignore[type-abstract]
    accepted = inspect.signature(head).parameters
    sizes = {"dim": dim()} if "dim" in accepted else {}
    sizes |= {"frames": model.input.frames} if "frames" in accepted else {}
    try:
        return head(**sizes | options)
    except (TypeError, ValueError) as error:
        raise UserError(f"head {network.head}: {error}; its options are: {', '.join(accepted)}") from error
