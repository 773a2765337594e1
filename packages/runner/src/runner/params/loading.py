"""Reading settings, with errors that name the key, the value and the rule."""

import json
import re
import reprlib
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from runner.errors import UserError
from runner.params.schema import Params

S = TypeVar("S", bound=BaseModel)

_MOST_PROBLEMS = 10
# What pydantic adds to a setting's keys, to say which of several allowed types it tried.
_TYPE_TAG = re.compile(r"bool|int|float|str|constrained-\w+|[\w-]*\[.*\]")
# In YAML's words, where pydantic's are Python's.
_RULES = {
    "tuple_type": "must be a list, such as [1, 5]",
    "dict_type": "must be a mapping of keys to values",
    "model_type": "must be a mapping of keys to values",
    "model_attributes_type": "must be a mapping of keys to values",
    "string_type": "must be text (put it in quotes)",
    "string_too_short": "must not be empty",
    "int_from_float": "must be a whole number",
    "int_parsing": "must be a whole number",
    "int_type": "must be a whole number",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "missing": "must be given",
}


def load_params(path: Path = Path("params.yaml")) -> Params:
    """Reads and checks a params.yaml. Raises a UserError that names each wrong setting."""
    if not path.exists():
        raise UserError(f"there is no {path} here. Change to a project, or make one with `runner init DIR`")
    from runner.params.yaml_file import read_yaml

    return parse(Params, read_yaml(path), str(path))


def read_stored(kind: type[S], path: Path, format: int) -> S:
    """Reads a JSON file that fewmotion wrote, in any format up to `format`. `kind` upgrades older ones."""
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not an ordinary file")
    try:
        given = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(f"{path} can't be read: {error}") from error
    if isinstance(given, dict) and (found := given.get("format")) not in range(1, format + 1):
        raise UserError(f"{path} has format {found}; this version of fewmotion reads {format}")
    return parse(kind, given, str(path))


def override(section: S, **options: Any) -> S:
    """`section` with those options that aren't None, checked as if they stood in params.yaml."""
    given = {name: value for name, value in options.items() if value is not None}
    own = {name: getattr(section, name) for name in section.model_fields_set}
    try:
        return type(section).model_validate(own | given)
    except ValidationError as error:
        raise UserError(_problems(error, _as_option)) from error


def parse(section: type[S], given: Any, where: str) -> S:
    """Checks `given` as a `section`. Errors start with `where`, the name of what it came from."""
    try:
        return section.model_validate(given)
    except ValidationError as error:
        raise UserError(f"{where}: {_problems(error, '.'.join)}") from error


def _problems(error: ValidationError, name_of: Callable[[tuple[str, ...]], str]) -> str:
    """A line for each wrong setting, which `name_of` names by its keys."""
    by_setting: dict[tuple[str, ...], list[ErrorDetails]] = defaultdict(list)
    for problem in error.errors():
        by_setting[_keys(problem)].append(problem)
    # A shared setting that is wrong is wrong again in every model that inherits it: say it once.
    lines: dict[tuple[str, ...], str] = {}
    for keys, problems in by_setting.items():
        if not any(other[: len(keys)] == keys != other for other in by_setting):
            rule = _rule(problems)
            lines.setdefault((*keys[-1:], rule), f"{name_of(keys)}: {rule}" if keys else rule)
    return "\n  ".join(list(lines.values())[:_MOST_PROBLEMS])


def _as_option(keys: tuple[str, ...]) -> str:
    return "--shot" if keys[0] == "shots" else f"--{keys[0].replace('_', '-')}"


def _keys(problem: ErrorDetails) -> tuple[str, ...]:
    keys = [str(key) for key in problem["loc"]]
    if keys[:1] == ["models"]:
        return (*keys[:2], *(key for key in keys[3:] if not _TYPE_TAG.fullmatch(key)))  # keys[2] is the task
    return tuple(key for key in keys if not _TYPE_TAG.fullmatch(key))


def _rule(problems: list[ErrorDetails]) -> str:
    """There are several problems where a setting allows several types. One of the right type says most."""
    problems = [one for one in problems if not one["type"].endswith("_type")] or problems
    rules = (
        _RULES.get(one["type"]) or one["msg"].removeprefix("Value error, ").replace("Input should", "must")
        for one in problems
    )
    rule = ", or ".join(dict.fromkeys(rules)).replace("or must be", "or").replace("Tuple should", "must")
    if problems[0]["type"] in ("missing", "value_error", "union_tag_invalid"):
        return rule
    typed = problems[0]["input"]
    shown = json.dumps(typed) if typed is None or isinstance(typed, bool) else reprlib.repr(typed)
    return f"{rule}, got {shown}"
