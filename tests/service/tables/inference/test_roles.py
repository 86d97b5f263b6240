import numpy as np
import pytest

from softedge_engine.errors import InvalidInput
from softedge_service.tables import fit_encoding, table_from_records

RANDOM = np.random.default_rng(0)
ROWS = 200


def whole(low, high):
    return RANDOM.integers(low, high, ROWS).tolist()


def fitted(name, cells, **options):
    return fit_encoding(table_from_records([{name: cell, "z": row**0.5} for row, cell in enumerate(cells)]), **options)


def test_an_export(customers):
    encoded = fit_encoding(table_from_records(customers))
    roles = ["id", "id", "category", "code", "date", "number", "number", "boolean", "category", "text"]
    assert [(role.name, role.role) for role in encoded.roles] == list(zip(customers[0], roles, strict=True))
    assert encoded.ids == [record["customer_id"] for record in customers]
    scaled = np.array(encoded.encoding.features)[encoded.encoding.scaled_columns]
    assert scaled.tolist() == ["signup", "age", "spend"]


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        *((name, [17, 4, 923], "id") for name in ["customer_id", "ID", "CustomerID", "userid", "Account No.", "#"]),
        *((name, [0, 1, 2], "id") for name in ["", "Unnamed: 0", "index", "__index_level_0__"]),
        ("customer_id", whole(1, 9), "id"),
        ("Kundennummer", [1007, 2345, 1877], "id"),
        ("X", range(1, 30), "id"),
        ("klant", RANDOM.choice(900, ROWS, replace=False).tolist(), "id"),
        ("card", whole(10**15, 9 * 10**15), "id"),
        ("token", [2**64, 2**64 + 1, 2**64 + 2], "id"),
        ("email", [f"user{row}@example.org" for row in range(9)], "id"),
        ("InvoiceNo", [*whole(536_000, 536_050), "C536379"], "id"),
        ("store_id", whole(1, 6), "category"),
        ("region code", whole(1, 6), "category"),
        ("zip", [10115, 80331] * 5, "category"),
        *((name, whole(10_000, 99_999), "code") for name in ["ZIP", "billing_zip_code", "PostalCode", "PLZ"]),
        ("zip", [*whole(10_000, 99_999), "12345-6789"], "code"),
        ("zip", [f"{code},0" for code in whole(10_000, 99_999)], "code"),
        ("Konto", [f"{code:,}" for code in whole(10**9, 10**10)], "id"),
        ("Phone", [f"{code:.2E}" for code in whole(10**11, 10**12)], "code"),
        *((name, [37040044, 10070000] * 5, "category") for name in ["BLZ", "routing_number", "Filialnr"]),
        ("First Name", ["Ann", "Bo", "Cy"] * 9, "text"),
        ("cell", whole(10**6, 10**7), "number"),
        ("Created", whole(1_600_000_000_000, 1_700_000_000_000), "number"),
        ("phone", whole(10**9, 10**10), "code"),
        ("area", [f"{code:05d}" for code in whole(100, 200)], "code"),
        *((name, [17, 4, 923], "number") for name in ["paid", "humid", "number_of_orders", "lines_of_code", "mobile"]),
        ("order_number", whole(1, 30), "number"),
        ("price_index", [17, 4, 923], "number"),
        ("dose", range(0, 500, 5), "number"),
        ("visits", [*range(30), "n/a"], "number"),
        ("num", [1, 2, 10], "number"),
        ("", ["Ohio", "New York", "Utah", "Iowa"], "id"),
        ("income", whole(10**8, 10**9), "number"),
        ("created_at", whole(1_600_000_000, 1_700_000_000), "number"),
        ("mileage", whole(10_000, 99_999), "number"),
        ("year", range(1980, 2020), "number"),
        ("x", range(50), "number"),
        ("rare", ["n/a"] * 999 + ["1", "2.5"], "number"),
        ("order_date", [20240131, 20240201], "date"),
        ("churned", whole(0, 2), "boolean"),
        ("member", ["Y", "n", None], "boolean"),
        ("member", ["yes", None, "yes"], "category"),
        ("member", ["yes", "no", "maybe"], "category"),
        ("sex", ["F", "M", "F"], "category"),
        ("state", [f"S{code}" for code in whole(0, 50)], "category"),
        ("street", [f"{code} High Street" for code in whole(0, 50)], "text"),
        ("title", [f"The story of {code}" for code in whole(0, 900)], "text"),
        ("town", [f"T{row % 500}" for row in range(2000)], "text"),
        ("rate", [0.1, 0.1, 0.1], "constant"),
        ("rate", [0.1 + 0.2, 0.3, None], "constant"),
        ("country", ["UK", "uk ", "UK"], "constant"),
        ("spare", [None, None], "constant"),
    ],
)
def test_default_roles(name, cells, role):
    encoded = fitted(name, cells)
    assert encoded.roles[0].role == role
    assert (encoded.encoding.features == ["z"]) == (role in ("id", "code", "text", "constant"))


@pytest.mark.parametrize("id_column", [None, "tag"])
def test_ids_come_back_as_the_same_text(read, id_column):
    encoded = fit_encoding(read("tag,x\n9007199254740993,1\n007,2\n,3\n"), id_column=id_column)
    assert (encoded.ids, encoded.encoding.features) == (["9007199254740993", "007", ""], ["x"])
    assert fitted("id", [9007199254740993, "007", None]).ids == ["9007199254740993", "007", None]
    assert fit_encoding(read("tag,x\n1.10,1\nNA,2\n"), id_column="tag").ids == ["1.10", "NA"]


def test_the_id_is_the_column_that_tells_rows_apart():
    records = [{"user_id": row // 2, "email": f"{row}@example.org", "order_id": row, "x": row} for row in range(8)]
    assert fit_encoding(table_from_records(records)).encoding.id_column == "order_id"


def test_row_numbers_are_the_id_only_if_nothing_else_is(read):
    assert fit_encoding(read(",Konto,x\n0,4711,1\n1,8150,5\n")).ids == ["4711", "8150"]


def test_na_among_regions_keeps_its_name():
    assert fitted("region", ["NA", "EU", "APAC"] * 3).encoding.features[0] == "region=NA"


@pytest.mark.parametrize(("name", "form"), [("weight", "{} kg"), ("Datum", "{}. Mär 2024")])
def test_values_in_an_unknown_form_are_reported(name, form):
    assert [notice.code for notice in fitted(name, map(form.format, range(1, 20))).warnings] == ["read_as_text"]


def test_one_missing_word_is_a_missing_cell():
    assert fitted("x", [1, "n/a", 5]).matrix[:, 0].tolist() == [1, 3, 5]


@pytest.mark.parametrize("cell", ["12x", True, float("inf"), "1e999", [1]])
@pytest.mark.parametrize("others", [[2], [1.5, 2, 3], list(range(3)) * 400])
def test_one_stray_cell_is_named(cell, others):
    with pytest.raises(InvalidInput) as caught:
        fitted("x", [*others, cell])
    assert (caught.value.row, caught.value.column) == (len(others), "x")


def test_a_stray_cell_does_not_matter_in_a_column_left_out():
    encoded = fitted("x", [1, 2, "12x"], columns=["Z"])
    assert [role.role for role in encoded.roles] == ["unused", "number"]


def test_many_stray_cells_make_text_with_a_warning():
    encoded = fitted("children", ["0", "1", "2", "many"] * 10)
    assert encoded.roles[0].role == "category"
    assert [notice.code for notice in encoded.warnings] == ["mixed_column"]


def test_chosen_columns_are_features_in_their_order():
    assert fitted("customer_id", [17, 4, 923], columns=["z", "customer_id"]).encoding.features == ["z", "customer_id"]
    assert fitted("zip", [10115, 80331], columns=["zip"]).encoding.features == ["zip=10115", "zip=80331"]


def test_categories_are_capped():
    encoded = fitted("state", ["common"] * 50 + [f"S{row % 40}" for row in range(200)])
    assert encoded.encoding.features[:1] == ["state=common"]
    assert encoded.matrix.shape[1] == 21


def test_identical_rows_keep_their_constant_column():
    assert fit_encoding(table_from_records([{"x": 7}] * 3)).matrix.tolist() == [[7]] * 3


@pytest.mark.parametrize(("cells", "truth"), [(["1", "-1", ""], [1, -1, None]), (["a", "-1", "01"], ["a", -1, "01"])])
def test_truth_is_no_feature(cells, truth):
    encoded = fitted("class", cells, truth_column="class")
    assert (encoded.truth, encoded.encoding.features) == (truth, ["z"])


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"id_column": "nothing"}, "id_column"),
        ({"truth_column": "nothing"}, "truth_column"),
        ({"columns": ["nothing"]}, "columns"),
        ({"columns": ["x"], "id_column": "x"}, "columns"),
        ({"id_column": "x", "truth_column": "z"}, "columns"),
    ],
)
def test_impossible_choices_name_the_field(options, field):
    with pytest.raises(InvalidInput) as caught:
        fitted("x", [1, 2], **options)
    assert caught.value.field == field
