"""A checkpoint is a folder: weights in model.safetensors, and all else in model.json. Nothing is pickled."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

import fewshot
import motionexcite
from motionexcite.modules.new_layers import new_tensor_names
from runner.datasets.digests import content_digests
from runner.errors import UserError
from runner.files import atomic, file_digest, write_json
from runner.files.plugins import search_project_of
from runner.models.networks import BackboneNet, FewShotNet, Lite3DNet, PretrainNet, build_head
from runner.models.record import FORMAT, ModelRecord
from runner.notes import Note
from runner.params import FewShotModel, Pretrain, SupervisedModel, read_stored
from runner.project import RECORD, WEIGHTS


class Checkpoint:
    """A model: its record, and weights that are loaded only when something needs them.

    The weights are those of `net`, or else those in the safetensors `file`. With neither, the model is a
    published one, whose settings name all its weights at a pinned revision.
    """

    def __init__(
        self, record: ModelRecord, net: nn.Module | None = None, *, file: Path | None = None
    ) -> None:
        self.record, self._given, self._file = record, net, file
        self._stored_head = file is not None  # false once the head has been replaced

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Opens what `save` wrote."""
        search_project_of(folder)
        record = read_stored(ModelRecord, folder / RECORD, FORMAT)
        if not record.weights_digest and is_published(record.model):
            return cls(record)
        checkpoint = cls(record, file=(folder / WEIGHTS).absolute())
        _ = checkpoint._summary  # a damaged file is refused now
        return checkpoint

    def save(self, folder: Path) -> None:
        """Writes model.json and, unless it is a published model, model.safetensors.

        Of an adapted model, that holds only what was trained, and names the published rest by its commit.
        """
        if self._given is None and self._file is None:
            return write_json(folder / RECORD, self.record.model_dump(mode="json"))
        with atomic(folder / WEIGHTS) as scratch:
            tensors, base = self.net.state_dict(), None
            if isinstance(self.net, BackboneNet) and (base := self.net.model.network.kind.pinned_base()):
                tensors = {name: tensors[name] for name in tensors.keys() - _base_names(self.net)}
            summary = {
                "base": base,
                "dim": getattr(self.net, "dim", None),
                "backbone": self.backbone().fingerprint(),
            }
            save_tensors(tensors, scratch, {"summary": json.dumps(summary)})
            record = self.record.model_copy(update={"weights_digest": file_digest(scratch)})
            return write_json(folder / RECORD, record.model_dump(mode="json"))

    @cached_property
    def net(self) -> nn.Module:
        """The whole network. Building it takes seconds, which `head` and cached features don't need."""
        return self._build()

    @cached_property
    def head(self) -> fewshot.Head:
        """The few-shot head, ready for inference. A classifier has none, and is refused."""
        if not isinstance(model := self.record.model, FewShotModel):
            raise UserError(
                f"{self.record.name} is a classifier with classes of its own, not a few-shot model"
            )
        if isinstance(self._given, FewShotNet):
            return self._given.head
        head = build_head(model, lambda: self._summary.get("dim") or self.net.dim)  # type: ignore[arg-type,return-value]
        if self._file and self._stored_head:
            stored = {name.removeprefix("head."): value for name, value in self._read("head.")[0].items()}
            load_weights(head, stored, self._file.parent)
        return head.eval()

    def with_head(self, head: str) -> Self:
        """The same backbone under another head, which must need no training."""
        _, model = self.head, self.record.model
        assert isinstance(model, FewShotModel)
        # `scales` stands in for weights that the old head lacked, so it goes with that head.
        options = {key: value for key, value in model.network.backbone_options.items() if key != "scales"}
        changes = {"head": head, "head_options": {}, "backbone_options": options}
        network = model.network.model_copy(update=changes)
        model = model.model_copy(update={"network": network})
        record = self.record.model_copy(update={"name": f"{self.record.name}+{head}", "model": model})
        changed = type(self)(record, self._given, file=self._file)
        changed._stored_head = False
        if isinstance(self._given, FewShotNet):
            self._given.head = self._given.new_head(model).eval()
        if any(weight.requires_grad for weight in changed.head.parameters()):
            raise UserError(f"the head {head} has weights to learn; name it in params.yaml, and train it")
        if not network.kind.output_is_known:
            _ = changed.net  # only a trial shows whether their features suit the head
        return changed

    def backbone(self) -> "motionexcite.Backbone":
        """What turns frames into features or, for a classifier, into logits."""
        net = vars(self).get("net") or self._build()  # not kept, so that a faster copy can replace it
        return self.record.input.as_backbone(net.backbone if isinstance(net, FewShotNet) else net)

    def weights_key(self) -> str:
        """A hash of the backbone's weights, for the cache. A published model's is empty: its settings do."""
        if self._given is not None:
            return self.backbone().fingerprint()
        return self._summary.get("backbone", self.record.weights_digest)

    @property
    def seen_labels(self) -> list[str]:
        """The action benchmarks whose labels its published weights were trained on, going by their names."""
        if isinstance(model := self.record.model, SupervisedModel):
            return []
        names = filter(None, model.network.kind.published_weights)
        return motionexcite.benchmarks_in(" ".join(Path(name).name.partition("@")[0] for name in names))

    def leak_notes(self, dataset: str, classes: Sequence[str]) -> list[Note]:
        """A warning for each benchmark in `seen_labels` that the dataset's name or classes point to."""
        benchmarks = motionexcite.benchmarks_in(dataset)
        if 2 * sum("something" in label.lower() for label in classes) > len(classes):
            benchmarks.append("Something-Something")  # its classes are like "Pushing something to the left"
        return [
            Note(
                "seen-labels",
                f"{self.record.name} has weights that were trained on the labels of {name}, so its figures "
                f"on {name} leak, and are no few-shot result.",
            )
            for name in self.seen_labels
            if name in benchmarks
        ]

    @cached_property
    def _summary(self) -> dict[str, Any]:
        """What `save` noted in the file: `base`, and to spare a build, `dim` and the backbone's hash."""
        return json.loads(self._read("head.")[1].get("summary", "{}")) if self._file else {}

    def _build(self) -> nn.Module:
        model, classes = self.record.model, len(self.record.classes)
        if self._given is not None:
            return self._given
        if base := self._summary.get("base"):
            assert not isinstance(model, SupervisedModel)
            model = model.model_copy(update={"network": model.network.model_copy(update={"weights": base})})
        start = self._file is None or bool(base)
        net: nn.Module
        if isinstance(model, SupervisedModel):
            net = Lite3DNet(model, classes)
        elif isinstance(model, Pretrain):
            net = PretrainNet(model, classes, start=start)
        else:
            net = FewShotNet(model, start=start)
        if self._file:
            own = net.state_dict()
            kept = _base_names(net) if base else set()
            kept |= {name for name in own if name.startswith("head.") and not self._stored_head}
            stored = self._read("" if self._stored_head else "backbone.")[0]
            load_weights(net, stored | {name: own[name] for name in kept}, self._file.parent)
        return net.eval()

    def _read(self, prefix: str) -> tuple[dict[str, Tensor], dict[str, str]]:
        """The stored tensors whose names start with `prefix`, and the file's metadata.

        They are copies: Windows can't replace a file while a tensor is mapped from it.
        """
        assert self._file
        try:
            with safe_open(self._file, "pt") as stored:
                names = [name for name in stored.keys() if name.startswith(prefix)]  # noqa: SIM118
                found = {name: stored.get_tensor(name).clone() for name in names}, stored.metadata() or {}
        except (OSError, SafetensorError) as error:
            raise UserError(f"{self._file} can't be read: {error}") from error
        if content_digests([self._file]) != [self.record.weights_digest]:
            raise UserError(f"{self._file} is damaged, or is not the file that model.json was saved with")
        return found


def _base_names(net: nn.Module) -> set[str]:
    """The names of the backbone's tensors that came with its image network."""
    backbone = net.get_submodule("backbone")
    return {f"backbone.{name}" for name in backbone.state_dict().keys() - new_tensor_names(backbone)}


def is_published(model: object) -> bool:
    """Whether a model needs no weights file: it is untrained, and its weights are at pinned commits."""
    if not isinstance(model, FewShotModel) or model.train.episodes:
        return False
    network = model.network
    modules = network.me or network.ifme or network.spatial or network.adapters or network.lora
    random = modules or network.head in ("hme", "trx")
    return not random and all(map(motionexcite.is_pinned, network.kind.published_weights))


def save_tensors(tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str] | None = None) -> None:
    """Writes a safetensors file with the usual permissions. A failure is an `OSError`."""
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
    """Fills `net`, or says in the name of `origin` why the weights don't fit."""
    try:
        net.load_state_dict(weights)
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()[:200]
        raise UserError(f"the weights in {origin} don't fit the network: {cause}") from error
