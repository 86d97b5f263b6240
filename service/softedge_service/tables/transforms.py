"""The stored steps from features, which are in the data's own units, to the coordinates that the engine clusters.

Each feature keeps its position. A circle or a globe needs one more coordinate, which goes after the features.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from .record import Record
from .table import Matrix

EARTH_RADIUS_KM = 6371.0088
"""The mean radius."""

Position = Annotated[int, Field(ge=0)]
Size = Annotated[float, Field(gt=0)]


class Logarithm(Record):
    """A feature x becomes log(x + shift)."""

    feature: Position
    """Its position among the features."""
    shift: Annotated[float, Field(ge=0)]
    """Above 0 if the column has zeros."""
    floor: Annotated[float, Field(ge=0)]
    """Below this value the curve is mirrored, so that any number has an image."""


class Circle(Record):
    """A feature that repeats, such as the time of day, becomes a point on a circle."""

    feature: Position
    """Its position among the features."""
    period: Size
    """Values that differ by this much are the same."""
    start: float = 0.0
    """Centres are given from here to one period above."""
    radius: Size = 1.0
    """The circle's size, in the scaled space."""

    @property
    def features(self) -> list[int]:
        return [self.feature]

    def apply(self, values: Matrix) -> Matrix:
        angles = (values[:, 0] - self.start) * (2 * np.pi / self.period)
        return np.asarray(self.radius * np.column_stack([np.cos(angles), np.sin(angles)]))

    def restore(self, points: Matrix) -> Matrix:
        # Rounded, so that a mean just short of a whole turn is the start.
        turns = (np.arctan2(points[:, 1:], points[:, :1]) / (2 * np.pi)).round(14) % 1
        return np.asarray(self.start + turns * self.period)


class Globe(Record):
    """A latitude and a longitude, in degrees, become one point on a sphere."""

    latitude: Position
    """Its position among the features."""
    longitude: Position
    """Its position among the features."""
    start: float = -180.0
    """Centres' longitudes are given from here to 360 above."""
    radius: Size = EARTH_RADIUS_KM
    """The sphere's size, in the scaled space."""

    @property
    def features(self) -> list[int]:
        return [self.latitude, self.longitude]

    def apply(self, values: Matrix) -> Matrix:
        north, east = np.radians(values[:, 0], dtype=np.float64), np.radians(values[:, 1], dtype=np.float64)
        width = np.cos(north)
        return np.asarray(self.radius * np.column_stack([np.sin(north), width * np.sin(east), width * np.cos(east)]))

    def restore(self, points: Matrix) -> Matrix:
        up, y, x = points.T
        east = self.start + (np.degrees(np.arctan2(y, x)) - self.start) % 360
        return np.column_stack([np.degrees(np.arctan2(up, np.hypot(x, y))), east])


class Pattern(Record):
    """Each row loses its own mean, after which the cosine of two rows is their correlation."""

    level: float
    """The mean of the training rows. A centre is shown at this level."""
    size: Size
    """The mean length of the training rows less their means. A centre is shown at this size."""

    def apply(self, rows: Matrix) -> Matrix:
        return np.asarray(rows - rows.mean(axis=1, keepdims=True))

    def restore(self, patterns: Matrix) -> Matrix:
        patterns = self.apply(patterns)
        lengths = np.linalg.norm(patterns, axis=1, keepdims=True)
        return np.asarray(self.level + patterns * (self.size / np.where(lengths > 0, lengths, 1)))


def arc_km(chords: Matrix) -> Matrix:
    """The distances along the Earth's surface between places that are this far apart in a straight line."""
    return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chords / (2 * EARTH_RADIUS_KM), 1)))


def chord_km(arc: float) -> float:
    """The inverse of `arc_km`."""
    return float(2 * EARTH_RADIUS_KM * np.sin(min(arc / (2 * EARTH_RADIUS_KM), np.pi / 2)))
