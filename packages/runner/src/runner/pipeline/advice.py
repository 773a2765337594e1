"""Notes on a project that will run, but probably not as its author meant."""

import re
from collections.abc import Iterator

from motionexcite import PRESETS
from runner.datasets.clips import classes_of
from runner.errors import some
from runner.notes import Note
from runner.params import FewShotModel, Params, SupervisedModel
from runner.params.backbones import Preset
from runner.params.schema import trains
from runner.params.unused import check_unused
from runner.pipeline.provenance import starting_weights
from runner.pipeline.workspace import Workspace
from runner.project import PRETRAINED

_DIRECTION = re.compile(r"(?<![a-zA-Z])(left|right|LEFT|RIGHT)|Left|Right|(?i:clockwise)")  # not `upright`


def params_advice(params: Params) -> list[Note]:
    """The notes that params.yaml alone calls for. A setting that its backbone can't take is a UserError."""
    unused = (Note("unused-setting", text) for text in _unused(params))
    return [*check_unused(params), *unused, *_slips(params)]


def _slips(params: Params) -> Iterator[Note]:
    """Points out models that are valid, but probably not what their author meant."""
    for name, model in params.models.items():
        if not isinstance(model, FewShotModel):
            continue
        kind = model.network.kind
        if name in PRESETS and not isinstance(kind, Preset):
            advice = f"For that, write `network: {{backbone: {name}}}`"
            yield Note("not-built-in", f"{name}: this is not the built-in model of that name. {advice}.")
        if None in kind.published_weights and kind.loads_weights and not kind.can_learn:
            text = f"{name}: the backbone is frozen, and `weights: null` leaves it random."
            yield Note("random-backbone", text)


def data_advice(workspace: Workspace) -> Iterator[Note]:
    """Points out models that would be taught mirrored clips of classes that are named for a direction."""
    for job in workspace.all_jobs():
        train = job.model.train
        mirrors = trains(job.model) and train.flip and getattr(train, "augment", True)
        sided = [label for label in classes_of(job.split.train) if _DIRECTION.search(label)]
        if mirrors and sided and "flip" not in train.model_fields_set:
            text = f"training mirrors clips at random, which mixes up {some(sided, 4)}. Set `flip: false`."
            yield Note("mirrored-classes", text).about(job.name)


def _unused(params: Params) -> Iterator[str]:
    """Names the settings that the rest of params.yaml leaves without effect."""
    models, hardware, given = params.models.values(), params.hardware, params.model_fields_set
    for task, kind in (("fewshot", FewShotModel), ("supervised", SupervisedModel)):
        if not any(isinstance(model, kind) for model in models):
            for section in sorted(given & ({task, "evaluate", "test_sets"} if task == "fewshot" else {task})):
                yield f"The {section} section is not used: no model has `task: {task}`."
    if params.pretrain and str(PRETRAINED) not in map(starting_weights, models):
        yield "No model starts from what pretrain gives: set `weights: pretrained` for those that should."
    if params.seeds != 1 and not any(map(trains, models)):
        yield "Only the first of the seeds is used: no model trains."
    if hardware.rendezvous and hardware.nodes == 1:
        yield "hardware.rendezvous is not used: nodes is 1."
    if not params.pretrain and not any(map(trains, models)):
        for key in sorted(hardware.model_fields_set & {"checkpointing", "compile", "save_every"}):
            yield f"hardware.{key} is not used: no model trains."
