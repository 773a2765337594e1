"""LoRA (Hu et al., 2022) through peft: a trained update of low rank beside each frozen weight."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import nn

from motionexcite.backbones.extras import require


@dataclass(frozen=True)
class LoRA:
    """Which layers of an `AdaptedNetwork` get an update, and its size. A new update is zero.

    Attributes:
        stages: the stages whose layers get one; by default, all but the stem.
        rank: of each update.
        alpha: the update is multiplied by `alpha / rank`.
        layers: the last parts of the layers' names, such as "qkv" or "conv2". By default, every linear
            layer and every convolution without groups.
    """

    stages: Sequence[str] = ()
    rank: int = 8
    alpha: float = 16
    layers: Sequence[str] = ()

    def inject(self, network: nn.Module, stages: Sequence[str]) -> None:
        """Wraps the chosen layers in the submodules `stages` of `network`, in place."""
        peft = require("peft", "LoRA")
        eligible = {
            name: name.rpartition(".")[2]
            for stage in stages
            for name, layer in network.get_submodule(stage).named_modules(prefix=stage)
            if isinstance(layer, nn.Linear) or (isinstance(layer, nn.Conv2d) and layer.groups == 1)
        }
        if unknown := set(self.layers) - set(eligible.values()):
            known = ", ".join(dict.fromkeys(eligible.values()))
            raise ValueError(f"LoRA finds no layer {min(unknown)} in its stages; they have {known}")
        targets = [name for name, last in eligible.items() if not self.layers or last in self.layers]
        config = peft.LoraConfig(r=self.rank, lora_alpha=self.alpha, target_modules=targets)
        peft.inject_adapter_in_model(config, network)


def merge_lora(network: nn.Module) -> None:
    """Puts plain layers with the summed weights in place of peft's. The old weights aren't written to."""
    layer: Any
    for name, layer in list(network.named_modules()):
        if hasattr(layer, "lora_A"):
            plain = layer.base_layer
            plain.weight = nn.Parameter(plain.weight + layer.get_delta_weight("default"), requires_grad=False)
            network.set_submodule(name, plain)
