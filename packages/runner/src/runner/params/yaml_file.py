"""Reading a YAML file that a user typed, within limits that keep it quick and small."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError, events
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError

from runner.errors import UserError

# The largest recipe takes 5 kB, 700 values and 5 levels.
MOST_BYTES, MOST_VALUES, MOST_LEVELS = 100_000, 10_000, 32


class _Constructor(SafeConstructor):
    """Leaves what looks like a date as text: here it is a folder's name."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def read_yaml(path: Path) -> Any:
    """The file's content, parsed as YAML 1.2, as DVC does: `1e-3` is a number."""
    if not path.is_file():
        raise UserError(f"{path} is not an ordinary file")
    if (size := path.stat().st_size) > MOST_BYTES:
        raise UserError(f"{path} has {size:,} bytes; the limit is {MOST_BYTES:,}")
    text, yaml = path.read_bytes(), YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        _check_size(YAML(typ="safe", pure=True).parse(text), path)
        return yaml.load(text)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}," if error.problem_mark else ""
        context = f" ({error.context} in line {error.context_mark.line + 1})" if error.context_mark else ""
        raise UserError(f"{path}{line} is not valid YAML: {error.problem}{context}") from error
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{path} is not valid YAML in UTF-8: {cause}") from error


def _check_size(stream: Iterable[events.Event], path: Path) -> None:
    """Counts the values and levels that there would be with every alias written out."""
    values = 0
    # Each open list or mapping: its anchor, and the count before it.
    opened: list[tuple[str | None, int]] = []
    reached = [0]  # the deepest level seen inside the file, and inside each of those
    anchors: dict[str | None, tuple[int, int]] = {}  # the values and levels that an alias stands for
    for event in stream:
        if isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, values))
            reached.append(len(opened))
            anchors[event.anchor] = (MOST_VALUES, 0)  # an alias inside its own anchor is endless
            values += 1
        elif isinstance(event, events.CollectionEndEvent):
            (anchor, before), deepest = opened.pop(), reached.pop()
            anchors[anchor] = (values - before, deepest - len(opened))
            reached[-1] = max(reached[-1], deepest)
        elif isinstance(event, events.AliasEvent):
            count, levels = anchors.get(event.anchor, (1, 0))
            values, reached[-1] = values + count, max(reached[-1], len(opened) + levels)
        elif isinstance(event, events.ScalarEvent):
            values += 1
        if reached[-1] > MOST_LEVELS:
            raise UserError(
                f"{path}, line {event.start_mark.line + 1}: nested over {MOST_LEVELS} levels deep"
            )
        if values > MOST_VALUES:
            raise UserError(
                f"{path}, line {event.start_mark.line + 1}: over {MOST_VALUES:,} values, "
                "counting those that aliases repeat"
            )
