"""`column_roles`: what was done to each feature column, and why."""

from ..choices import Choices
from ..encoding import ColumnRole, EncodedColumn, Encoding, Transform, feature_spans
from ..inference.roles import GIVEN, Column

_FILLS = {"similar": "from the most similar rows", "median": "with the median", "mean": "with the mean"}


def feature_roles(used: list[Column], encoding: Encoding, gaps: list[int], choices: Choices) -> list[ColumnRole]:
    """`gaps` is each column's number of filled cells."""
    steps: dict[int, tuple[Transform, str]] = {}
    for log in encoding.logarithms:
        steps[log.feature] = "log", f"the logarithm of the value + {log.shift:g}" if log.shift else "its logarithm"
    for circle in encoding.circles:
        steps[circle.feature] = "circle", "on a circle, so that the end of its period meets the start"
    for globe in encoding.globes:
        for feature, other in (globe.features, globe.features[::-1]):
            steps[feature] = "globe", f"with {encoding.features[other][:60]}, one place on a globe"
    fill = _FILLS.get("median" if encoding.missing == "similar" and not encoding.donors else encoding.missing)
    roles = []
    for column, plan, span, filled in zip(used, encoding.columns, feature_spans(encoding.columns), gaps, strict=True):
        options = choices.options(plan.name)
        otherwise: Transform | None = "order" if plan.order else None
        transform, step = steps.get(span.start, (otherwise, ""))
        if transform == "log":
            step = f"distances use {step}, {GIVEN if options.transform else 'since it has a long tail'}"
        filling = f"{filled:,} missing, filled {fill}" if filled else ""
        parts = column.reason, step, filling, _weighing(plan, options.weight)
        reason, weight = "; ".join(filter(None, parts)), None if plan.weight == 1 else plan.weight
        roles.append(ColumnRole(name=plan.name, role=column.role, reason=reason, transform=transform, weight=weight))
    return roles


def _weighing(plan: EncodedColumn, given: float | None) -> str:
    if given is not None or plan.weight > 1:
        return f"weight {plan.weight:g}, {GIVEN}"
    if plan.weight == 1:
        return ""
    return f"weight {plan.weight:g}, since it shows little relation to the other columns"
