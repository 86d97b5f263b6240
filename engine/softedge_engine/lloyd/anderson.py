"""Guess where a smooth iteration is heading from its last few steps (after Anderson, 1965)."""

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.simd.jit import inlined, kernel

_REMEMBERED = 6
"""Older steps say little about where the iteration is now, and make the guess unstable."""
_LONGEST_LEAP = 30
"""In lengths of the last step."""
_MOMENTUM = 0.9
"""Where no leap is in sight, this share of the last move is made again (after Nesterov, 1983)."""


class AndersonAcceleration:
    def __init__(self, size: int) -> None:
        self._ends, self._steps = np.empty((_REMEMBERED, size)), np.empty((_REMEMBERED, size))
        self._known = 0

    def after(self, centers: Floats, moved: Floats) -> Floats:
        """Where to go on from, now that a step has taken `centers` to `moved`."""
        guess = moved.copy()
        self._known = _leap(centers.reshape(-1), guess.reshape(-1), self._ends, self._steps, self._known)
        return guess


@kernel
def _leap(start: Floats, end: Floats, ends: Floats, steps: Floats, known: int) -> int:
    """Note a step, and move `end` to the blend of recent ends whose steps cancel best. Returns the new `known`."""
    latest, size = known % len(ends), len(end)
    for place in range(size):
        ends[latest, place], steps[latest, place] = end[place], np.float64(end[place]) - start[place]
    length = _dot(steps[latest], steps[latest])
    previous, last_end = steps[(known - 1) % len(ends)], ends[(known - 1) % len(ends)]
    if known and length >= _dot(previous, previous):
        # Growing steps lead away from a saddle, to which a guess would lead back.
        _coast(end, last_end, steps[latest])
        for place in range(size):
            ends[0, place], steps[0, place] = ends[latest, place], steps[latest, place]
        return 1
    # Least squares by Gram and Schmidt, on the differences to each earlier step, latest first.
    step_changes, end_changes, leap = np.empty_like(steps), np.empty_like(ends), np.zeros(size)
    used = 0
    for age in range(1, min(known + 1, len(ends))):
        earlier, change, shift = (known - age) % len(ends), step_changes[used], end_changes[used]
        for place in range(size):
            change[place] = steps[earlier, place] - steps[latest, place]
            shift[place] = ends[earlier, place] - ends[latest, place]
        whole = _dot(change, change)
        for other in range(used):
            overlap = _dot(change, step_changes[other]) / _dot(step_changes[other], step_changes[other])
            _add(change, -overlap, step_changes[other])
            _add(shift, -overlap, end_changes[other])
        rest = _dot(change, change)
        if rest > 1e-6 * whole:
            _add(leap, -_dot(change, steps[latest]) / rest, shift)
            used += 1
    if _dot(leap, steps[latest]) > 0:
        _add(end, min(_LONGEST_LEAP * np.sqrt(length / _dot(leap, leap)), 1), leap)
    elif known:
        _coast(end, last_end, steps[latest])
    return known + 1


@inlined
def _coast(end: Floats, last_end: Floats, step: Floats) -> None:
    """Go on as before, unless the latest step has turned back."""
    along = 0.0
    for place in range(len(end)):
        along += (end[place] - last_end[place]) * step[place]
    if along > 0:
        for place in range(len(end)):
            end[place] += _MOMENTUM * (end[place] - last_end[place])


@inlined
def _dot(one: Floats, other: Floats) -> float:
    result = 0.0
    for place in range(len(one)):
        result += one[place] * other[place]
    return result


@inlined
def _add(target: Floats, factor: float, values: Floats) -> None:
    for place in range(len(target)):
        target[place] += factor * values[place]
