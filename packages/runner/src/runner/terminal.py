"""Showing users' text as text: a terminal must not obey a file name or a label."""

import re

# Control codes, line separators, marks that reverse the text's direction, and bytes that aren't UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNDECODED = range(0xDC80, 0xDD00)  # how Python holds the bytes of a file name that isn't UTF-8


def printable(text: object, *, lines: bool = False) -> str:
    r"""Returns `str(text)` with control codes and undecodable bytes spelled out, as `\x1b` or `\xe9`.

    With `lines`, line breaks stay: that is for whole messages, not for one name or cell.
    """
    return _UNPRINTABLE.sub(
        lambda found: "\n" if lines and found[0] == "\n" else _spelled(found[0]), str(text)
    )


def valid_text(name: object) -> str:
    r"""A file's name as text that any output can hold. A byte that isn't UTF-8 is spelled out: `caf\xe9`."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")


def _spelled(character: str) -> str:
    code = ord(character)
    return f"\\x{code & 0xFF:02x}" if code in _UNDECODED else ascii(character)[1:-1]
