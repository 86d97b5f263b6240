"""Choose the logarithms, circles and globes of an encoding, and fit them to a sample of the training rows."""

import numpy as np

import softedge_engine as engine
from softedge_engine.errors import InvalidInput

from ..choices import Choices, ColumnOptions
from ..encoding import EncodedColumn, Encoding, feature_spans
from ..inference import units
from ..readers.cells import SECONDS_PER_DAY
from ..table import Matrix, quoted
from ..transforms import Circle, Globe, Logarithm, Pattern

# The share of points, the furthest, that take no part in the size of a circle or globe.
_TRIMMED = 0.02


def with_geometry(encoding: Encoding, sample: Matrix, choices: Choices, scale: str, metric: str) -> Encoding:
    """`sample` holds features, with NaN for missing cells."""
    if metric == "haversine":
        if encoding.width != 2:
            message = f"`haversine` takes a latitude and a longitude, but the rows have {encoding.width} features."
            raise InvalidInput(message, "metric")
        return encoding.with_(globes=[_globe(0, 1, sample)], in_km=True)
    plans = {span.start: plan for span, plan in zip(feature_spans(encoding.columns), encoding.columns, strict=True)}
    globes = [_globe(*pair, sample) for pair in _places(plans, choices, scale == "auto")]
    on_globes = {feature for globe in globes for feature in globe.features}
    circles, logged, undecided = [], [], [] if plans else list(range(encoding.width))
    for feature, plan in plans.items():
        options = choices.options(plan.name)
        if feature in on_globes or options.transform == "none":
            continue
        if options.transform == "log":
            if not (sample[:, feature] > 0).any():
                message = f"Column {quoted(plan.name)} has no positive values for a logarithm."
                raise InvalidInput(message, "column_options")
            logged.append(feature)
        elif period := period_of(plan, options, sample[:, feature], scale == "auto"):
            start = -period / 2 if (sample[:, feature] < 0).any() else 0.0
            circles.append(Circle(feature=feature, period=period, start=start, radius=period / (2 * np.pi)))
        elif plan.type == "number" and plan.scaled and plan.unit in (None, "duration"):
            undecided.append(feature)
    if scale == "auto":
        logged += [undecided[position] for position in engine.long_tailed(sample[:, undecided])]
    if scale != "none":
        circles = [circle.model_copy(update={"radius": _scaled_radius(circle, sample)}) for circle in circles]
        globes = [globe.model_copy(update={"radius": _scaled_radius(globe, sample)}) for globe in globes]
    found = engine.Logarithms.of(sample, sorted(logged))
    logarithms = [
        Logarithm(feature=feature, shift=shift, floor=floor) for feature, shift, floor in zip(*found, strict=True)
    ]
    encoding = encoding.with_(logarithms=logarithms, circles=circles, globes=globes)
    return encoding.with_(pattern=_pattern(encoding, sample)) if metric == "correlation" else encoding


def _places(plans: dict[int, EncodedColumn], choices: Choices, automatic: bool) -> list[tuple[int, int]]:
    """The positions of each latitude and its longitude. Those that the caller names pair up in their order."""
    found: dict[str, list[int]] = {unit: [] for unit in units.DEGREES}
    recognised = {}
    for feature, plan in plans.items():
        options = choices.options(plan.name)
        if options.role in found:
            found[options.role].append(feature)
        elif plan.unit in found and automatic and not (options.transform or options.period):
            recognised[plan.name] = feature
    if len(found["latitude"]) != len(found["longitude"]):
        raise InvalidInput("Give the role `latitude` and the role `longitude` to one column each.", "column_options")
    named = [(recognised[north], recognised[east]) for north, east in units.paired(recognised)]
    return [*zip(found["latitude"], found["longitude"], strict=True), *named]


def _globe(latitude: int, longitude: int, sample: Matrix) -> Globe:
    return Globe(latitude=latitude, longitude=longitude, start=0.0 if (sample[:, longitude] > 180).any() else -180.0)


def period_of(plan: EncodedColumn, options: ColumnOptions, values: Matrix, automatic: bool) -> float | None:
    if plan.unit == "time" and (options.period or automatic or options.role == "time"):
        return SECONDS_PER_DAY * (options.period or units.HOURS_PER_DAY) / units.HOURS_PER_DAY
    is_hour = automatic and plan.type == "number" and plan.scaled and units.is_hour_of_day(plan.name, values)
    return options.period or (units.HOURS_PER_DAY if is_hour else None)


def _scaled_radius(shape: Circle | Globe, sample: Matrix) -> float:
    """The radius at which the points spread as much as their features would if standardised."""
    values = sample[:, shape.features]
    points = shape.apply(values[np.isfinite(values).all(axis=1)]) / shape.radius
    if not len(points):
        return 1.0
    order = np.argsort(np.square(points - np.median(points, axis=0)).sum(axis=1), kind="stable")
    for bulk in (points[order[: len(order) - int(_TRIMMED * len(order))]], points):
        if (variance := bulk.var(axis=0).sum()) > np.finfo(float).eps:
            return float(np.sqrt(len(shape.features) / variance))
    return 1.0


def _pattern(encoding: Encoding, sample: Matrix) -> Pattern:
    if encoding.width < 2 or encoding.shapes:
        raise InvalidInput("`correlation` needs two or more features, and no period or place among them.", "metric")
    rows = encoding.coordinates(sample[np.isfinite(sample).any(axis=1)]).astype(np.float64)
    if not len(rows) or not np.nanmax(np.abs(rows)) < np.sqrt(np.finfo(float).max / encoding.width) / 2:
        return Pattern(level=0, size=1)  # The engine will name the cell.
    levels = np.nanmean(rows, axis=1, keepdims=True)
    return Pattern(level=levels.mean(), size=np.sqrt(np.nansum((rows - levels) ** 2, axis=1)).mean() or 1)


def check_domain(encoding: Encoding, numbers: Matrix) -> None:
    """Refuse the first row that has no place on a globe, or no pattern."""
    for globe in encoding.globes:
        for feature, (unit, (low, high)) in zip(globe.features, units.DEGREES.items(), strict=True):
            if (outside := (numbers[:, feature] < low) | (numbers[:, feature] > high)).any():
                row, column = int(outside.argmax()), encoding.features[feature][:80] if encoding.columns else feature
                message = f"Row {row}, column {column!r:.62} is no {unit}, which is from {low} to {high} degrees."
                raise InvalidInput(
                    message if encoding.columns else f"{message} The latitude comes first.", row=row, column=column
                )
    if encoding.pattern and (flat := numbers.min(axis=1) == numbers.max(axis=1)).any():
        row = int(flat.argmax())
        raise InvalidInput(f"Row {row} has one value throughout, so it has no correlation. Remove it.", row=row)
