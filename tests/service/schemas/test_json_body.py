import json
from random import Random

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from softedge_service.errors import InvalidInput, TooLarge
from softedge_service.operations.replies import reply
from softedge_service.schemas.algorithms import KMeansRequest
from softedge_service.schemas.base import to_json, validate
from softedge_service.schemas.clusterings import FitReply
from softedge_service.schemas.json_body import decode
from softedge_service.schemas.scores import AccuracyRequest

numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**70), 2**70)
oddities = st.sampled_from([True, None, "1", "[", [], [1], [1, 2], {}, float("nan"), float("inf")])
matrices = st.lists(st.lists(numbers, min_size=2, max_size=2), min_size=1)
anything = st.lists(numbers | oddities | st.lists(numbers | oddities, max_size=3), max_size=4)


def outcome(fields, schema=KMeansRequest):
    try:
        return json.dumps(vars(validate(schema, fields)), default=lambda value: np.asarray(value).tolist())
    except InvalidInput as error:
        return str(error), vars(error)


@settings(max_examples=150)
@given(data=matrices | anything, weights=st.none() | st.lists(numbers) | anything, name=st.text("a[", min_size=1))
@example(data=[[1, []], [2, [3, 4]]], weights=None, name="a")
@example(data=[[1, 2, 3], [4]], weights=None, name="a")
@example(data=[1, [2]], weights=None, name="a")
@example(data=[[], []], weights=None, name="a")
def test_the_fast_path_equals_reading_value_by_value(data, weights, name):
    body = json.dumps({"data": data, "weights": weights, "k": 1, "save_as": name}).encode()
    assert outcome(decode(body, 16)) == outcome(json.loads(body))


@given(labels=st.lists(st.integers(-(2**64), 2**64)) | anything, truth=st.lists(st.integers(-1, 3)))
@example(labels=[1, 2.0], truth=[1])
@example(labels=[1, 2.5], truth=[1])
@example(labels=[1, True], truth=[1])
@example(labels=[2**63], truth=[1])
@example(labels=[[1], [2]], truth=[1])
def test_labels_read_at_once_equal_those_read_one_by_one(labels, truth):
    body = json.dumps({"labels": labels, "truth": truth}).encode()
    assert outcome(decode(body, 16), AccuracyRequest) == outcome(json.loads(body), AccuracyRequest)


def test_a_matrix_goes_straight_to_an_array():
    rows = np.random.default_rng(0).normal(size=(100, 3))
    fields = decode(json.dumps({"data": rows.tolist(), "k_range": [2, 3], "init": [[1, 2, 3]]}).encode(), 16)
    assert isinstance(fields["data"], np.ndarray)
    assert (fields["data"] == rows).all()


def test_a_byte_order_mark_and_a_repeated_field():
    assert list(decode(b'\xef\xbb\xbf{"data": [1], "data": [2]}', 16)["data"]) == [2]


@pytest.mark.parametrize(
    ("form", "shape"),
    [(b'{"labels":[0],"truth":[%s""]}', ()), (b'{"truth":[%s1]}', ()), (b'{"truth":[[%s1]]}', (1,))],
    ids=["value by value", "at once", "one row"],
)
def test_an_array_longer_than_simdjson_counts_is_read_whole(form, shape):
    truth = decode(form % (b"0," * 2**24), 16)["truth"]
    cells = truth[0] if shape else truth
    assert (len(cells), cells[-1] != 0) == (2**24 + 1, True)


def mutated(body, random):
    pieces = [*(bytes([byte]) for byte in b'[]{},:"\\-.e09 \0\xff'), b"null", b"true", b"NaN", b"1e999", b"9" * 20]
    pieces += [b"[]", b"[1]", b"\\ud800", b"\\u005b", b"\\u0000", b'"data":[1],', b"[" * 300 + b"]" * 300]
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(body))
        body = body[:start] + random.choice([b"", *pieces]) + body[start + random.choice([0, 0, 1, 3]) :]
    return body


def test_a_damaged_body_reads_as_the_standard_library_reads_it_or_is_refused():
    random, read = Random(0), 0
    bodies = [
        (KMeansRequest, b'{"data":[[1,2.5],[-3,4e2]],"weights":[1,0.5],"k":2,"init":[[0,0],[1,1]],"save_as":"a"}'),
        (KMeansRequest, b'{"data":[{"x":1,"y":"a"},{"x":null,"y":true}],"weights":[1,2],"k":1}'),
        (AccuracyRequest, b'{"labels":[0,1,-1,20],"truth":["a",1,null,2.0]}'),
    ]
    for schema, whole in bodies * 4000:
        body = mutated(whole, random)
        try:
            fields = decode(body, 16)
        except (InvalidInput, TooLarge):
            continue
        read += 1
        assert outcome(fields, schema) == outcome(json.loads(body), schema), body
    assert read > 1000


def test_a_body_of_very_many_fields_is_not_scanned_once_for_each():
    """That would take minutes."""
    body = json.dumps({"data": [1]} | {f"f{number}": 0 for number in range(500_000)}).encode()
    assert len(decode(body, 16)) == 500_001


def test_arrays_of_any_layout_are_written():
    grid = np.arange(6).reshape(2, 3)
    arrays = [grid.T, grid[:, 1], grid.astype(np.float32), grid > 2, np.array([1, None])]
    assert json.loads(to_json(arrays)) == [array.tolist() for array in arrays]


@pytest.mark.parametrize("overflow", [{"sse": np.inf}, {"centers": np.array([[np.nan]])}])
def test_a_reply_that_is_not_finite_is_refused(overflow):
    fields = {"algorithm": "kmeans", "k": 1, "centers": np.ones((1, 1)), "sizes": np.ones(1, int), "parameters": {}}
    fields |= {"objective": 0, "sse": 0, "iterations": 1, "converged": True}
    with pytest.raises(InvalidInput, match="overflows"):
        reply(FitReply, (), **fields | overflow)
