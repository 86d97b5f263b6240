"""A mixture's own choice of k, by the integrated completed likelihood (C. Biernacki, G. Celeux and G. Govaert, 2000).

A sweep judges round clusters, and so cuts long ones into pieces. The ICL is the BIC plus twice the entropy of the
memberships. The BIC alone spends components on any cluster that is not quite Gaussian.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from softedge_engine.data.points import Points, weights_of
from softedge_engine.errors import InvalidInput
from softedge_engine.models.fit import Fit
from softedge_engine.progress import stage
from softedge_engine.selection.records import Sweep
from softedge_engine.selection.sweep import choose_k, overruled, sampled
from softedge_engine.specs import Options

_SAMPLE_ROWS = 3000
"""Enough for a dozen covariances of narrow rows, at a fixed cost."""
_MOST_FEATURES = 64
"""In more, a mixture's clusters are as good as round, and the sweep's k stands."""
_HIGHEST_K, _PATIENCE = 12, 3
"""k rises to this, or until so many in a row are no better. Beyond it, only the sweep's k is tried."""
_LEAST_MEAN_SIZE = 10
"""Components of fewer rows would be likely only because they are small."""
_MARGIN = 0.05
"""What another k must gain over the sweep's, for each row and feature. Skewed columns alone give about this much."""
_SWEEP_SHARE = 0.3
"""Of the time."""
_CLEAR_ENTROPY = 0.1
"""For each row. Less than this shows clusters even where the sweep saw none."""


class _Trial(NamedTuple):
    icl: float
    """Halved, and for each row. Lower is better."""
    entropy: float


def choose_by_likelihood(
    fit: Callable[..., Fit], points: Points, k_range: Sequence[int] | None, options: Options
) -> Sweep:
    """The sweep over round clusters, with another k first if the ICL clearly prefers it. `fit` is a mixture's."""
    own = dict(options)
    with stage("choosing k", 0, _SWEEP_SHARE):
        sweep = choose_k(points, k_range, algorithm="gmm", **own)
    sample, usual = sampled(points, _SAMPLE_ROWS, options.seed), sweep.recommended_k
    low, high = k_range or (2, sample.weighted_count // _LEAST_MEAN_SIZE)
    ks = range(max(low, 2), min(high, _HIGHEST_K, sweep.curve[-1].k) + 1)
    if points.features > _MOST_FEATURES or not ks or usual > sample.weighted_count // 2:
        return sweep
    with stage("trying mixtures", _SWEEP_SHARE, 1):
        trials = _trials(lambda k: _trial(fit(sample, k, outputs=["memberships"], **own), sample), usual, ks)
    k = min(trials, key=lambda k: trials[k].icl + _MARGIN * points.features * (k != usual), default=usual)
    is_news = k != usual if sweep.has_clusters else k > 1 and k in trials and trials[k].entropy < _CLEAR_ENTROPY
    if not is_news:
        return sweep
    reason = f"A mixture of {k} clusters explains the rows best, allowing for its parameters and its overlaps (ICL)."
    return overruled(sweep, k, reason, sweep.candidates[:1] if k != usual else ())


def _trials(attempt: Callable[[int], _Trial], usual: int, ks: range) -> dict[int, _Trial]:
    trials: dict[int, _Trial] = {}
    # Too few distinct rows for one k are too few for the next.
    with suppress(InvalidInput):
        for done, k in enumerate((usual, *ks)):
            with stage("trying mixtures", done / (len(ks) + 1), (done + 1) / (len(ks) + 1)):
                trials[k] = trials.get(k) or attempt(k)
            if done and k - min(ks[:done], key=lambda tried: trials[tried].icl) >= _PATIENCE:
                break
    return trials


def _trial(fit: Fit, points: Points) -> _Trial:
    from scipy.special import entr

    weights = weights_of(points)
    entropy = float(np.average(entr(fit.memberships).sum(axis=1), weights=weights))
    # The BIC counts the rows in this way.
    return _Trial(fit.bic / (2 * max(weights.sum(), points.weighted_count)) + entropy, entropy)
