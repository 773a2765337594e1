"""From the period at each moment to a count of cycles, by following the phase of the pose."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects, gaussian_filter1d, label

from fewshot.repetitions.periods import RULE, STRIDE, Comparison, Floats, Rule, compare_frames, follow_period

_SAMPLES = 12  # of each cycle
_WINDOW = 10 * _SAMPLES  # samples whose phases are found together
_MEMORY = 3 * _SAMPLES  # the distance over which poses are expected to stay alike
_EDGE = 3  # samples at each end of a stretch, whose phase the filter distorts
_FEWEST_CYCLES = 1.75  # one cycle is no repetition, and the ends of two may be cut a little short


class Repetition(NamedTuple):
    """A stretch in which one movement repeats, in seconds, and its number of cycles."""

    start: float
    end: float
    cycles: int


def cycle_progress(
    motion: Sequence[Floats], pose: Floats, fps: float, *, throughout: bool = False, rule: Rule = RULE
) -> Floats:
    """The share of a cycle that passes in each frame, (T,), or NaN where nothing repeats.

    Its sum over some frames is their number of cycles. Memory grows with the square of T, so give a long
    recording a minute or two at a time.

    Args:
        motion: descriptors of each frame's movement, each (T, D), which are zero where nothing moves.
        pose: a descriptor of each frame's appearance, (T, D).
        throughout: whether all of it is known to repeat, as a marked event does.
    """
    return progress_from(compare_frames(motion, fps), pose, fps, throughout, rule)


def progress_from(compared: Comparison, pose: Floats, fps: float, throughout: bool, rule: Rule) -> Floats:
    """`cycle_progress`, from the result of `compare_frames`."""
    followed = follow_period(compared.correlations, fps, throughout=throughout, rule=rule)
    periods, matches = (values.repeat(STRIDE)[: len(pose)] for values in followed)
    for pause in _runs(np.where(compared.moves, np.nan, periods)):
        if pause.stop - pause.start > periods[pause].min() * fps:  # too long to be a part of a cycle
            periods[pause] = np.nan
    progress = np.full(len(pose), np.nan)
    for run in _runs(periods):
        if len(moving := run.start + np.flatnonzero(compared.moves[run])) < 2:
            continue
        frames = slice(moving[0], moving[-1] + 1)
        steady = 1 / (periods[frames] * fps)
        # Any smooth movement looks periodic for a moment. The fewer the cycles, the better they must match.
        match, chance = matches[frames].mean(), compared.chance[frames].mean()
        if throughout or match >= min(rule.clear, rule.significance * chance**2 / np.sqrt(steady.sum())):
            progress[frames] = steady * (1 + rule.own_pace * (_pace(pose[frames], steady, rule.band) - 1))
    return progress


def find_repetitions(progress: Floats, fps: float) -> list[Repetition]:
    """The stretches of `cycle_progress` that hold at least two cycles, in seconds from its first frame."""
    counts = [(run, float(progress[run].sum())) for run in _runs(progress)]
    return [Repetition(run.start / fps, run.stop / fps, round(n)) for run, n in counts if n >= _FEWEST_CYCLES]


def _runs(values: Floats) -> list[slice]:
    """The runs of values that aren't NaN."""
    return [run for (run,) in find_objects(label(~np.isnan(values))[0])] if len(values) else []


def _pace(pose: Floats, steady: Floats, band: float) -> Floats:
    """How fast the pose really goes round in each frame, as a multiple of the `steady` cycles a frame.

    The period is a mean over several cycles, so it misses one that is hurried or drawn out. The poses are
    resampled evenly in cycles, and filtered to about that frequency. They then circle in a plane, and
    the leading eigenvector of their complex Gram matrix gives the angle at each sample.
    """
    cycles = np.cumsum(steady) - steady / 2
    count = round(steady.sum() * _SAMPLES)
    if count < _SAMPLES:
        return np.ones(len(pose))
    places = (np.arange(count) + 0.5) / _SAMPLES
    pose = gaussian_filter1d(pose, 0.5 / _SAMPLES / np.median(steady), axis=0)
    samples = pose[np.interp(places, cycles, np.arange(len(pose))).round().astype(int)]
    frequencies = np.fft.fftfreq(count + 4 * _SAMPLES, 1 / _SAMPLES)
    passed = (frequencies > 0) * np.exp(-0.5 * (np.log2(abs(frequencies) + 1e-9) / band) ** 2)
    spectrum = np.fft.fft(samples - samples.mean(0), len(frequencies), axis=0)
    signal = np.fft.ifft(spectrum * passed[:, None], axis=0)[:count]
    strength = np.linalg.norm(signal, axis=1, keepdims=True)
    signal /= np.sqrt(strength + 0.3 * strength.mean() + 1e-12)  # so that faint cycles count too

    turns, weights = np.zeros((2, count - 1))
    for first in range(0, max(1, count - _WINDOW // 2), _WINDOW // 2):
        steps = _turns(signal[first : first + _WINDOW])
        taper = np.hanning(len(steps) + 2)[1:-1]
        turns[first : first + len(steps)] += taper * steps
        weights[first : first + len(steps)] += taper
    pace = turns / weights * _SAMPLES
    pace[:_EDGE] = pace[-_EDGE:] = 1
    passed_cycles = np.interp(np.r_[0, np.cumsum(steady)], places, np.r_[0, np.cumsum(pace - 1)] / _SAMPLES)
    return 1 + np.diff(passed_cycles) / steady


def _turns(signal: NDArray[np.complexfloating]) -> Floats:
    """The share of a cycle between each two samples of an analytic signal (N, D)."""
    index = np.arange(len(signal))
    gram = signal @ signal.conj().T * np.exp(-0.5 * ((index[:, None] - index) / _MEMORY) ** 2)
    phasors = np.linalg.eigh(gram)[1][:, -1]
    for _ in range(5):  # the eigenvector fades where cycles are faint; this gives each sample an equal say
        phasors = gram @ np.exp(1j * np.angle(phasors))
    return np.angle(phasors[1:] * phasors[:-1].conj()) / (2 * np.pi)
