"""Settings that are valid one by one, but that their model would ignore."""

from collections.abc import Iterator

from runner.errors import UserError
from runner.notes import Note
from runner.params.network import BackboneSettings
from runner.params.schema import FewShotModel, Model, Params, Pretrain, SupervisedModel

# The settings that only a ResNet takes, each with the value that switches it off.
_RESNET_ONLY = {
    "me": False,
    "ifme": False,
    "reduction": 16,
    "excitation": "normalized",
    "spatial": (),
    "width": None,
}


def check_unused(params: Params) -> list[Note]:
    """A note for each setting that has no effect. Raises `UserError` if one asks for another network.

    A setting that models share is named only if none of them uses it.
    """
    notes = list(_inherited_by_none(params))
    for name, model in params.models.items():
        shared = getattr(params, model.task)
        peers = [peer for peer in params.models.values() if peer.task == model.task]
        for key, reason in _unused(model).items():
            inherited = _given(shared, key) and _value(shared, key) == _value(model, key)
            if not (inherited and any(key not in _unused(peer) for peer in peers)):
                notes.append(_note_or_refuse(name, model, key, reason))
    if params.pretrain:
        notes += [
            _note_or_refuse("pretrain", params.pretrain, *found) for found in _unused(params.pretrain).items()
        ]
    return notes


def _inherited_by_none(params: Params) -> Iterator[Note]:
    """The shared settings of a backbone, if every model has a backbone of another kind."""
    networks = [model.network for model in params.models.values() if isinstance(model, FewShotModel)]
    inherited = {key for network in networks for key in network.model_fields_set}
    for key in sorted(params.fewshot.network.model_fields_set - inherited) if networks else ():
        text = f"fewshot: network.{key} is unused, since every model has a backbone of another kind."
        yield Note("unused-setting", text)


def _note_or_refuse(name: str, model: Model | Pretrain, key: str, reason: str) -> Note:
    """The note on one unused setting, unless it must be refused."""
    section, setting = key.split(".")
    network = getattr(model, "network", None)
    foreign = section == "network" and network and not network.kind.has_resnet_settings
    if foreign and _value(model, key) != _RESNET_ONLY.get(setting):
        raise UserError(f"{name}: {key} can't be used, since {reason}. Remove it")
    return Note("unused-setting", f"{name}: {key} is unused, since {reason}.")


def _unused(model: Model | Pretrain) -> dict[str, str]:
    """The settings that were given and have no effect: "section.setting" -> why."""
    found = dict(_unused_in_training(model))
    if not isinstance(model, SupervisedModel):
        found |= _unused_in_network(model.network)
    return {key: reason for key, reason in found.items() if _given(model, key)}


def _unused_in_network(network: BackboneSettings) -> Iterator[tuple[str, str]]:
    if not network.kind.has_resnet_settings:
        for setting, reason in network.kind.unused_settings.items():
            if getattr(network, setting):  # `me: false` holds for any backbone
                yield f"network.{setting}", reason
    elif not (network.me or network.ifme):
        yield "network.excitation", "`me` and `ifme` are false"
        if not network.spatial:
            yield "network.reduction", "there is no motion module"
    if not network.kind.loads_weights and network.weights and not network.kind.starts_from_checkpoint:
        yield "network.weights", "a plugin loads its own weights, unless they are a checkpoint's folder"


def _unused_in_training(model: Model | Pretrain) -> Iterator[tuple[str, str]]:
    if model.train.optimizer != "sgd" and not model.train.momentum:
        yield "train.momentum", "0 leaves Adam's at 0.9"
    if isinstance(model, SupervisedModel) and model.train.flip and not model.train.augment:
        yield "train.flip", "`augment` is false"
    if not isinstance(model, FewShotModel):
        return
    train, network = model.train, model.network
    if train.optimizer != "sgd" and train.scale_lr:
        yield "train.scale_lr", "only SGD's rate is scaled"
    if train.freeze_batchnorm and not (network.spatial or network.me or network.ifme or network.adapters):
        yield "train.separate_batchnorm", "`freeze_batchnorm` is true"
    if not network.kind.can_learn:
        for setting in ("backbone_lr", "separate_batchnorm"):
            yield f"train.{setting}", "the backbone is frozen; see `trainable` in its options"
    if (network.adapters or network.lora) and not network.backbone_options.get("trainable"):
        yield "train.backbone_lr", "only adapters and LoRA learn, at `lr`; see `trainable` in its options"
    if not train.episodes:  # the seed still draws its weights, and `shot` picks its cell in a table
        for setting in sorted(train.model_fields_set - {"episodes", "seed", "shot"}):
            yield f"train.{setting}", "`episodes` is 0"


def _given(model: Model | Pretrain, key: str) -> bool:
    section, setting = key.split(".")
    return setting in getattr(model, section).model_fields_set


def _value(model: Model | Pretrain, key: str) -> object:
    section, setting = key.split(".")
    return getattr(getattr(model, section), setting)
