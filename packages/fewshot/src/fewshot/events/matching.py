"""Pairing found events with true ones: ranges by their overlap, and points by their distance."""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

_BATCH = 2**20  # pairs that are compared at once
_TILT = 0.618  # ranges are sorted by start + _TILT * end, which is alike only for ranges that are alike


def match_ranges(found: Integers, true: Integers, overlap: float) -> Integers:
    """Pairs (P, 2) of a found and a true index, for ranges given as (N, 2) starts and ends.

    Each found range picks the true one with which its intersection over union is highest, if that reaches
    `overlap`. A true range that several pick goes to the one that fits best.
    """
    if not len(found) or not len(true):
        return np.zeros((0, 2), np.int64)
    true, first = np.unique(true, axis=0, return_index=True)
    fit, pick = np.full(len(found), np.nextafter(overlap, 0)), np.full(len(found), -1)
    # Ranges of very different lengths can't fit, so each octave of lengths is searched on its own. A range
    # searches its own octave first, since a good fit there spares it the others.
    ours, theirs = (np.frexp(side[:, 1] - side[:, 0])[1] for side in (found, true))
    for own in (True, False):
        for octave in np.unique(theirs):
            asking, among = np.flatnonzero((ours == octave) == own), np.flatnonzero(theirs == octave)
            fit[asking], pick[asking] = _search(found[asking], true, among, fit[asking], pick[asking])
    order = np.flatnonzero(pick >= 0)[np.argsort(-fit[pick >= 0], kind="stable")]
    winners = order[np.unique(pick[order], return_index=True)[1]]
    return np.stack([winners, first[pick[winners]]], axis=1)


def match_points(found: Integers, true: Integers, tolerance: int) -> Integers:
    """Pairs (P, 2) of a found and a true index: as many as there can be, each within `tolerance`."""
    ours, theirs = np.argsort(found, kind="stable"), np.argsort(true, kind="stable")
    a, b = found[ours].tolist(), true[theirs].tolist()
    pairs, i, j = [], 0, 0
    while i < len(a) and j < len(b):
        if abs(a[i] - b[j]) <= tolerance:
            pairs.append((i, j))
        i, j = i + (a[i] - b[j] <= tolerance), j + (b[j] - a[i] <= tolerance)
    # That gave each the earliest partner. From the last pair back, each now takes the nearest that is free.
    next_i, next_j = len(a), len(b)
    for index, (i, j) in reversed(list(enumerate(pairs))):
        while i + 1 < next_i and abs(a[i + 1] - b[j]) <= abs(a[i] - b[j]):
            i += 1
        while j + 1 < next_j and abs(a[i] - b[j + 1]) <= abs(a[i] - b[j]):
            j += 1
        pairs[index] = next_i, next_j = i, j
    table = np.array(pairs, np.int64).reshape(-1, 2)
    return np.stack([ours[table[:, 0]], theirs[table[:, 1]]], axis=1)


def _search(
    found: Integers, true: Integers, among: Integers, fit: NDArray[np.float64], pick: Integers
) -> tuple[NDArray[np.float64], Integers]:
    """Each found range's best `fit` and its `pick` so far, after trying the true ranges `among` these.

    It looks outwards from each range's place in the sorted order. If the keys of two ranges differ by d, so
    do their ends, together, and the intersection over union is at most length / (length + d).
    """
    keys, own = true[among] @ [1, _TILT], found @ [1, _TILT]
    among, keys = among[keys.argsort()], np.sort(keys)
    length, lengths = found[:, 1] - found[:, 0], true[among, 1] - true[among, 0]
    ceiling = np.minimum(lengths.max() / length, length / max(lengths.min(), 1))
    middle = keys.searchsorted(own)
    for direction in (1, -1):
        active, at = np.arange(len(found)), middle - (direction < 0)
        width = 1
        while True:
            at, active = at[inside := (at >= 0) & (at < len(keys))], active[inside]
            bound = length[active] / (length[active] + np.abs(keys[at] - own[active]))
            hopeful = np.minimum(bound, ceiling[active]) >= fit[active] * (1 - 1e-9)
            if not len(active := active[hopeful]):
                break
            at = at[hopeful]
            width = max(min(2 * width, _BATCH // len(active)), 1)
            rivals = np.sort(among[np.clip(at[:, None] + direction * np.arange(width), 0, len(keys) - 1)])
            start, end = found[active, :1], found[active, 1:]  # (A, 1), against rivals (A, width)
            starts, ends = true[:, 0][rivals], true[:, 1][rivals]
            fits = (np.minimum(end, ends) - np.maximum(start, starts)) / (
                np.maximum(end, ends) - np.minimum(start, starts)
            )
            best, top = rivals[np.arange(len(active)), fits.argmax(1)], fits.max(1)
            better = (top > fit[active]) | ((top == fit[active]) & (best < pick[active]))
            fit[active[better]], pick[active[better]] = top[better], best[better]
            at = at + direction * width
    return fit, pick
