"""What every section of params.yaml shares: the base class, and the types of its values."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError

MOST_EPISODES = 10_000_000  # a hundred times the papers' training, and a thousand times their tests

Count = Annotated[int, Field(ge=1, le=1_000_000_000)]
Episodes = Annotated[int, Field(ge=0, le=MOST_EPISODES)]
Seed = Annotated[int, Field(ge=0, le=2**63 - 1)]  # what torch's generators take
Fraction = Annotated[float, Field(ge=0, lt=1)]
Pixels = Annotated[int, Field(ge=16, le=1024)]
Way = Annotated[int, Field(ge=2, le=100_000)]
ModelName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$", max_length=100)]


class Section(BaseModel):
    """Frozen settings. Unknown keys, empty text, and `true` in place of a number are refused in any field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        given = {} if given is None else given  # a heading with nothing under it
        if isinstance(given, dict) and (unknown := [key for key in given if key not in cls.model_fields]):
            raise ValueError(f"unknown key {unknown[0]!r}; allowed: {', '.join(cls.model_fields)}")
        return given

    @model_validator(mode="wrap")
    @classmethod
    def _no_slips(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        section = validate(given)
        problems = [
            InitErrorDetails(type=PydanticCustomError("slip", rule), loc=(key,), input=typed)
            for key, typed in (given.items() if isinstance(given, dict) else ())
            for rule in _slips(typed, getattr(section, key, None))
        ]
        if problems:
            raise ValidationError.from_exception_data(cls.__name__, problems)
        return section


def _slips(typed: object, taken: object) -> Iterator[Any]:
    """The rules that a value breaks, though pydantic accepts it: it reads `true` as the number 1."""
    if isinstance(typed, list | tuple) and isinstance(taken, list | tuple):
        for pair in zip(typed, taken, strict=False):
            yield from _slips(*pair)
    elif isinstance(typed, bool) and type(taken) in (int, float):
        yield "must be a number"
    elif isinstance(taken, str) and not taken.strip():
        yield "must not be empty"
    elif isinstance(taken, str) and "\0" in taken:
        yield "must not hold a null character"
