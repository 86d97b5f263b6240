"""Requests made from the schema alone seldom get past validation. These are valid, but awkward to compute."""

import json

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softedge_service.operations import OPERATIONS

ROW_OPERATIONS = [operation for operation in OPERATIONS if "data" in operation.request.model_fields]
one_of = st.sampled_from
cells = st.integers(-3, 3) | st.floats(-100, 100) | one_of([0, 1, 1e12, 1e-12, 1e100, -1e100, 1e-300, 5e-324])
positive = one_of([1e-300, 1e-9, 0.5, 1, 3, 1e9, 1e100, 1e308])
algorithms = one_of(["kmeans", "kmedians", "fcm", "dofcm", "dbkifcm", "agglomerative", "divisive"])


def exactly(size, items):
    return st.lists(items, min_size=size, max_size=size)


def options(rows, width, k):
    labels = exactly(rows, st.integers(0, k - 1) | one_of([0, -1, None]))
    return {
        "scale": one_of(["none", "standard", "robust", "minmax"]),
        "metric": one_of(["euclidean", "cosine", "manhattan"]),
        "missing": one_of(["median", "mean", "drop"]),
        "weights": exactly(rows, one_of([1, 1, 0, 2, 1e-300, 1e15])),
        "init": one_of(["kmeans++", "random"]) | exactly(k, exactly(width, cells)),
        "tolerance": one_of([0, 1e308]),
        "fuzzifier": one_of([1 + 1e-15, 1.01, 2, 100]),
        "alpha": one_of([1e-300, 0.01, 1]),
        "kernel": st.fixed_dictionaries(
            {}, optional={"h": positive, "a": one_of([1e-9, 2, 10]), "b": one_of([1e-9, 10])}
        ),
        "outlier_rule": st.fixed_dictionaries({"radius": positive}) | one_of([{"share": 0}, {"share": 0.5}]),
        "outputs": one_of([[], ["labels", "profiles"], ["distances", "nearest"]]),
        "save_as": st.just("awkward"),
        "linkage": one_of(["single", "average", "centroid", "median"]),
        "method": st.just("bisecting"),
        "cophenetic": st.just(True),
        "centers": exactly(k, exactly(width, cells)),
        "memberships": exactly(rows, exactly(k, one_of([0, 0.5, 1]))),
        "sample_size": st.integers(1, rows),
        "k_range": st.just([1, k]),
        "algorithm": algorithms,
        "algorithms": st.lists(algorithms, min_size=1, max_size=2),
        "truth": labels,
    }, {"k": one_of([k, k, "auto"]), "labels": labels, "seeds": st.just([0]), "size": st.just([300, 300])}


@st.composite
def bodies(draw, fields):
    rows, width, k = draw(st.integers(1, 12)), draw(st.integers(1, 3)), draw(st.integers(1, 3))
    data = draw(exactly(rows, exactly(width, cells)))
    if draw(st.booleans()):
        extras = draw(exactly(rows, one_of([None, "a", "b", "a", "b"])))
        data = [dict(zip("xyz", row, strict=False), kind=extra) for row, extra in zip(data, extras, strict=True)]
    optional, always = options(rows, width, k)
    names = draw(st.lists(one_of(sorted(optional.keys() & fields)), max_size=3, unique=True))
    chosen = {name: optional[name] for name in names} | {name: always[name] for name in always if name in fields}
    return draw(st.fixed_dictionaries(chosen)) | {"data": data}


@pytest.mark.parametrize("operation", ROW_OPERATIONS, ids=lambda operation: operation.name)
def test_the_reply_keeps_to_the_schema_or_is_a_422(api, operation):
    schema = operation.reply and jsonschema_rs.validator_for(operation.reply.model_json_schema())
    api("/cluster/dbkifcm", data=[0, 1, 2, 10, 11, 12], k=2, scale="standard", save_as="line")

    @settings(max_examples=20 if operation.reply else 4)
    @given(bodies(operation.request.model_fields.keys()))
    def check(body):
        response = api.send(operation.path.format(name="line"), json.dumps(body))
        assert response.status_code in (200, 422), response.text
        if schema and response.is_success:
            schema.validate(response.json())

    check()
