"""Moved to `runner.annotations.text`."""

from runner.annotations.text import loosely as loosely
