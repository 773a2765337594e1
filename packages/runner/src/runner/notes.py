"""Notes: what a call left unused, assumed or couldn't do, for the user to read."""

from typing import Self


class Note(str):
    """A sentence for the user, with a code for programs.

    It is a string, so it prints and goes into JSON as its sentence. The wording may change between releases,
    so programs should look at `code`.

    Attributes:
        code: the kind of note, in lower case with hyphens, such as "unused-columns".
    """

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        note = super().__new__(cls, text)
        note.code = code
        return note

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.code, str(self))

    def about(self, subject: object) -> "Note":
        """The same note, starting with the file or the model that it is about."""
        return Note(self.code, f"{subject}: {self}")
