"""Small inputs that several test modules share."""

import numpy as np


def partition(labels):
    """The clusters as sets of rows, which renumbering does not change."""
    return {frozenset(row for row, own in enumerate(labels) if own == label) for label in set(labels)}


def same_partition(labels, expected):
    return partition(labels) == partition(list(expected))


def groups(k=3, size=30, features=2, seed=0):
    """Tight groups, far apart, and their labels."""
    truth = np.repeat(np.arange(k), size)
    centers = 20 * np.column_stack([(np.arange(k) * (2 * column + 1)) % 7 for column in range(features)])
    return centers[truth] + np.random.default_rng(seed).normal(size=(len(truth), features)), truth


def customers(size=20):
    """Three segments, with ids, a date, a category and some empty cells."""
    rows, truth = groups(3, size)
    return [
        {
            "customer_id": f"{row:04d}",
            "age": None if row == 3 else 25 + float(age),
            "spend": 1000 + 50 * float(spend),
            "joined": f"{2015 + 3 * segment}-03-{1 + row % 28:02d}",
            "plan": None if row == 7 else ["basic", "plus", "gold"][segment],
        }
        for row, ((age, spend), segment) in enumerate(zip(rows, truth, strict=True))
    ], truth
