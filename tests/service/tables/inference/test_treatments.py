import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from softedge_service.tables import ColumnOptions, Encoding, Table, encode, fit_encoding

RANDOM = np.random.default_rng(0)
NORMAL = RANDOM.normal(50, 5, 300)


def fitted(options=None, **columns):
    return fit_encoding(Table(pl.DataFrame(columns)), **options or {})


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly Disagree|Somewhat disagree|Neither agree nor disagree|Somewhat agree|Strongly Agree",
        "very dissatisfied|dissatisfied|satisfied|very satisfied",
        "Never|Rarely|Sometimes|Often|Always",
        "Poor|Fair|Good|Very good|Excellent",
        "low|medium|high",
        "S|M|L|XL",
        "Not at all important|Slightly important|Very important|Extremely important",
        "Under 18|18-24|25-34|65+",
        "Less than $25,000|$25,000 to $49,999|$50,000 to $99,999|$100,000 or more",
        "0|1|2|3+",
        "1 - Very poor|2|3|4|5 - Excellent",
    ],
)
def test_a_scale_keeps_its_order(scale):
    levels = scale.split("|")
    encoded = fitted(answer=[*levels[::-1] * 4, "Don't know", None])
    assert encoded.encoding.columns[0].order == levels
    assert encoded.filled[-2:].all()


@pytest.mark.parametrize(
    "values",
    [
        "red|green|blue",
        "1 - North|2 - South|3 - East",
        "good|bad|ugly",
        "2-1|1-0|3-3",
        "1. Never married|2. Wed|3. Widowed",
    ],
)
def test_other_categories_have_none(values):
    assert fitted(answer=values.split("|") * 4).encoding.columns[0].order == []


def test_an_answer_that_nobody_gave_has_its_place_and_an_unknown_one_is_missing():
    encoding = fitted(answer=["Disagree", "Neutral", "Agree", "Strongly agree"] * 3).encoding
    new = encode(encoding, [{"answer": "strongly disagree"}, {"answer": "Agree"}, {"answer": "Banana"}])
    assert (new.values[:2, 0].tolist(), new.filled[:, 0].tolist()) == ([1, 4], [False, False, True])
    assert [notice.code for notice in new.warnings] == ["unseen_category"]


@pytest.mark.parametrize(
    ("name", "values", "extra", "is_code"),
    [
        ("x", NORMAL, [-999] * 3, True),
        ("x", NORMAL * 1000, [-99] * 9, True),
        ("x", NORMAL, [9999] * 9, True),
        ("x", NORMAL.round(), [-1] * 9, True),
        ("x", RANDOM.integers(1, 6, 300), [99] * 9, True),
        ("x", NORMAL, [-999], False),
        ("x", NORMAL, [9999] * 3, False),
        ("x", NORMAL * 1.4, [99] * 9, False),
        ("x", RANDOM.integers(0, 3, 300), [-1] * 99, False),
        ("x", RANDOM.integers(0, 30, 300), [-1] * 9, False),
        ("price", NORMAL, [999] * 30, False),
    ],
)
def test_a_code_for_missing_is_repeated_and_apart(name, values, extra, is_code):
    assert (fitted(**{name: np.append(values, extra)}).filled is not None) == is_code


def test_a_code_holds_for_new_rows_however_it_is_written():
    encoding = fitted(x=np.append(NORMAL, [-9999] * 5), y=np.append(NORMAL, NORMAL[:5])).encoding
    assert encode(encoding, [{"x": "-9,999.0", "y": -9999}]).filled.all()
    assert encode(encoding, np.full((1, 2), -9999.0)).filled.all()


@pytest.mark.parametrize(
    ("name", "cells", "transform"),
    [
        ("start", ["23:30", "00:15", "12:00"], "circle"),
        ("duration", ["23:30", "00:15", "12:00"], None),
        ("start", ["33:30", "00:15", "12:00"], None),
        ("pickup_hour", [23, 0, 12], "circle"),
        ("km per hour", [23, 0, 12], None),
    ],
)
def test_times_of_day_lie_on_a_circle(name, cells, transform):
    assert fitted(**{name: cells}).roles[0].transform == transform


def test_each_latitude_pairs_with_its_own_longitude():
    columns = dict.fromkeys(["from_lat", "to_lng", "toLat", "from_lng", "flat", "long"], NORMAL)
    assert [globe.features for globe in fitted(**columns).encoding.globes] == [[0, 3], [2, 1]]
    assert fitted(lat=NORMAL * 10, lon=NORMAL).encoding.globes == []


def test_a_category_s_type_is_kept_and_an_index_is_no_feature():
    frame = pl.DataFrame({"x": NORMAL, "channel": pl.Series(["1", "2"] * 150, dtype=pl.Categorical), "i": NORMAL})
    assert [role.role for role in fit_encoding(Table(frame, index=("i",))).roles] == ["number", "category", "id"]


def test_a_parcel_number_is_an_id():
    parcels = np.append(RANDOM.choice(4 * 10**8, 299, replace=False) + 5 * 10**8, 10**9 + 7)
    assert [role.role for role in fitted(PID=parcels, PAID=parcels // 1000).roles] == ["id", "number"]


def test_an_unrelated_number_counts_for_less_unless_it_has_groups_of_its_own():
    groups = RANDOM.normal(size=300) + 10 * RANDOM.integers(2, size=300)
    encoded = fitted(a=NORMAL, b=NORMAL + RANDOM.normal(0, 5, 300), noise=RANDOM.random(300), groups=groups)
    assert [role.weight for role in encoded.roles] == [None, None, 0.3, None]
    assert [role.weight for role in fitted(a=NORMAL, noise=RANDOM.random(300)).roles] == [None, None]


def test_a_model_s_fills_are_summaries_of_three_or_more_rows():
    far = np.append(NORMAL, 1e6)
    donors = fitted({"for_new_rows": True}, a=far, b=np.append(NORMAL[::-1], 50)).encoding.donors
    assert np.max(donors.means) < 100
    assert not np.isin(donors.means, far).any()


def test_a_model_s_fills_give_away_no_cell_of_a_mostly_blank_column():
    bonus = np.where(np.arange(300) % 15 == 0, NORMAL * 100, np.nan)
    encoded = fitted(a=NORMAL, b=NORMAL[::-1], bonus=bonus)
    fills = np.array(encoded.encoding.donors.means)[:, 2]
    assert not np.isclose(fills[:, None], bonus, rtol=1e-9).any()
    assert np.corrcoef(encoded.values[:, 2], NORMAL)[0, 1] > 0.8


def test_the_columns_of_a_reply_give_the_same_encoding_when_sent_back():
    columns = {"a": NORMAL, "StoreID": np.arange(300) % 5, "zip": 10115 + np.arange(300) % 3}
    first = fitted(**columns).encoding
    assert [column.type for column in first.columns] == ["number", "category", "category"]
    assert fitted({"columns": list(columns)}, **columns).encoding == first


SHAPED = fitted(
    {"column_options": {"angle": ColumnOptions(period=360)}, "for_new_rows": True},
    spend=np.append(np.exp(NORMAL[1:] / 4), 0),
    angle=NORMAL,
    lat=NORMAL,
    lon=NORMAL[::-1],
).encoding


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(-1e12, 1e12), st.floats(0, 359), st.floats(-89, 89), st.floats(-179, 179))
def test_coordinates_have_an_inverse(spend, angle, lat, lon):
    point = np.array([[spend, angle, lat, lon]])
    assert SHAPED.coordinates(point).shape == (1, 6)
    np.testing.assert_allclose(SHAPED.restore(SHAPED.coordinates(point)), point, rtol=1e-9, atol=1e-7)


@pytest.mark.parametrize(
    "change",
    [
        {"logarithms": [{"feature": 9, "shift": 1, "floor": 0}]},
        {"logarithms": [{"feature": 1, "shift": 1, "floor": 0}]},
        {"logarithms": [{"feature": 0, "shift": 0, "floor": 0}]},
        {"donors": {"means": [[1, 2, 3]], "factors": [1] * 6}},
        {"circles": []},
    ],
)
def test_inconsistent_steps_are_refused(change):
    with pytest.raises(ValidationError):
        Encoding.model_validate(SHAPED.model_dump() | change)


def test_a_sample_number_that_starts_again_is_no_feature_unless_it_is_chosen():
    columns = {"Sample Number": np.arange(300) % 100 + 1, "x": NORMAL}
    assert fitted(**columns).encoding.features == ["x"]
    assert fitted({"columns": list(columns)}, **columns).encoding.features == list(columns)
