"""Reading the text files that users type and save."""

import unicodedata
from pathlib import Path

from runner.errors import UserError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text (byte {error.start}); save it as UTF-8") from error


def read_lines(path: Path) -> list[str]:
    """The lines that hold something. There are no comments: HMDB51 has names that start with `#`."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def loosely(name: str) -> str:
    """A name without what differs between a list and its folders: case, `_` for a space, accents' form."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())
