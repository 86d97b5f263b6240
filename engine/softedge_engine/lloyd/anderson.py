"""Guess where a smooth iteration is heading from its last few steps (after Anderson, 1965; type I)."""

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.simd.jit import inlined, kernel

_REMEMBERED = 4
"""Older moves say little about where the iteration is now, and make the guess unstable."""
_LONGEST_LEAP = 30
"""In lengths of the last step."""


class AndersonAcceleration:
    """Keeps recent moves, and how each changed the step. They also serve a later run with nearly the same step."""

    def __init__(self, size: int) -> None:
        self._last = np.zeros((2, size))
        """The last step's start, and the step."""
        self._moves, self._changes = np.empty((2, _REMEMBERED, size))
        self._known, self._is_fresh = 0, True

    def change_step(self) -> None:
        self._is_fresh = True

    def after(self, centers: Floats, moved: Floats) -> Floats:
        """Where to go on from, now that a step has taken `centers` to `moved`."""
        start, guess = centers.ravel().astype(np.float64), moved.ravel().astype(np.float64)
        system, leap = np.empty((_REMEMBERED, _REMEMBERED + 1)), np.zeros(len(start))
        self._known = _leap(
            start, guess, self._last, self._moves, self._changes, self._known, self._is_fresh, system, leap
        )
        self._is_fresh = False
        return guess.astype(moved.dtype, copy=False).reshape(moved.shape)


@kernel
def _leap(
    start: Floats,
    end: Floats,
    last: Floats,
    moves: Floats,
    changes: Floats,
    known: int,
    is_fresh: bool,
    system: Floats,
    leap: Floats,
) -> int:
    """Note a step, and move `end` to where the known moves say that the step vanishes. Returns the new `known`."""
    latest, step, before = known % len(moves), last[1], _dot(last[1], last[1])
    for place in range(len(end)):
        if not is_fresh:
            moves[latest, place] = start[place] - last[0, place]
            changes[latest, place] = end[place] - start[place] - step[place]
        last[0, place], step[place] = start[place], end[place] - start[place]
    length, known = _dot(step, step), known + (not is_fresh)
    # Growing steps lead away from a saddle, to which a guess would lead back.
    if not is_fresh and length >= before:
        known = 0
    used = min(known, len(moves))
    for row in range(used):
        system[row, -1] = _dot(moves[row], step)
        for column in range(used):
            system[row, column] = _dot(moves[row], changes[column])
        system[row, row] *= 1 + 1e-6
    _solve(system, used)
    for row in range(used):
        _add(leap, -system[row, -1], moves[row], changes[row])
    if _dot(leap, step) > 0:
        _add(end, min(_LONGEST_LEAP * np.sqrt(length / _dot(leap, leap)), 1) / 2, leap, leap)
    elif not is_fresh and _dot(moves[latest], step) + _dot(changes[latest], step) > 0:
        # With no leap in sight, go on as before (after Nesterov, 1983).
        _add(end, 1.0, moves[latest], changes[latest])
    return known


@inlined
def _solve(system: Floats, size: int) -> None:
    """Gauss and Jordan's method. The last column becomes the solution, which is 0 for a move that adds nothing."""
    for pivot in range(size):
        scale = 1 / system[pivot, pivot] if system[pivot, pivot] else 0.0
        for column in range(system.shape[1]):
            system[pivot, column] *= scale
        for row in range(size):
            factor = system[row, pivot] * (row != pivot)
            for column in range(system.shape[1]):
                system[row, column] -= factor * system[pivot, column]


@inlined
def _dot(one: Floats, other: Floats) -> float:
    result = 0.0
    for place in range(len(one)):
        result += one[place] * other[place]
    return result


@inlined
def _add(target: Floats, factor: float, one: Floats, other: Floats) -> None:
    for place in range(len(target)):
        target[place] += factor * (one[place] + other[place])
