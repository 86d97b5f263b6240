"""Genie linkage (Gagolewski, Bartoszuk and Cena, 2016): single linkage that keeps the clusters' sizes even.

It merges along the minimum spanning tree, cheapest edge first. But while the Gini index of the clusters' sizes is
above a threshold, it takes the cheapest edge that touches a cluster of the smallest size. So a stray row joins a
cluster early, where single linkage would leave it alone until the end. Given the edges, it takes O(n log n).
"""

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.simd.jit import kernel
from softedge_engine.trees.dendrogram import find_root
from softedge_engine.trees.records import Merges


def link_genie(edges: Merges, gini_threshold: float) -> Merges:
    """From the tree's edges, cheapest first. A merge's height is that of the shortest edge not used before it."""
    merges = edges.reordered(_merge_order(*edges, float(gini_threshold)))
    return merges._replace(heights=np.minimum.accumulate(merges.heights[::-1])[::-1].copy())


@kernel
def _merge_order(left: Integers, right: Integers, lengths: Floats, threshold: float) -> Integers:
    count = len(lengths) + 1
    parents, sizes, order = np.arange(count), np.ones(count, np.int64), np.empty(count - 1, np.int64)
    # The unused edges are a linked list, whose head is the last place. `passed` is the last that the search for an
    # edge of a smallest cluster has ruled out, which holds until the smallest size changes.
    following, head = np.arange(1, count + 1), count - 1
    following[head], passed = 0, head
    # The number of clusters of at least each size, and the sum over all pairs of clusters of the lesser size.
    at_least, lesser_sum, smallest = np.zeros(count + 2, np.int64), count * (count - 1) // 2, 1
    at_least[1] = count
    for step in range(count - 1):
        clusters, before = count - step, head
        gini = ((clusters - 1) * count - 2 * lesser_sum) / ((clusters - 1) * count)
        # Repeated rows merge first whatever the index, so that no cut parts them.
        if gini > threshold and lengths[following[head]] > 0:
            while True:
                edge = following[passed]
                if min(sizes[find_root(parents, left[edge])], sizes[find_root(parents, right[edge])]) == smallest:
                    break
                passed = edge
            before = passed
        edge = order[step] = following[before]
        following[before], passed = following[edge], head if passed == edge else passed
        small, large = find_root(parents, left[edge]), find_root(parents, right[edge])
        if sizes[small] > sizes[large]:
            small, large = large, small
        for size in range(1, sizes[small] + 1):
            at_least[size] -= 1
            lesser_sum += at_least[sizes[large] + size] - at_least[size]
            at_least[sizes[large] + size] += 1
        parents[small], sizes[large] = large, sizes[large] + sizes[small]
        while at_least[smallest + 1] == clusters - 1:
            smallest, passed = smallest + 1, head
    return order
