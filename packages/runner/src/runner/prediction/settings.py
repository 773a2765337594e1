"""Checking what a user sets for prediction. No torch in here, so a mistake is refused at once."""

import math

import vidsample
from fewshot.events.windows import Windows
from runner.datasets.clips import Region
from runner.errors import UserError


def windows_of(length: float | None) -> Windows | None:
    """The windows of `length` seconds, if a length is given."""
    try:
        return None if length is None else Windows(length)
    except ValueError as error:
        raise UserError(str(error)) from error


def region_of(region: Region | None) -> Region | None:
    """`region` as four fractions, if it is given."""
    try:
        return None if region is None else vidsample.check_region(region)
    except (TypeError, ValueError) as error:
        raise UserError(str(error)) from error


def check_filters(min_length: float, threshold: float) -> None:
    """Refuses limits on events that make no sense."""
    if not 0 <= min_length < math.inf:
        raise UserError(f"the minimum length must be 0 seconds or more, got {min_length}")
    if not 0 <= threshold <= 1:
        raise UserError(f"the threshold must be from 0 to 1, got {threshold}")
