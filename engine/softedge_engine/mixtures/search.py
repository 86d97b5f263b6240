"""The search for a start, and the choice of a form, on a sample of the rows.

EM only climbs to the nearest optimum. So it starts from a few clusterings that err in different ways, and that
hardly depend on the seed. Random starts add little to those but chance.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, product

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import already_scaled
from softedge_engine.init.breathing import StartSearch
from softedge_engine.mixtures.em import Estimator, Run
from softedge_engine.mixtures.gaussians import Form, free_parameters
from softedge_engine.neighbors.nearest import nearest
from softedge_engine.progress import stage
from softedge_engine.trees.fits import agglomerative

USUAL_STARTS = 3
"""k-means, Genie, and k-means on whitened rows."""
_MOST_FULL, _MOST_TIED = 64, 128
"""The most features at which "auto" tries these forms. Beyond, they cost much and have too many parameters."""
_MOST_WHITENED = 16
"""In more features, whitening mostly magnifies noise and rare values."""
TRIAL_TOLERANCE = 1e-3
"""A trial only has to rank the starts."""
_TRIAL_WORK, _LEAST_ITERATIONS, _MOST_ITERATIONS = 10**9, 3, 50
"""A trial gets about so many multiplications, within these numbers of iterations."""
_ROW_WORK = 30
"""What a membership costs beyond its distance."""
_MARGIN = 0.05
"""What any other form must gain over a tied one, in log-likelihood for each row and each feature past the second.

Real columns are skewed or stepped. Free covariances gain about this much by fitting that, and lose the groups.
"""


def forms_for(features: int) -> tuple[Form, ...]:
    """Those among which "auto" chooses, the largest last."""
    if features > _MOST_TIED:
        return ("spherical",)
    return ("spherical", "diagonal", "tied", "full") if features <= _MOST_FULL else ("spherical", "diagonal", "tied")


def starts(estimator: Estimator, k: int, seed: int, count: int) -> list[Integers]:
    """The labels of up to `count` different clusterings of the points, of which at least k are distinct."""
    found = {_canonical(labels): labels for labels in islice(_clusterings(estimator, k, seed, count), count)}
    return list(found.values())


def _clusterings(estimator: Estimator, k: int, seed: int, count: int) -> Iterator[Integers]:
    points, random = estimator.points, np.random.default_rng(seed)
    rows, weights, positions = points.sample(points.count)
    search = StartSearch(rows, weights, random)
    yield nearest(points, search.best(k)).labels
    if k > 1 and points.features <= _MOST_TIED:
        # Genie follows long clusters that k-means cuts across. It has no weights, so it sees each row once.
        labels = np.full(points.count, -1)
        labels[positions] = agglomerative(rows, k, linkage="genie").labels
        yield labels
    if k > 1 and 1 < points.features <= _MOST_WHITENED:
        # Where all clusters are stretched alike, they are round once the rows are whitened.
        bands = estimator.from_labels(np.zeros(points.count, np.int64), 1, "tied").densities.whitening[0]
        whitening = np.concatenate(bands.reshape(len(bands), points.features, -1).swapaxes(1, 2))[: points.features]
        whitened: Floats = np.einsum("nj,ij->ni", points.to_array(), whitening, order="C")
        if (other := StartSearch(whitened[positions], weights, random)).distinct_count >= k:
            yield nearest(already_scaled(whitened), other.best(k)).labels
    for _ in range(count - USUAL_STARTS):
        yield nearest(points, search.seeding(k)).labels


def _canonical(labels: Integers) -> bytes:
    """The same for any numbering of the same clusters."""
    _, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
    return firsts[places].tobytes()


def trial(estimator: Estimator, labels: Integers, k: int, form: Form) -> Run:
    """A short run from a labelling, which shows where the mixture is heading."""
    work = estimator.points.count * (free_parameters(form, k, estimator.points.features) + k * _ROW_WORK)
    iterations = min(max(_TRIAL_WORK // work, _LEAST_ITERATIONS), _MOST_ITERATIONS)
    return estimator.run(estimator.from_labels(labels, k, form), iterations, TRIAL_TOLERANCE)


def best_run(estimator: Estimator, k: int, forms: Sequence[Form], labelings: Sequence[Integers]) -> Run:
    """Of a short run from each labelling in each form, the one with the best BIC, but for `_MARGIN`."""
    features = estimator.points.features
    trials = list(product(forms, labelings))

    def runs() -> Iterator[Run]:
        for number, (form, labels) in enumerate(trials):
            with stage("choosing a start", number / len(trials), (number + 1) / len(trials)):
                run = trial(estimator, labels, k, form)
            yield run

    handicap = 2 * estimator.rows * _MARGIN * max(features - 2, 0)
    return min(runs(), key=lambda run: estimator.bic(run) + handicap * (run.gaussians.form != "tied"))
