"""Slow, obvious versions of the centre-based algorithms and the outlier rules."""

import numpy as np
from scipy.spatial.distance import cdist


def kmedians(rows, centers, iterations):
    for _ in range(iterations):
        labels = cdist(rows, centers, "cityblock").argmin(axis=1)
        centers = np.array([np.median(rows[labels == label], axis=0) for label in range(len(centers))])
    return centers


def spherical_kmeans(rows, centers, iterations):
    rows = unit(rows)
    for _ in range(iterations):
        labels = (rows @ unit(centers).T).argmax(axis=1)
        centers = unit(np.array([rows[labels == label].mean(axis=0) for label in range(len(centers))]))
    return centers


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def fuzzy(rows, centers, iterations, m, alpha=1, h=None, a=1, b=2, kernel_weighted=False):
    """The paper's Eq. 30, 32, 42 and 49. Returns the centres, memberships, hesitation and objective."""
    for step in range(iterations + 1):
        distances = (np.abs(rows[:, None] ** a - centers[None] ** a) ** b).sum(axis=2)
        similarity = np.exp(-distances / h**2) if h else 1
        unlike = 2 * (1 - similarity) if h else distances
        u = 1 / ((unlike[:, :, None] / unlike[:, None, :]) ** (1 / (m - 1))).sum(axis=2)
        pi = 1 - u - (1 - u**alpha) ** (1 / alpha)
        pulls = (u + pi) ** m * (similarity if kernel_weighted else 1)
        if step < iterations:
            centers = pulls.T @ rows / pulls.sum(axis=0)[:, None]
    mean_pi = pi.mean(axis=0)
    return centers, u, pi, ((u + pi) ** m * unlike).sum() + (mean_pi * np.exp(1 - mean_pi)).sum()


def distance_scores(rows, radius, min_neighbors):
    return np.sort(cdist(rows, rows), axis=1)[:, min_neighbors - 1] / radius


def density_scores(rows, radius, threshold):
    counts = (cdist(rows, rows) <= radius).sum(axis=1)
    return threshold / (counts / counts.max())
