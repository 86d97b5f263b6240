"""Labelled data drawn at random, so that any number of sets can be had that nothing was tuned on."""

import numpy as np
from scipy.spatial import KDTree

from benchmarks.quality.sets import Labelled

_FIGURES = ("blob", "ellipse", "disk", "bar", "ring", "arc", "wave")


def _figure(kind: str, count: int, random: np.random.Generator) -> np.ndarray:
    """About two units across, at the origin."""
    along, noise = random.random(count), random.normal(size=(count, 2))
    if kind in ("blob", "ellipse"):
        return noise * [0.4, 0.4 if kind == "blob" else random.uniform(0.05, 0.2)]
    if kind == "bar":
        return random.uniform(-1, 1, (count, 2)) * [1, random.uniform(0.1, 0.7)]
    if kind == "wave":
        return np.c_[3 * along - 1.5, 0.4 * np.sin(random.uniform(5, 12) * along)] + 0.04 * noise
    angles = along * (random.uniform(2.5, 4.5) if kind == "arc" else 2 * np.pi)
    rim = np.c_[np.cos(angles), np.sin(angles)]
    return (
        rim * 0.7 * np.sqrt(random.random((count, 1))) if kind == "disk" else rim + random.uniform(0.02, 0.08) * noise
    )


def scene(seed: int) -> Labelled:
    """Two to nine figures of several kinds and sizes in a plane, close together. Every third scene has noise."""
    random = np.random.default_rng([seed, 0])
    k, usual = random.integers(2, 10), random.choice([80, 200, 500])
    kinds, parts = random.choice(_FIGURES, 3), []
    while len(parts) < k:
        size, turn = random.uniform(0.6, 1.8), np.linalg.qr(random.normal(size=(2, 2)))[0]
        rows = size * _figure(random.choice(kinds), int(usual * size * random.uniform(0.5, 1.5)), random) @ turn
        if parts:
            # It drifts from the middle until nearly all its rows are clear of the others, so it may lie in a ring.
            others, step, gap = KDTree(np.vstack(parts)), 0.1 * turn[0], random.uniform(0.2, 0.45)
            while np.quantile(others.query(rows)[0], 0.01) < gap:
                rows += step
        parts.append(rows)
    rows, truth = np.vstack(parts), np.repeat(np.arange(k), [len(part) for part in parts])
    noise = random.uniform(rows.min(axis=0), rows.max(axis=0), (len(rows) // 20 * (seed % 3 == 0), 2))
    return Labelled(np.vstack([rows, noise]), np.append(truth, np.full(len(noise), -1)))


def clouds(seed: int) -> Labelled:
    """Two to twelve groups in 2 to 32 features, which may touch: round or stretched, even or not, with short or
    long tails."""
    random = np.random.default_rng([seed, 1])
    k, features = random.integers(2, 13), random.choice([2, 2, 3, 5, 8, 16, 32])
    stretch, unevenness, freedom = random.choice([0, 0.5]), random.choice([0, 0.7]), random.choice([5, 1000])
    sizes = (random.choice([60, 250]) * random.lognormal(0, unevenness, k)).astype(int) + 15
    centers, gap, parts = [np.zeros(features)], random.uniform(4, 7), []
    while len(centers) < k:
        step, place = random.normal(0, 0.2, features), centers[random.integers(len(centers))].copy()
        while np.linalg.norm(np.subtract(centers, place), axis=1).min() < gap:
            place += step
        centers.append(place)
    for center, size in zip(centers, sizes, strict=True):
        widths = random.lognormal(0, stretch, features) * random.lognormal(0, unevenness / 3)
        rows = random.normal(size=(size, features)) / np.sqrt(random.chisquare(freedom, (size, 1)) / freedom)
        parts.append(center + rows * widths @ np.linalg.qr(random.normal(size=(features, features)))[0])
    return Labelled(np.vstack(parts), np.repeat(np.arange(k), sizes))
