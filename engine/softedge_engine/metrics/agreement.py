"""Agreement between labels and the truth. The table of counts stays sparse, so any number of labels fits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Flags, Integers
from softedge_engine.errors import Notice, TooLarge
from softedge_engine.metrics.grouping import LEFT_OUT, checked_labels, numbered
from softedge_engine.metrics.records import Accuracy

MOST_CONFUSION_CELLS = 1_000_000
"""Nobody reads a larger table, and it would swell the reply."""
MOST_MATCHING_CELLS = 3_000**2
"""The best matching takes cubic time: seconds at this size."""


class _Table(NamedTuple):
    """The cells that hold rows."""

    classes: Integers
    clusters: Integers
    counts: Integers

    def only(self, cells: Flags | Integers) -> "_Table":
        return _Table(*(column[cells] for column in self))

    def dense(self, height: int, width: int) -> Integers:
        matrix = np.zeros((height, width), np.int64)
        matrix[self.classes, self.clusters] = self.counts
        return matrix


def accuracy(labels: ArrayLike, truth: ArrayLike) -> Accuracy:
    """Score the labels after the best one-to-one matching of clusters to classes.

    A label of -1 flags a row, which is right only if its truth is -1 too. No cluster is matched to that class.

    Args:
        labels: Each row's cluster, shaped (n,).
        truth: Each row's class as a whole number, shaped (n,).

    >>> accuracy([1, 1, 0, 0], [0, 0, 0, 1]).accuracy
    0.75
    """
    found = checked_labels(labels, "labels")
    wanted = checked_labels(truth, "truth", len(found))
    kept = found != LEFT_OUT
    count, rightly_flagged = int(kept.sum()), int((wanted[~kept] == LEFT_OUT).sum())
    if count == 0:
        none = np.empty(0, np.int64)
        return Accuracy(rightly_flagged / len(found), None, {}, none, none, None, None, None, None, len(found), ())
    (clusters, cluster_of), (classes, class_of) = numbered(found[kept]), numbered(wanted[kept])
    cells, cell_of = numbered(class_of * len(clusters) + cluster_of)
    table = _Table(*np.divmod(cells, len(clusters)), np.bincount(cell_of))
    matched = _best_matching(table.only(classes[table.classes] != LEFT_OUT))
    right = int(matched.counts.sum())
    shown = len(classes) * len(clusters) <= MOST_CONFUSION_CELLS
    omitted = f"The confusion table is left out: it would have more than {MOST_CONFUSION_CELLS:,} cells."
    return Accuracy(
        accuracy=(right + rightly_flagged) / len(found),
        accuracy_kept=right / count,
        mapping=dict(sorted(zip(clusters[matched.clusters].tolist(), classes[matched.classes].tolist(), strict=True))),
        clusters=clusters,
        classes=classes,
        confusion=table.dense(len(classes), len(clusters)) if shown else None,
        ari=_adjusted_rand(table.counts, np.bincount(class_of), np.bincount(cluster_of)),
        nmi=_mutual_information(table.counts, np.bincount(class_of), np.bincount(cluster_of)),
        purity=int(_largest(table.clusters, table.counts).sum()) / count,
        excluded=len(found) - count,
        warnings=() if shown else (Notice("confusion_too_large", omitted),),
    )


def _best_matching(table: _Table) -> _Table:
    """The cells, no two in a row or column, that hold the most rows."""
    # A cell that outweighs its best rivals in its row and its column together is in some best matching.
    # That settles nearly all of a good clustering, however many clusters it has.
    rivals = [_rivals(lines, table.counts) for lines in (table.classes, table.clusters)]
    settled = table.only(table.counts >= rivals[0] + rivals[1])
    for lines in (0, 1):
        settled = settled.only(np.unique(settled[lines], return_index=True)[1])
    rest = table.only(~np.isin(table.classes, settled.classes) & ~np.isin(table.clusters, settled.clusters))
    return _Table(*map(np.concatenate, zip(settled, _assigned(rest), strict=True))) if len(rest.counts) else settled


def _assigned(table: _Table) -> _Table:
    from scipy.optimize import linear_sum_assignment

    (classes, class_of), (clusters, cluster_of) = numbered(table.classes), numbered(table.clusters)
    if len(classes) * len(clusters) > MOST_MATCHING_CELLS:
        raise TooLarge(
            f"Matching {len(clusters):,} clusters to {len(classes):,} classes that they barely agree with is past "
            f"the limit of {MOST_MATCHING_CELLS:,} pairs. Check that labels and truth hold groups, not ids."
        )
    matrix = _Table(class_of, cluster_of, table.counts).dense(len(classes), len(clusters))
    rows, columns = linear_sum_assignment(matrix, maximize=True)
    return _Table(classes[rows], clusters[columns], matrix[rows, columns]).only(matrix[rows, columns] > 0)


def _largest(lines: Integers, counts: Integers) -> Integers:
    result = np.zeros(lines.max(initial=0) + 1, np.int64)
    np.maximum.at(result, lines, counts)
    return result


def _rivals(lines: Integers, counts: Integers) -> Integers:
    """For each cell, the largest other count in its line."""
    largest = _largest(lines, counts)[lines]
    leads = counts == largest
    leads &= np.bincount(lines, leads)[lines] == 1
    return np.where(leads, _largest(lines, np.where(leads, 0, counts))[lines], largest)


def adjusted_rand(first: Integers, second: Integers) -> float:
    """Of two labellings of the same rows, each from 0 up."""
    cells = np.bincount(numbered(first * (second.max() + 1) + second)[1])
    return _adjusted_rand(cells, np.bincount(first), np.bincount(second))


def _adjusted_rand(cells: Integers, classes: Integers, clusters: Integers) -> float:
    """Hubert and Arabie's index, in Python's whole numbers, as its products overflow 64 bits."""
    both, by_class, by_cluster, pairs = (
        int((sizes * (sizes - 1)).sum()) for sizes in (cells, classes, clusters, cells.sum(keepdims=True))
    )
    most = pairs * (by_class + by_cluster) - 2 * by_class * by_cluster
    return 2 * (pairs * both - by_class * by_cluster) / most if most else 1.0


def _mutual_information(cells: Integers, classes: Integers, clusters: Integers) -> float:
    """Normalised by the mean of the two entropies."""
    shares = (sizes / cells.sum() for sizes in (cells, classes, clusters))
    joint, first, second = (-float((share * np.log(share)).sum()) for share in shares)
    return min(max(2 - 2 * joint / (first + second), 0.0), 1.0) if first + second else 1.0
