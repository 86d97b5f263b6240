import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from softedge_engine import kmeans
from softedge_service.tables import fit_encoding, table_from_records


def encoded(**columns):
    rows = zip(*(np.asarray(cells).tolist() for cells in columns.values()), strict=True)
    return fit_encoding(table_from_records([dict(zip(columns, row, strict=True)) for row in rows]))


def labels(table, k, scale="standard"):
    encoding = table.encoding
    options = {"scaled_columns": encoding.scaled_columns, "column_weights": encoding.column_weights}
    return kmeans(table.matrix, k, scale=scale, **options).labels


def weights(table):
    return [column.weight for column in table.encoding.columns]


@pytest.mark.parametrize("scale", ["standard", "robust", "minmax"])
@pytest.mark.parametrize("centers", [[0, 10, 20], [0, 10, 50], [0, 10, 20, 30, 40, 50]])
@pytest.mark.parametrize("per_group", [3, 10, 300])
def test_irrelevant_categories_do_not_decide_the_clusters(scale, centers, per_group):
    random = np.random.default_rng(0)
    group = np.repeat(np.arange(len(centers)), per_group)
    table = encoded(
        spend=np.take(centers, group) + random.normal(0, 0.5, len(group)),
        colour=random.choice(["red", "green", "blue"], len(group)),
        newsletter=random.random(len(group)) < 0.5,
    )
    assert adjusted_rand_score(group, labels(table, len(centers), scale)) == 1


def test_a_wide_table_is_judged_against_a_sample_of_its_columns():
    random, group = np.random.default_rng(0), np.arange(400)[:, None] % 2
    related = np.arange(700) % 7 == 0
    baskets = random.random((400, 700)) < np.where(related, 0.1 + 0.6 * group, 0.4)
    found = np.array(weights(encoded(**{f"item {number}": cells for number, cells in enumerate(baskets.T)})))
    assert found[related].min() == 1
    assert np.median(found[~related]) < 0.7


def test_a_category_that_follows_the_numbers_counts_in_full():
    random = np.random.default_rng(0)
    spend = random.normal(size=300)
    assert weights(encoded(spend=spend, kind=np.where(abs(spend) > 0.7, "extreme", "usual"))) == [1, 1]


def test_categories_that_agree_outweigh_an_irrelevant_number():
    random = np.random.default_rng(0)
    group = random.integers(3, size=600)
    answers = {
        f"answer {letter}": np.take(
            list("abc"), np.where(random.random(600) < 0.8, group, random.integers(3, size=600))
        )
        for letter in "abcdefgh"
    }
    assert adjusted_rand_score(group, labels(encoded(age=random.normal(40, 9, 600), **answers), 3)) > 0.95


def test_nothing_is_weighed_without_scaled_numbers():
    records = [{"x": row**0.5, "a": "pq"[row % 2], "b": "pqr"[row % 3]} for row in range(60)]
    table = table_from_records(records)
    assert weights(fit_encoding(table, scale="standard")) == [1, 0.1, 0.1]
    assert weights(fit_encoding(table, scale="none")) == [1, 1, 1]
    assert weights(fit_encoding(table, columns=["a", "b"])) == [1, 1]


def skipped_together(random, group):
    skipped = random.random(len(group)) < 0.5
    columns = {"a": 4 * group + random.normal(size=len(group)), "b": 4 * (group == 1) + random.normal(size=len(group))}
    for name in "pq":
        columns[f"{name} amount"] = np.where(skipped, None, random.normal(size=len(group)))
        columns[f"{name} answer"] = np.where(skipped, None, random.choice(list("uvw"), len(group)))
    return columns


def test_columns_that_are_only_blank_together_do_not_vouch_for_each_other():
    group = np.arange(600) % 3
    table = encoded(**skipped_together(np.random.default_rng(0), group))
    assert weights(table) == [1, 1, 0.3, 0.1, 0.3, 0.1]
    assert adjusted_rand_score(group, labels(table, 3)) > 0.95


def test_boxes_that_are_ticked_together_count_in_full():
    random, group = np.random.default_rng(0), np.arange(300) % 2
    boxes = {name: np.where(random.random(300) < 0.05 + 0.9 * group, "x", None) for name in ("tea", "milk", "jam")}
    assert weights(encoded(age=random.normal(40, 9, 300), **boxes)) == [0.3, 1, 1, 1]
