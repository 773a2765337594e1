"""Reading the text files that users type and save."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

from runner.errors import UserError

MAX_BYTES = 256 * 2**20  # millions of rows; a larger file is more likely a video given by mistake
_UNREAD_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar")


def check_file(path: Path) -> None:
    """Raise `UserError` for what can't hold annotations: a folder, a pipe, an archive or a huge file."""
    if not path.exists():
        raise UserError(f"there is no file {path}")
    if not path.is_file():
        raise UserError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}, not a file")
    if path.suffix.lower() in _UNREAD_WORKBOOKS:
        raise UserError(f"{path} is a kind of workbook that can't be read; save it as .xlsx or as CSV UTF-8")
    if path.suffix.lower() in _ARCHIVES:
        raise UserError(f"{path} is an archive; unpack it first")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is too large for a text file: the limit is {MAX_BYTES // 2**20} MB")


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, with `\\n` for every kind of line end."""
    check_file(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        way = "save it as UTF-8. PowerShell's > doesn't, so let fewmotion write its files with --output"
        raise UserError(f"{path} is not UTF-8 text (byte {error.start}); {way}") from error


def read_lines(path: Path) -> list[str]:
    """The lines that hold something. There are no comments: HMDB51 has names that start with `#`."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def loosely(name: str) -> str:
    """A name without what differs between spellings of it: case, `_`, letters' forms and a final period."""
    words = " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
    return words.rstrip(".\0") or words


def label_key(label: str) -> str:
    """What two spellings of one label share. Codes of one or two letters keep their case: `r` is not `R`."""
    return label if len(label) <= 2 else loosely(label)


def clean_label(label: str) -> str:
    """A label without what can't be seen: its accents take their usual form, and its spaces are plain."""
    return " ".join(unicodedata.normalize("NFC", label).split())


def check_spellings(path: Path, labels: Iterable[tuple[str, str]], kind: str = "label") -> None:
    """Refuse two spellings of one label. `labels` are pairs of a place, such as "line 7", and a label."""
    places: dict[str, str] = {}
    for place, label in labels:
        places.setdefault(label, place)
    spellings: dict[str, str] = {}
    for label, place in places.items():
        if (first := spellings.setdefault(label_key(label), label)) != label:
            raise UserError(
                f"{path}, {place}: the {kind} {label!r} was spelled {first!r} before; use one spelling"
            )
