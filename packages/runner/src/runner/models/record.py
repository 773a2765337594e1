"""model.json: all of a checkpoint but its weights."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from runner.params import FewShotModel, Input, Pretrain, SupervisedModel

FORMAT = 1


class Record(BaseModel):
    format: int = FORMAT
    name: str
    model: Annotated[FewShotModel | SupervisedModel | Pretrain, Field(discriminator="task")]
    input: Input
    classes: list[str] = []  # those it was trained on, in the order of a classifier's logits
    parameters: int = 0
    training: dict[str, Any] = {}  # the learning curve, the step that was kept, and where it ran
    weights_digest: str = ""
