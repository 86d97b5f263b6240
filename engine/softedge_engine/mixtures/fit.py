"""A Gaussian mixture: k normal distributions, each with a share, under which the rows are likeliest.

Unlike k-means it lets clusters be stretched, tilted and of different widths (C. Fraley and A. Raftery, "Model-based
clustering, discriminant analysis, and density estimation", 2002). `search` finds the start and the form of the
covariances on a sample, and `em` then iterates on all rows, in memory that does not grow with them.
"""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from softedge_engine.arrays import Floats
from softedge_engine.data import checks
from softedge_engine.data.points import Rows, already_scaled, uneven_scales, view_of
from softedge_engine.data.scaling import Frame
from softedge_engine.errors import InvalidInput, Notice, TooLarge
from softedge_engine.init.coreset import coreset
from softedge_engine.lloyd.loop import without_twins
from softedge_engine.mixtures import search
from softedge_engine.mixtures.em import Estimator, Run, assigned
from softedge_engine.mixtures.gaussians import Form, Gaussians, covariances_shape
from softedge_engine.mixtures.model import MixtureModel
from softedge_engine.models.fit import Fit, Results, Task, task_of
from softedge_engine.models.model import Assignment
from softedge_engine.models.predict import completed
from softedge_engine.neighbors.nearest import nearest
from softedge_engine.outliers.screening import Screening
from softedge_engine.parallel.blocks import Arrays, Block
from softedge_engine.progress import stage
from softedge_engine.specs import Count, Grid, Grids, Matrix, Numbers, Options, expects, unboxed, wanted_outputs
from softedge_engine.specs.options import LARGEST_VALUE

MOST_COVARIANCE_VALUES = 1 << 23
"""Each block of rows sums this many numbers, and a stored model holds them."""
MOST_REPORTED_VALUES = 1_000_000
"""k x features x features above which `covariances`, 20 MB as JSON, is left out."""


class MixtureOptions(Options):
    covariance: Literal["auto", Form] = "auto"
    """The clusters' shapes. `full`: each its own ellipsoid. `tied`: one ellipsoid for all. `diagonal`: each its
    own, along the axes. `spherical`: each a ball of its own width. "auto" chooses."""
    regularization: Annotated[
        Annotated[float, Field(ge=0, le=LARGEST_VALUE), BeforeValidator(unboxed)] | Literal["auto"],
        expects('a number from 0 up, or "auto"'),
    ] = "auto"
    """A number is added to every variance, in the scaled space. "auto" adds a share of the clusters' own
    variance, and draws the covariance of a small cluster towards that of all."""
    init: Annotated[Literal["auto"] | Matrix, expects('"auto", or k centres')] = "auto"
    """k centres in the data's own units keep their order, and mean one run, from the rows nearest to each."""
    restarts: Count = search.USUAL_STARTS
    """How many starts to try: k-means, Genie, k-means on whitened rows, and then random ones."""
    max_iterations: Count = 300
    """The most iterations on all rows."""
    tolerance: Annotated[float, Field(ge=0), BeforeValidator(unboxed)] = 1e-4
    """Stop when the mean log-likelihood of a row changes by less than this."""


class MixtureResults(Results):
    covariance: Form
    """The form of the covariances."""
    proportions: Numbers
    """Each cluster's share of the mixture."""
    covariances: Grids | None
    """A matrix for each cluster, whatever the form, over the features in the data's own units. A column that was
    given a logarithm is in units of that logarithm. Null above a million numbers."""
    variances: Grid
    """The diagonals of `covariances`."""
    log_likelihood: float
    """Of all rows, in the scaled space."""
    bic: float
    """The Bayesian information criterion, in the scaled space. Lower is better."""
    iterations: int
    """The iterations on all rows."""
    converged: bool
    """Whether the fit came to rest before `max_iterations`."""


def gmm(rows: Rows, k: int, **options: Any) -> Fit:
    """Fit a mixture of k Gaussians. A row's `memberships` are the probabilities that it came from each.

    Args:
        rows: Shaped (n, features), or (n,) for one feature.
        k: The number of clusters.
        **options: `covariance`, `regularization`, `init`, `seed`, `restarts`, `max_iterations`, `tolerance`,
            `outputs`, and those of `prepare`.

    >>> gmm([0, 1, 2, 10, 11, 12], 2).labels.tolist()
    [0, 0, 0, 1, 1, 1]
    """
    if not isinstance(options.get("init", ""), str):
        options["init"] = checks.matrix(options["init"], "init")
    task = task_of(rows, options, MixtureOptions, ("euclidean", "cosine"))
    with stage("choosing a start", 0, 0.5):
        start = _start(task, task.checked_k(k))
    with stage("fitting", 0.5, 1):
        return fit_from(task, start)


def _estimator(task: Task[MixtureOptions]) -> Estimator:
    given = task.options.regularization
    return Estimator(task.points, None if given == "auto" else given)


def _start(task: Task[MixtureOptions], k: int) -> Gaussians:
    options, points, whole = task.options, task.points, _estimator(task)
    forms = search.forms_for(points.features) if options.covariance == "auto" else (options.covariance,)
    count, height, width = covariances_shape(forms[-1], k, points.features)
    if count * height * width > MOST_COVARIANCE_VALUES and height > 1 and options.covariance != "auto":
        size = f"{count * height * width:,} numbers, and the limit is {MOST_COVARIANCE_VALUES:,}"
        raise TooLarge(f'The covariances would hold {size}. Set `covariance` to "diagonal" or "spherical".')
    if not isinstance(options.init, str):
        if len(options.init) != k:
            raise InvalidInput(f"init must hold k = {k} centres.", "init")
        labels = nearest(points, without_twins(points, task.scaled_centers(options.init, "init"))).labels
        form = forms[0] if len(forms) == 1 else search.best_run(whole, k, forms, [labels]).gaussians.form
        return whole.from_labels(labels, k, form)
    rows, weights, _ = coreset(points, k, options.seed)
    sample = Estimator(already_scaled(rows, weights), whole.regularization, whole.rows)
    return search.best_run(sample, k, forms, search.starts(sample, k, options.seed, options.restarts)).gaussians


def fit_from(task: Task[MixtureOptions], start: Gaussians, screening: Screening | None = None) -> Fit:
    """Iterate on all rows from `start`, which is in the space of the task's points.

    With a `screening` of the rows, the task's points are those in which the flagged rows weigh nothing.
    """
    points, options, estimator = task.points, task.options, _estimator(task)
    with stage("fitting", 0, 0.85):
        run = estimator.run(start, options.max_iterations, options.tolerance)
    automatic = isinstance(options.init, str)
    found = run.gaussians.in_order(task.numbering(run.gaussians.means, keep_order=not automatic))
    own = {"form": found.form, "proportions": found.proportions, "covariances": found.covariances}
    model = MixtureModel.of(points, "gmm", centers=found.means, outlier_filter=screening and screening.filter, **own)
    wanted, warnings = wanted_outputs(task.outputs, model.outputs, points.count * len(found.means))
    scores = screening and points.blocks.split(screening.scores)
    with stage("assigning rows", 0.85, 1):
        arrays, bits = points.blocks.stack(_assign_block, points.frame, model, scores, wanted)
    run = run._replace(gaussians=found, log_likelihood=estimator.mean_log_likelihood(sum(bits)))
    if not run.converged:
        message = f"The likelihood was still changing after {run.iterations} iterations. Raise max_iterations."
        warnings += (Notice("not_converged", message),)
    return Fit.of(
        model,
        points,
        Assignment(**arrays, warnings=(*warnings, *uneven_scales(points))),
        options,
        parameters={"covariance": found.form, "init": "auto" if automatic else "given"},
        results=_results(estimator, run),
    )


def _assign_block(
    block: Block, frame: Frame, model: MixtureModel, scores: Floats | None, wanted: set[str]
) -> tuple[Arrays, float]:
    view = view_of(block, frame)
    arrays, bits = assigned(view, model.gaussians.densities, "memberships" in wanted)
    return completed(arrays, view, model, scores, wanted), bits


def _results(estimator: Estimator, run: Run) -> MixtureResults:
    found, spread = run.gaussians, estimator.points.space.spread
    is_small = found.means.size * len(spread) <= MOST_REPORTED_VALUES
    return MixtureResults(
        covariance=found.form,
        proportions=found.proportions,
        covariances=found.matrices * (spread[:, None] * spread) if is_small else None,
        variances=found.variances * (spread * spread),
        log_likelihood=run.log_likelihood * estimator.rows,
        bic=estimator.bic(run),
        iterations=run.iterations,
        converged=run.converged,
    )
