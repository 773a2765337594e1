"""Reading settings, with errors that name the key, the value and the rule."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError

from runner.errors import UserError
from runner.params.schema import Params

S = TypeVar("S", bound=BaseModel)


def load_params(path: Path = Path("params.yaml")) -> Params:
    """Parsed as YAML 1.2, as DVC does: `1e-3` is a number."""
    if not path.is_file():
        raise UserError(f"there is no {path} here. Change to a project, or make one with `runner init DIR`")
    try:
        given = YAML(typ="safe").load(path)
    except YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from error
    return parse(Params, given, str(path))


def read_stored(kind: type[S], path: Path, format: int) -> S:
    """A JSON file that fewmotion wrote, with its format's number in it."""
    try:
        given = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{path} can't be read: {error}") from error
    if isinstance(given, dict) and given.get("format") not in range(1, format + 1):
        raise UserError(f"{path} has format {given.get('format')}; this version of fewmotion reads {format}")
    return parse(kind, given, str(path))


def override(section: S, **options: Any) -> S:
    """`section` with those options that were given, checked as if they stood in params.yaml."""
    given = {name: value for name, value in options.items() if value is not None}
    return parse(type(section), section.model_dump() | given, "an option")


def parse(section: type[S], given: Any, where: str) -> S:
    try:
        return section.model_validate(given)
    except ValidationError as error:
        # A shared setting that is wrong is wrong again in every model that inherits it: say it once.
        problems: dict[tuple[object, ...], str] = {}
        for problem in error.errors():
            problems.setdefault((*problem["loc"][-1:], problem["msg"]), _describe(problem))
        raise UserError(f"{where}: " + "\n  ".join(problems.values())) from error


def _describe(problem: ErrorDetails) -> str:
    keys = [str(key) for key in problem["loc"]]
    if keys[:1] == ["models"]:
        del keys[2:3]  # pydantic's tag for the model's task, which is no key of the file
    rule = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if problem["type"] not in ("missing", "value_error", "union_tag_invalid"):
        rule += f", got {problem['input']!r:.80}"
    return f"{'.'.join(keys)}: {rule}" if keys else rule
