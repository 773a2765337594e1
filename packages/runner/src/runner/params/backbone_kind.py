"""What every kind of backbone can do and say. Nothing but `build` and `image_network` imports torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import motionexcite
from runner.notes import Note
from runner.params.input import Input
from runner.progress import say

if TYPE_CHECKING:
    from torch import nn

    from runner.params.network import BackboneSettings


@dataclass(frozen=True)
class BackboneKind:
    """A frozen backbone that `motionexcite.load_backbone` knows by name. Subclasses say how theirs differ."""

    settings: "BackboneSettings"
    has_resnet_settings: ClassVar[bool] = False  # `me`, `ifme`, `spatial` and `width` apply, and Grad-CAM
    has_transformers: ClassVar[bool] = True  # it may have blocks that can run in int8
    names_its_weights: ClassVar[bool] = False  # its name alone gives a whole model, so `--model` takes it
    loads_weights: ClassVar[bool] = True  # it takes a file or a repository as `weights`
    output_is_known: ClassVar[bool] = True  # if not, only a trial shows which heads its features suit

    @staticmethod
    def defaults(name: str, given: dict[str, Any]) -> dict[str, Any]:
        """The `network` settings that hold for the backbone `name`, unless they are `given`."""
        return {"weights": None, "me": False, "ifme": False}

    def build(self, input: Input, weights: str | None, *, trains: bool) -> "nn.Module":
        """A `motionexcite.Backbone` or a plain network, filled from `weights` unless that is None.

        Raises `ValueError`, `TypeError` or `motionexcite.WeightsError` if the settings describe none.
        """
        name, options = self.settings.backbone, self.settings.backbone_options
        frames = input.model_dump(exclude={"mean", "std"})
        if taken := options.keys() & {*frames, "weights"}:
            raise ValueError(f"{min(taken)} is set under `input` or `network`, not among backbone_options")
        self._note_own_normalisation(input)
        return motionexcite.load_backbone(name, **frames, **options, **self._weights_option(weights))

    def image_network(self, input: Input, weights: str | None) -> "nn.Module":
        """The bare network for one frame, into which adapters can go."""
        raise ValueError("adapters and LoRA need one of torchvision's ResNets, or a timm/NAME")

    def pinned_base(self) -> str | None:
        """The repository, at one commit, whose weights training leaves alone; a checkpoint omits those."""
        return None

    @property
    def published_weights(self) -> list[str | None]:
        """Where each part takes its starting weights from. None stands for random ones."""
        return [self.settings.weights]

    @property
    def origin(self) -> str | None:
        """What a record says of the starting weights, or None if it has none."""
        return " and ".join(dict.fromkeys(filter(None, self.published_weights))) or None

    @property
    def starts_from_checkpoint(self) -> bool:
        """Whether `weights` names the pre-training stage's output, or another checkpoint's folder."""
        weights = self.settings.weights
        return weights is not None and (weights == "pretrained" or Path(weights).is_dir())

    @property
    def plugins(self) -> list[str]:
        """Each `module:Class` whose code it runs."""
        return []

    @property
    def unused_settings(self) -> dict[str, str]:
        """The settings of the motion modules that don't apply to it, each with the reason."""
        reason = f"it is for torchvision's ResNets, not for {self.settings.backbone}"
        return dict.fromkeys(("me", "ifme", "reduction", "excitation", "spatial", "width"), reason)

    @property
    def can_learn(self) -> bool:
        """Whether training may change it."""
        return False

    @property
    def gives_descriptors(self) -> bool:
        """Whether the settings alone show that it describes whole clips, not frames."""
        return False

    @property
    def ridge_options(self) -> dict[str, Any]:
        """The defaults of the ridge head on its features."""
        return {}

    @property
    def is_int8_safe(self) -> bool:
        """Whether it is known to lose no accuracy in int8, so that `precision: auto` may choose that."""
        return False

    def pinned(self) -> dict[str, Any]:
        """The changes to its settings after which they name the same weights in any release."""
        return {"weights": self.settings.weights and motionexcite.pin_weights(self.settings.weights)}

    def _note_own_normalisation(self, input: Input) -> None:
        if (input.mean, input.std) != (Input().mean, Input().std):
            text = "has its own normalisation, so `input`'s `mean` and `std` are unused"
            say(Note("unused-setting", f"The backbone {self.settings.backbone} {text}"))

    def _weights_option(self, weights: str | None) -> dict[str, Any]:
        return {"weights": self.settings.weights} if self.settings.weights else {}
