"""The texts that stand for classes: their names made readable, or the user's descriptions."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence

from runner.annotations.sheets import read_sheets
from runner.annotations.tables import TableFinder
from runner.annotations.text import clean_label, label_key
from runner.errors import UserError, some
from runner.files.home import expand_home
from runner.notes import Note

Descriptions = str | os.PathLike[str] | Mapping[str, str]

# A bare name is read inside each of these, and their vectors are averaged. tuning/names.py compares others.
PROMPTS = ("a photo of a person {}.", "a person {}", "someone is doing {}")
_MOST_CHARACTERS = 2000  # far more than the model's 64 tokens can hold
_MOST_CLASSES = 10_000
_COLUMNS = {
    "label": ["class", "name", "action", "behavior", "behaviour", "class name"],
    "description": ["text", "sentence", "definition", "prompt"],
}


def readable(label: str) -> str:
    """A class's name as words: "JumpRope" and "jump_rope" -> "jump rope", "wave2" -> "wave 2"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z])|_", " ", label)
    return clean_label(spaced).lower() or label


def checked_text(text: str, what: str) -> str:
    """`text` with plain spaces. One that is empty or far too long is refused as `what`."""
    if len(text) > _MOST_CHARACTERS:
        raise UserError(f"{what} is too long, with {len(text):,} characters; use at most about 40 words")
    if not any(map(str.isalnum, text)):
        raise UserError(f"{what} is empty; write what can be seen, such as 'a person falls over'")
    return clean_label(text.encode(errors="replace").decode())  # a shell can pass bytes that aren't text


def split_classes(text: str) -> list[str]:
    """The classes of `--classes "dive, surf"`. A comma at the end does no harm."""
    classes = [
        checked_text(name, "a name in --classes") for name in text.strip().removesuffix(",").split(",")
    ]
    keys = [label_key(name) for name in classes]
    if repeated := [name for name, key in zip(classes, keys, strict=True) if keys.count(key) > 1]:
        raise UserError(f"--classes names a class twice: {some(repeated)}")
    if len(classes) < 2:
        raise UserError(
            f"--classes needs at least two names with commas between them, got {text!r}. To find one "
            "action in recordings, use `runner search`"
        )
    return classes


def class_texts(
    classes: Sequence[str], descriptions: Descriptions | None = None
) -> tuple[dict[str, str], dict[str, list[str]], list[Note]]:
    """Each class's text, the sentences that the model reads for it, and notes on what `descriptions` lacks.

    A description is read as it is written. A class without one is known by its name.
    """
    if len(classes) > _MOST_CLASSES:
        raise UserError(f"names can be used for at most {_MOST_CLASSES:,} classes, got {len(classes):,}")
    given, notes = ({}, []) if descriptions is None else _read(descriptions)
    texts, sentences = {}, {}
    for label in classes:
        if label_key(label) in given:
            texts[label] = given[label_key(label)][1]
            sentences[label] = [texts[label]]
        else:
            texts[label] = checked_text(readable(label), f"the name {label[:60]!r}")
            sentences[label] = [prompt.format(texts[label]) for prompt in PROMPTS]
    keys = set(map(label_key, classes))
    if unused := [label for key, (label, _) in given.items() if key not in keys]:
        if len(unused) == len(given):
            raise UserError(f"the descriptions are of {some(unused)}, but the classes are {some(classes)}")
        notes.append(
            Note("unused-descriptions", f"Descriptions of no class here, so not used: {some(unused)}.")
        )
    if given and (bare := [label for label in classes if label_key(label) not in given]):
        notes.append(
            Note("no-description", f"Classes with no description, so their names are used: {some(bare)}.")
        )
    return texts, sentences, notes


def _read(descriptions: Descriptions) -> tuple[dict[str, tuple[str, str]], list[Note]]:
    """Each label and its description, by the label's key; and a note on any columns that aren't used."""
    if isinstance(descriptions, Mapping):
        return _by_key(("", str(label), text) for label, text in descriptions.items()), []
    finder, path = (
        TableFinder(_COLUMNS, lambda found: len(found) == len(_COLUMNS)),
        expand_home(descriptions),
    )
    tables = [table for sheet in read_sheets(path) for table in finder.tables(sheet)]
    rows = [
        (f"{path}, {table.sheet.place(line)}: ", row["label"], row["description"])
        for table in tables
        for line, row in table.rows
    ]
    if not rows:
        raise UserError(
            f"{path} needs a header row with the columns label and description, and a row for a class"
        )
    unused = [heading for table in tables for heading in table.others.values()]
    return _by_key(rows), [Note("unused-columns", f"{path}: columns not used: {some(unused)}.")] * bool(
        unused
    )


def _by_key(rows: Iterable[tuple[str, str, str]]) -> dict[str, tuple[str, str]]:
    """`rows` hold a place for messages, a label and its description."""
    found: dict[str, tuple[str, str]] = {}
    for place, label, given in rows:
        if not label.strip():
            raise UserError(f"{place}the label of {given[:60]!r} is empty")
        text = checked_text(given, f"{place}the description of {label}")
        if found.setdefault(label_key(label), (label, text))[1] != text:
            raise UserError(f"{place}{label} has two descriptions; keep one")
    return found
