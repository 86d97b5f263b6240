"""The lowest eigenvectors of a graph's normalised Laplacian, by LOBPCG (Knyazev, 2001) with multigrid.

On its own, an iterative solver needs as many steps as the graph is long, and a factorisation fills in unless the rows
have few features. So the graph is coarsened until it can be solved outright. That solution is the start, and the
coarse graphs are the preconditioner. A step then takes time linear in the edges, and a few dozen are enough.
"""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lobpcg

from softedge_engine.arrays import Floats
from softedge_engine.progress import report

# A graph of this many nodes, or of this many for each vector, is solved as a dense matrix.
_DENSE_NODES, _DENSE_NODES_PER_VECTOR = 200, 6
# Vectors beyond those wanted speed up the last of those.
_SPARE_VECTORS = 2
_MOST_STEPS = 40
"""A bound on the time. Rough eigenvectors give the same clusters."""
# Residuals below this share of the highest eigenvalue move no cluster.
_TOLERANCE = 0.05
_JACOBI_DAMPING = 0.7
"""Near the usual two thirds, which damps the roughest errors best."""


class _Level(NamedTuple):
    laplacian: csr_array
    spread: csr_array
    """From the next coarser level to this one. Its columns are orthonormal."""


def lowest_eigenvectors(graph: csr_array, count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    """`count` eigenvalues of I - D^-1/2 W D^-1/2 in ascending order, and their vectors as columns."""
    degrees, width = graph.sum(axis=1), count + _SPARE_VECTORS
    scaling = diags_array(degrees**-0.5)
    laplacian = csr_array(eye_array(len(degrees)) - scaling @ graph @ scaling)
    levels, coarsest = _coarsened(laplacian, degrees, max(_DENSE_NODES, _DENSE_NODES_PER_VECTOR * width), random)
    values, basis = eigh(coarsest.toarray(), driver="evd")
    if not levels:
        return values[:count], basis[:, :count]
    highest = max(values[:width][-1], 1e-9)
    # Shifted, since the Laplacian itself is singular.
    shift = 0.05 * highest
    steps = [_JACOBI_DAMPING / (level.laplacian.diagonal()[:, None] + shift) for level in levels]
    start = basis[:, :width]
    for level, step in zip(levels[::-1], steps[::-1], strict=True):
        start = level.spread @ start
        start -= step * (level.laplacian @ start)
    start = np.hstack([start, random.normal(size=(len(start), width - start.shape[1]))])
    precondition = partial(_v_cycle, levels, steps, basis / (np.abs(values) + shift) @ basis.T)
    with warnings.catch_warnings(action="ignore"):  # It warns if a spare vector has not settled.
        values, vectors = lobpcg(
            laplacian, start, M=precondition, tol=_TOLERANCE * highest, maxiter=_MOST_STEPS, largest=False
        )
    order = np.argsort(values)[:count]
    return values[order], vectors[:, order]


def _coarsened(
    laplacian: csr_array, degrees: Floats, most_nodes: int, random: np.random.Generator
) -> tuple[list[_Level], csr_array]:
    """Each node joins its strongest neighbour, so the weak edges between clusters are the last to vanish."""
    levels = []
    while (count := len(degrees)) > most_nodes:
        nodes, starts = np.arange(count), laplacian.indptr
        # The jitter keeps a grid's equal edges from chaining whole lines together.
        pulls = laplacian.data * random.uniform(0.7, 1, laplacian.nnz)
        lengths, partners = np.diff(starts), nodes.copy()
        owners = np.repeat(nodes, lengths)
        strongest = pulls == np.repeat(np.minimum.reduceat(pulls, starts[:-1][lengths > 0]), lengths[lengths > 0])
        partners[owners[strongest]] = laplacian.indices[strongest]
        found, groups = connected_components(csr_array((np.ones(count), (nodes, partners)), (count, count)), False)
        if found == count:
            break
        totals = np.asarray(np.bincount(groups, degrees), np.float64)
        spread = csr_array((np.sqrt(degrees / totals[groups]), (nodes, groups)), (count, found))
        levels.append(_Level(laplacian, spread))
        laplacian, degrees = csr_array(spread.T) @ (laplacian @ spread), totals
    return levels, laplacian


def _v_cycle(levels: list[_Level], steps: list[Floats], coarsest_inverse: Floats, residual: Floats) -> Floats:
    """Roughly solve the Laplacian's equations: a Jacobi step, a correction from the coarser graph, and another step."""
    if not levels:
        return coarsest_inverse @ residual
    report()
    (laplacian, spread), step = levels[0], steps[0]
    solution = step * residual
    solution += spread @ _v_cycle(levels[1:], steps[1:], coarsest_inverse, spread.T @ (residual - laplacian @ solution))
    solution += step * (residual - laplacian @ solution)
    return solution
