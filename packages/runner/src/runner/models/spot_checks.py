"""Deciding whether features that other code cached, before an upgrade, are what today's code would give."""

from collections import Counter

from torch import Tensor

from runner.models.feature_cache import Entry

ENOUGH = 3  # clips. A backbone does the same arithmetic on every clip, so a change shows in nearly any
_ROUNDING = 1e-5  # of float32, relative


class SpotChecks:
    """Compares recomputed features with cached ones of the same pixels, for each version of the code."""

    def __init__(self) -> None:
        self._agreed: Counter[str] = Counter()
        self._refuted: set[str] = set()

    def vouch_for(self, cached: Entry) -> bool:
        """Whether enough features from this entry's code have come out the same, and none otherwise."""
        return self._agreed[cached.code] >= ENOUGH and cached.code not in self._refuted

    def compare(self, cached: Entry, features: dict[str, Tensor]) -> None:
        """Notes whether `features`, just computed from the entry's pixels, are the entry's."""
        old = cached.features
        if old.keys() == features.keys() and all(_close(features[name], old[name]) for name in old):
            self._agreed[cached.code] += 1
        else:
            self._refuted.add(cached.code)


def _close(new: Tensor, old: Tensor) -> bool:
    return new.shape == old.shape and bool((new - old).norm() <= _ROUNDING * old.norm())
