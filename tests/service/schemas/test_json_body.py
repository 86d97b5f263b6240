import json

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from softedge_service.errors import InvalidInput
from softedge_service.operations.replies import reply
from softedge_service.schemas.base import to_json, validate
from softedge_service.schemas.clusterings import FitReply
from softedge_service.schemas.fits import KMeansRequest
from softedge_service.schemas.json_body import decode
from softedge_service.schemas.scores import AccuracyRequest

numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**70), 2**70)
oddities = st.sampled_from([True, None, "1", "[", [], [1], [1, 2], {}, float("nan"), float("inf")])
matrices = st.lists(st.lists(numbers, min_size=2, max_size=2), min_size=1)
anything = st.lists(numbers | oddities | st.lists(numbers | oddities, max_size=3), max_size=4)


def outcome(fields, schema=KMeansRequest):
    try:
        return to_json(validate(schema, fields))
    except InvalidInput as error:
        return str(error), vars(error)


@settings(max_examples=150)
@given(data=matrices | anything, weights=st.none() | st.lists(numbers) | anything, name=st.text("a[", min_size=1))
@example(data=[[1, []], [2, [3, 4]]], weights=None, name="a")
@example(data=[[1, 2, 3], [4]], weights=None, name="a")
@example(data=[1, [2]], weights=None, name="a")
@example(data=[[], []], weights=None, name="a")
def test_the_fast_path_equals_reading_value_by_value(data, weights, name):
    body = json.dumps({"data": data, "weights": weights, "k": 1, "save_as": name}).encode() + b" " * 1000
    assert outcome(decode(body, 16)) == outcome(json.loads(body))


@given(labels=st.lists(st.integers(-(2**64), 2**64)) | anything, truth=st.lists(st.integers(-1, 3)))
@example(labels=[1, 2.0], truth=[1])
@example(labels=[1, 2.5], truth=[1])
@example(labels=[1, True], truth=[1])
@example(labels=[2**63], truth=[1])
@example(labels=[[1], [2]], truth=[1])
def test_labels_read_at_once_equal_those_read_one_by_one(labels, truth):
    body = json.dumps({"labels": labels, "truth": truth}).encode() + b" " * 1000
    assert outcome(decode(body, 16), AccuracyRequest) == outcome(json.loads(body), AccuracyRequest)


def test_a_matrix_goes_straight_to_an_array():
    rows = np.random.default_rng(0).normal(size=(100, 3))
    fields = decode(json.dumps({"data": rows.tolist(), "k_range": [2, 3], "init": [[1, 2, 3]]}).encode(), 16)
    assert isinstance(fields["data"], np.ndarray)
    assert (fields["data"] == rows).all()


@pytest.mark.parametrize("padding", [0, 1000])
def test_a_byte_order_mark_and_a_repeated_field(padding):
    fields = decode(b'\xef\xbb\xbf{"data": [1], "data": [2]}' + b" " * padding, 16)
    assert list(fields["data"]) == [2]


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
