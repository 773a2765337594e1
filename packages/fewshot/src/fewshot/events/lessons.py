"""Old import path."""

from collections.abc import Sequence

from fewshot.events.recordings import Recording as Recording


def marks_everything(recordings: Sequence[Recording]) -> bool:
    return False
