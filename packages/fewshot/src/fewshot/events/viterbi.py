"""Viterbi's algorithm, exact, with no Python loop over a long recording's steps.

The steps are cut into blocks, which all advance at once, each from a guess of where it starts. Paths soon
forget their start, so a second round from the previous blocks' true ends nearly always settles them all
(Maleki, Musuvathi and Mytkowicz, 2014). Rounds go on until none changes.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

IMPOSSIBLE = -1e12  # the log of 0, kept finite so that differences are numbers
_LEAST_BLOCK = 48  # steps
_SAME = 1e-7  # two blocks' ends agree if no state's log-probability differs by more


def log_of(chances: Floats) -> Floats:
    return np.log(chances, out=np.full(chances.shape, IMPOSSIBLE), where=chances > 0)


def best_path(log_likelihoods: Floats, transitions: Floats, first: Floats | None = None) -> NDArray[np.intp]:
    """The most probable state at each step.

    Args:
        log_likelihoods: (steps, states).
        transitions: (states, states), the chance of going from the row's state to the column's. It is
            quickest if most states lead only to themselves and the next one.
        first: (states,), the log of each state's chance at the first step. By default they are equal.
    """
    steps, states = log_likelihoods.shape
    moves, start = _Moves(transitions), log_likelihoods[0] + (0 if first is None else first)
    if steps == 1:
        return start.argmax(keepdims=True)
    length = steps - 1 if steps < 4 * _LEAST_BLOCK else max(_LEAST_BLOCK, int(steps**0.5))
    blocks, last = -((1 - steps) // length), (steps - 2) % length
    padded = np.zeros((blocks * length, states))
    padded[: steps - 1] = log_likelihoods[1:]
    evidence = np.ascontiguousarray(padded.reshape(blocks, length, states).transpose(1, 2, 0))

    best = np.empty((length + 1, states, blocks))  # the best path's log-probability into each state
    best[0], best[0, :, 0] = 0, start
    moves.advance(best, evidence)
    while True:
        ends = np.maximum(best[-1, :, :-1] - best[-1, :, :-1].max(axis=0), IMPOSSIBLE / 2)
        unsettled = np.flatnonzero((np.abs(ends - best[0, :, 1:]) > _SAME).any(axis=0)) + 1
        if not len(unsettled):
            break
        again = np.empty((length + 1, states, len(unsettled)))
        again[0] = ends[:, unsettled - 1]
        moves.advance(again, evidence.take(unsettled, axis=2))
        best[:, :, unsettled] = again
    return moves.trace_back(best, evidence, steps, int(best[last + 1, :, -1].argmax()))


class _Moves:
    """Transitions as three kinds of move: staying, going on to the next state, and the few jumps."""

    def __init__(self, transitions: Floats) -> None:
        self.logs = log_of(transitions)
        self.stay, self.onward = self.logs.diagonal()[:, None], self.logs.diagonal(1)[:, None]
        is_jump = (transitions > 0) & ~np.eye(len(transitions), dtype=bool)
        is_jump &= ~np.eye(len(transitions), k=1, dtype=bool)
        self.exits, self.entries = np.flatnonzero(is_jump.any(axis=1)), np.flatnonzero(is_jump.any(axis=0))
        self.jumps = self.logs[np.ix_(self.exits, self.entries)][..., None]

    def advance(self, best: Floats, evidence: Floats) -> None:
        """Fills `best[1:]` from `best[0]`. Both arrays are (steps, states, blocks)."""
        for before, after, seen in zip(best, best[1:], evidence, strict=False):
            np.add(before, self.stay, out=after)
            np.maximum(after[1:], before[:-1] + self.onward, out=after[1:])
            if len(self.exits):
                jumped = (before[self.exits, None] + self.jumps).max(axis=0)
                after[self.entries] = np.maximum(after[self.entries], jumped, out=jumped)
            after += seen

    def trace_back(self, best: Floats, evidence: Floats, steps: int, state: int) -> NDArray[np.intp]:
        """The path that ends in `state`. It leaps from each change of state to the one before."""
        stayed = best[:-1] + self.stay
        stayed += evidence  # the very sums of `advance`, so they are equal wherever staying was best
        arrivals = [
            row.tobytes() for row in (stayed != best[1:]).transpose(1, 2, 0).reshape(len(self.logs), -1)
        ]
        path, stop = np.empty(steps, np.intp), steps
        while (before := arrivals[state].rfind(1, 0, stop - 1)) >= 0:
            path[before + 1 : stop], stop = state, before + 1
            block, into = divmod(before, len(evidence))
            state = int((best[into, :, block] + self.logs[:, state]).argmax())
        path[:stop] = state
        return path
