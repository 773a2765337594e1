"""A checkpoint is a folder: weights in model.safetensors, and all else in model.json. Nothing is pickled."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from runner.errors import UserError
from runner.files import atomic, file_digest, write_json
from runner.models.networks import FewShotNet, Lite3DNet, PretrainNet
from runner.models.record import FORMAT, Record
from runner.params import FewShotModel, Pretrain, read_stored


@dataclass(frozen=True)
class Checkpoint:
    record: Record
    net: nn.Module

    def few_shot(self) -> FewShotNet:
        if not isinstance(self.net, FewShotNet):
            raise UserError(
                f"{self.record.name} is a classifier with classes of its own, not a few-shot model"
            )
        return self.net

    def save(self, folder: Path) -> None:
        with atomic(folder / "model.safetensors") as scratch:
            save_tensors(self.net.state_dict(), scratch)
            record = self.record.model_copy(update={"weights_digest": file_digest(scratch)})
            write_json(folder / "model.json", record.model_dump(mode="json"))

    @classmethod
    def load(cls, folder: Path) -> "Checkpoint":
        record, weights = read_stored(Record, folder / "model.json", FORMAT), folder / "model.safetensors"
        net = _empty_network(record)
        try:
            load_weights(net, load_file(weights), folder)
        except (OSError, SafetensorError) as error:
            raise UserError(f"{weights} can't be read: {error}") from error
        if file_digest(weights) != record.weights_digest:
            raise UserError(f"{weights} is damaged, or is not the file that model.json was saved with")
        return cls(record, net.eval())


def save_tensors(tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str] | None = None) -> None:
    path.touch()
    usual = path.stat().st_mode  # safetensors would leave the file to its owner alone
    try:
        save_file(
            {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, path, metadata
        )
        path.chmod(usual)
    except SafetensorError as error:
        raise OSError(f"can't write to {path.parent}: {error}") from error


def load_weights(net: nn.Module, weights: Mapping[str, Tensor], origin: Path) -> None:
    try:
        net.load_state_dict(weights)
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()[:200]
        raise UserError(f"the weights in {origin} don't fit the network: {cause}") from error


def _empty_network(record: Record) -> nn.Module:
    if isinstance(record.model, FewShotModel):
        return FewShotNet(record.model, start=False)
    if isinstance(record.model, Pretrain):
        return PretrainNet(record.model, len(record.classes), start=False)
    return Lite3DNet(record.model, len(record.classes))
