"""Following a movement's period through time, by how well each frame matches those a period away."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, median_filter, uniform_filter1d

Floats = NDArray[np.floating]

PERIODS = np.geomspace(0.22, 7, 64)  # the candidates, in seconds
LAGS = np.array([1 / 4, 1 / 3, 1 / 2, 3 / 4, 1, 3 / 2, 2])  # at which frames are compared, in periods
STRIDE = 3  # frames that share one decision

_JITTER_SECONDS, _DRIFT_SECONDS = 0.028, 3  # quicker and slower changes than these are no part of a cycle
_STILL = 0.1  # the squared length of a descriptor that noise can reach
_FAINT = 0.02  # below this share of the strongest motion nearby, a frame is still
_OCTAVES = np.log2(PERIODS)


@dataclass(frozen=True)
class Rule:
    """The constants of the counting, as tuning/repetitions.py chose them."""

    # The weights of the correlations at `LAGS`. A true period matches at 1 and 2, and not in between.
    comb: tuple[float, ...] = (-0.4, -0.4, -0.4, -0.1, 1, -0.2, 0.2)
    # Two cycles repeat as well as one does, so longer periods pay: by the octave above 1 s, and its square.
    slope: float = 0.08
    curve: float = 0.05
    jump: float = 0.3  # the cost of changing the period by an octave, in seconds of perfect evidence
    threshold: float = 0.12  # the evidence below which nothing repeats
    returning: float = 2  # the evidence is at most this many times the correlation at one period
    switch: float = 0.1  # the cost of starting or stopping
    clear: float = 0.5  # a correlation at one period that is enough, however few the cycles
    significance: float = 7.5  # the least for a fainter one, times root cycles, over chance squared
    band: float = 0.9  # how far one cycle's pace may differ from its neighbours', in octaves
    own_pace: float = 0.5  # the weight of each cycle's own pace, against the period around it


RULE = Rule()


class Comparison(NamedTuple):
    """How alike the frames of a recording are to those before and after them."""

    correlations: Floats  # (T / STRIDE, periods, lags), each a mean over a few periods
    chance: Floats  # (T,): the usual size of a correlation with any other frame
    moves: NDArray[np.bool_]  # (T,): whether anything moves


def compare_frames(motion: Sequence[Floats], fps: float) -> Comparison:
    """The mean `Comparison` by several descriptors of motion, each (T, D)."""
    correlations, chance, moves = zip(*(_compare(descriptor, fps) for descriptor in motion), strict=True)
    return Comparison(np.mean(correlations, axis=0), np.mean(chance, axis=0), np.any(moves, axis=0))


def _compare(descriptor: Floats, fps: float) -> Comparison:
    x = median_filter(descriptor, (3, 1), mode="nearest")  # a repeated frame has no flow, and is no cycle
    x = gaussian_filter1d(x, _JITTER_SECONDS * fps, axis=0, mode="nearest")
    amount = np.square(x).sum(1)
    moves = amount > np.maximum(_STILL, _FAINT * maximum_filter1d(amount, round(2 * PERIODS[-1] * fps)))
    x = x - _smoothed(x, _DRIFT_SECONDS * fps, "reflect")
    energy = np.square(x).sum(1)
    x = x * (moves / np.sqrt(energy + gaussian_filter1d(energy, fps) / 2 + _STILL))[:, None]
    products, frames = x @ x.T, np.arange(len(x))[:, None]
    result = []
    for period in PERIODS * fps:
        lags = np.r_[0, LAGS * period]
        total, count = np.zeros((2, len(x), len(lags)))
        for others in (frames + lags, frames - lags):
            inside = (others >= 0) & (others <= len(x) - 1)
            below = others.astype(int).clip(0, len(x) - 1)
            low, high = products[frames, below], products[frames, np.minimum(below + 1, len(x) - 1)]
            total += inside * (low + (others - below) * (high - low))
            count += inside
        summed, pairs = (_smoothed(one, 1.8 * period + 10, "constant")[::STRIDE] for one in (total, count))
        mean = summed / (pairs + pairs[:, :1] / 20)  # a lag that few frames have counts for less
        result.append(mean[:, 1:] / np.maximum(mean[:, :1], 0.5))
    near = abs(frames - frames.T) < PERIODS[-1] * fps
    chance = np.sqrt((near * products**2).sum(1) / np.maximum(near @ moves.astype(np.float32), 1))
    return Comparison(np.stack(result, axis=1), chance, moves)


def follow_period(
    correlations: Floats, fps: float, *, throughout: bool, rule: Rule = RULE
) -> tuple[Floats, Floats]:
    """Finds the best course of the period, by Viterbi's algorithm.

    `correlations` are a `Comparison`'s. With `throughout`, there is a period everywhere.

    Returns:
        For each decision: the period in seconds, or NaN where nothing repeats; and the correlation of frames
        that lie one period apart.
    """
    evidence = correlations @ rule.comb - rule.slope * _OCTAVES - rule.curve * _OCTAVES**2
    match = correlations[..., LAGS.searchsorted(1)]
    if not throughout:  # a single swing also differs from itself half a period later, but it never returns
        evidence = np.minimum(evidence, rule.returning * match)
    no_period = np.full((len(evidence), 1), -np.inf if throughout else rule.threshold)
    gains = np.hstack([evidence, no_period]) * STRIDE / fps
    costs = np.pad(rule.jump * abs(_OCTAVES[:, None] - _OCTAVES), (0, 1), constant_values=rule.switch)
    costs[-1, -1] = 0
    best, origins = gains[0], []
    for gain in gains[1:]:
        ways = best - costs
        origins.append(ways.argmax(1))
        best = ways.max(1) + gain
    path = [best.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    matches = np.pad(match, [(0, 0), (0, 1)])
    return np.r_[PERIODS, np.nan][path[::-1]], matches[np.arange(len(path)), path[::-1]]


def _smoothed(x: Floats, frames: float, mode: str) -> Floats:
    """Along time, by a triangle that reaches `frames` to each side."""
    for _ in range(2):
        x = uniform_filter1d(x, int(frames) | 1, axis=0, mode=mode)
    return x
