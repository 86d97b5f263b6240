"""How much each column counts, so that one that relates to no other does not decide the clusters.

An indicator splits rows perfectly whether or not it means anything, and an evenly spread number nearly as well. So a
column's weight grows with its dependence on the others: Cramér's V squared, less what chance would give, summed over
those columns, with numbers cut at their quartiles. Columns that state one fact, such as the dummies of a category, do
not vouch for each other, and nor do columns that are merely blank in the same rows. A number that falls into groups by
itself needs no other column.
"""

from collections.abc import Sequence

import numpy as np

from softedge_engine.progress import report

from ..encoding import MISSING_CATEGORY, EncodedColumn, Encoding, feature_spans
from ..table import Integers, Mask, Matrix, Values

# The least weight, and the dependence from which a column counts in full. A number keeps more, so that a far cell in
# it is still an outlier, and needs less: about a correlation of 0.3 with one other column.
_INDICATOR = (0.1, 0.25)
_NUMBER = (0.3, 0.02)
_FEWEST_ROWS = 6
"""With fewer, any two columns seem related."""
# With fewer rows a real relation between numbers is often missed. Among more columns, no single one decides.
_FEWEST_ROWS_FOR_NUMBERS, _MOST_COLUMNS_FOR_NUMBERS = 50, 200
_SAMPLE_CELLS = 2_000_000
# Dates that correlate this well, such as when a form was opened and when it was sent, are one fact.
_SAME_MOMENT = 0.99
_MOST_BINS = 48
# Of more columns, a sample of so many stands for all, which keeps the cost linear in them.
_MOST_PARTNERS = 512
_BATCH_COLUMNS = 64


def sample_size(width: int) -> int:
    """How many rows the weights are judged on."""
    return min(max(_SAMPLE_CELLS // (4 * width), 500), 20_000)


def indicator_weights(sample: Matrix, encoding: Encoding) -> list[float]:
    """For a scale that the caller chose: 1 for each quantity, and less for an unrelated indicator beside them."""
    columns = encoding.columns
    scaled = np.array([column.scaled for column in columns])
    weights = np.ones(len(columns))
    if scaled.any() and not scaled.all() and len(sample) >= _FEWEST_ROWS:
        levels = list(map(_levels, _parts(sample, columns), scaled))
        support = _support(levels, levels, ~scaled, np.arange(len(columns)), len(columns))
        weights[~scaled] = _weight(support, *_INDICATOR)
    return list(map(float, weights))


def relevance_weights(sample: Matrix, encoding: Encoding) -> list[float]:
    """For `scale: "auto"`: a weight for each column of a table, from a sample of its features with NaN for blanks."""
    columns = encoding.columns
    if len(columns) == 1 or len(sample) < _FEWEST_ROWS:
        return [1.0] * len(columns)
    parts, scaled = _parts(sample, columns), np.array([column.scaled for column in columns])
    judged = ~scaled | (len(sample) >= _FEWEST_ROWS_FOR_NUMBERS and len(columns) <= _MOST_COLUMNS_FOR_NUMBERS)
    facts = _facts(parts, encoding)
    support = np.full(len(columns), np.inf)
    if judged.any():
        levels = list(map(_levels, parts, scaled))
        support[judged] = _support(levels, list(map(_answers, levels, parts, columns)), judged, facts, _MOST_PARTNERS)
    weights = np.where(scaled, _weight(support, *_NUMBER), _weight(support, *_INDICATOR))
    any_related = bool((weights == 1).any())
    # Logarithms show groups that a long tail hides.
    logged = _parts(encoding.with_(circles=[], globes=[]).coordinates(sample), columns)
    for position in np.flatnonzero(scaled & (weights < 1)):
        # When and where rows were recorded nearly always falls into groups: working hours, mailings, cities.
        circumstance = columns[position].type == "date" or columns[position].unit in ("time", "latitude", "longitude")
        if not (circumstance and any_related) and _has_groups(logged[position][:, 0]):
            weights[position] = 1
    if weights.max() < 1:  # Nothing stands out, so the numbers decide, if there are any.
        weights[scaled if scaled.any() else ~scaled] = 1
    best = np.zeros(len(columns))
    np.maximum.at(best, facts, weights)
    return list(map(float, best[facts]))


def _parts(sample: Matrix, columns: Sequence[EncodedColumn]) -> list[Matrix]:
    sample = np.asfortranarray(sample)
    return [sample[:, span] for span in feature_spans(columns)]


def _weight(support: Values, least: float, full: float) -> Values:
    return np.array([round(weight, 1) for weight in np.sqrt(support / full).clip(least, 1).tolist()])


def _support(levels: list[Values], answers: list[Values], judged: Mask, facts: Integers, most_partners: int) -> Values:
    """Of each judged column: its dependence, from 0 to 1, summed over the `answers` that state another fact."""
    positions, support = np.flatnonzero(judged), []
    sizes = np.array(list(map(len, levels)))
    partners = np.sort(np.random.default_rng(0).permutation(len(levels))[:most_partners])
    others = np.vstack([answers[partner] for partner in partners])
    theirs = np.array([len(answers[partner]) for partner in partners])
    for batch in np.array_split(positions, -(-len(positions) // _BATCH_COLUMNS)):
        report()
        own = sizes[batch]
        # With unit-length indicators, the squared products of two columns sum to 1 + chi-squared / rows.
        squares = np.square(np.vstack([levels[position] for position in batch]) @ others.T)
        contingency = np.add.reduceat(np.add.reduceat(squares, own.cumsum() - own), theirs.cumsum() - theirs, 1) - 1
        freedom = np.outer(own - 1, theirs - 1)
        chance = (freedom + 3 * np.sqrt(2 * freedom)) / others.shape[1]
        dependence = np.maximum(contingency - chance, 0) / np.maximum(np.minimum.outer(own, theirs) - 1, 1)
        support.append((dependence * (facts[batch, None] != facts[partners])).sum(axis=1))
    return np.asarray(np.concatenate(support) * (len(levels) / len(partners)))


def _levels(features: Matrix, scaled: bool) -> Values:
    """A row for each level that a column takes: its unit-length indicator. A blank is shared, and so says nothing."""
    filled = ~np.isnan(features[:, 0])
    if not filled.any():
        return np.full((1, len(filled)), len(filled) ** -0.5)
    features = features if filled.all() else features[filled]
    if scaled:
        quartiles = np.sort(features[:, 0])[np.arange(1, 4) * len(features) // 4]
        # At the lowest value a cut has nothing below it, so it moves above the ties.
        quartiles = np.where(quartiles == features.min(), np.nextafter(quartiles, np.inf), quartiles)
        codes = (features[:, 0] >= quartiles[:, None]).sum(axis=0)
    else:
        codes = np.dot(features > 0, np.arange(1, features.shape[1] + 1))
    counts = np.bincount(codes)
    present = np.flatnonzero(counts)
    indicators, counts = codes == present[:, None], counts[present, None]
    if filled.all():
        return np.asarray(indicators / np.sqrt(counts))
    shares = counts / len(codes)
    levels = shares.repeat(len(filled), axis=1)
    levels[:, filled] = indicators
    return np.asarray(levels / np.sqrt(shares * len(filled)))


def _answers(levels: Values, features: Matrix, column: EncodedColumn) -> Values:
    """The levels with which a column vouches for others: not its blank, unless that is all it has beside a tick."""
    if len(column.categories) < 3 or MISSING_CATEGORY not in column.categories:
        return levels
    return _levels(np.where(features[:, [column.categories.index(MISSING_CATEGORY)]] > 0, np.nan, features), False)


def _facts(parts: list[Matrix], encoding: Encoding) -> Integers:
    """For each column, the position of one column that stands for all that state the same fact."""
    columns, facts = encoding.columns, np.arange(len(parts))
    owners = facts.repeat([part.shape[1] for part in parts])
    for globe in encoding.globes:
        facts[owners[globe.longitude]] = owners[globe.latitude]
    dates = [position for position, column in enumerate(columns) if column.type == "date"]
    if 1 < len(dates) <= _MOST_COLUMNS_FOR_NUMBERS:
        days = np.hstack([parts[position] for position in dates])
        days = np.where(np.isnan(days), [columns[position].fill for position in dates], days)
        with np.errstate(all="ignore"):  # A sample may hold one day only.
            alike = (np.corrcoef(days.T) > _SAME_MOMENT) | np.eye(len(dates), dtype=bool)
        facts[dates] = np.take(dates, alike.argmax(axis=1))
    start = 0
    while start < len(columns):
        stop = _end_of_dummies(parts, columns, start)
        facts[start + 1 : stop], start = start, stop
    return facts


def _end_of_dummies(parts: list[Matrix], columns: Sequence[EncodedColumn], start: int) -> int:
    """Dummies stand side by side and are never both true. One is always true, or else their names begin alike."""
    taken, end = np.zeros(len(parts[start])), start + 1
    for position in range(start, len(columns)):
        if columns[position].scaled or columns[position].categories:
            break
        taken += parts[position][:, 0] == 1
        if taken.max() > 1:
            break
        if (taken + np.isnan(parts[start][:, 0])).min() >= 1 or columns[start].name[:3] == columns[position].name[:3]:
            end = position + 1
    return end


def _has_groups(values: Matrix) -> bool:
    """Whether the histogram has a valley that is under half as high as the peaks on both sides, beyond chance."""
    values = values[~np.isnan(values)]
    cut = len(values) // 100
    bulk = np.sort(values)[cut : len(values) - cut]
    gaps = np.diff(bulk)
    if not gaps.any():
        return False
    # Each bin spans as many steps of a rounded column, or the rounding would make valleys.
    span = float(bulk[-1] - bulk[0])
    step, bins = max(float(gaps[gaps > 0].min()), span * 1e-9), min(np.sqrt(len(bulk)), _MOST_BINS)
    counts = np.bincount(((bulk - bulk[0] + step / 2) / (step * np.ceil(span / bins / step))).astype(np.intp))
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return bool(((2 * counts < peaks) & (peaks - counts > 3 * np.sqrt(peaks + counts))).any())
