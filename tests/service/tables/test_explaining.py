"""Each figure of a profile is held equal to the plain statistic of the cells."""

import re
import statistics
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softedge_service.tables import ColumnOptions, Explainer, fit_encoding, outlier_reasons

LIKERT = ["Disagree", "Neutral", "Agree"]


def explained(rows, labels, weights=None, **fields):
    labels = np.asarray(labels)
    return Explainer(fit_encoding(rows, **fields), labels, int(labels.max()) + 1, weights).profiles()


def records(**columns):
    cells = [own.tolist() if isinstance(own, np.ndarray) else own for own in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def texts(profile):
    return [trait.text for trait in profile.distinctive]


def reasons(rows, labels, nearest=None, **fields):
    labels, encoded = np.asarray(labels), fit_encoding(rows, **fields)
    usual = Explainer(encoded, labels, int(labels.max()) + 1).usual
    nearest = np.maximum(labels, 0) if nearest is None else nearest
    return outlier_reasons(encoded, usual, labels, nearest, np.arange(len(labels), dtype=float))


def untidy(seed, count=90):
    random = np.random.default_rng(seed)
    labels = np.append([0, 1, 2, -1], random.integers(-1, 3, count - 4))
    columns = {
        "spend": np.exp(random.normal(4 + labels, 1)).round(2),
        "orders": random.poisson(0.3 + 0.4 * (labels == 1)) * 2,
        "churn": random.random(count) < 0.2 + 0.5 * (labels == 2),
        "town": [f"town {number}" for number in random.integers(0, 30, count) * (labels != 0)],
        "answer": [LIKERT[step] for step in np.clip(labels + random.integers(-1, 2, count), 0, 2)],
    }
    rows = records(**columns)
    for row in rows[4:]:
        row |= {name: None for name in ("spend", "churn", "answer") if random.random() < 0.15}
    return rows, labels


@given(st.integers(0, 1000), st.booleans())
def test_a_spreadsheet_confirms_every_figure(seed, describing):
    rows, labels = untidy(seed)
    fields = {"columns": ["orders"], "describe": ["spend", "churn", "town", "answer"]}
    found = explained(rows, labels, **fields if describing else {"columns": list(rows[0])})

    def cells(name, cluster=None):
        own = [row[name] for row, label in zip(rows, labels, strict=True) if cluster in (None, label)]
        return [LIKERT.index(cell) if name == "answer" else cell for cell in own if cell is not None]

    for profile in (*found.profiles, found.outlier_profile, found.overall_profile):
        for name in ("spend", "orders", "churn", "answer"):
            own, everyone = cells(name, profile.cluster), cells(name)
            assert profile.center[name] == pytest.approx(statistics.fmean(own) + (name == "answer"))
            above = np.sign(np.subtract.outer(np.array(own, float), everyone)).mean()
            assert profile.strengths[name] == pytest.approx(above, abs=0.025)
            if name in ("spend", "orders"):
                assert profile.medians[name] == pytest.approx(statistics.median(own))
        assert profile.totals["spend"] == pytest.approx(sum(cells("spend", profile.cluster)) / sum(cells("spend")))
        assert profile.medians["answer"] == LIKERT[statistics.median_low(cells("answer", profile.cluster))]
        towns = Counter(cells("town", profile.cluster))
        assert profile.categories["town"] == {
            town: round(towns[town] / profile.size, 4) for town in profile.categories["town"]
        }
        assert max(profile.categories["town"].values()) == round(max(towns.values()) / profile.size, 4)
        for text in texts(profile):
            if match := re.fullmatch(r"(\w+) (\w+): (\w+) (\S+), against (\S+) overall", text):
                side, name, statistic, *figures = match.groups()
                true = [getattr(statistics, statistic)(cells(name, group)) for group in (profile.cluster, None)]
                assert [float(figure.replace(",", "")) for figure in figures] == pytest.approx(true, rel=0.006)
                assert side == ("higher" if true[0] > true[1] else "lower")
            elif match := re.fullmatch(r"(\w+) mostly (\S+)(?: to (\S+))?", text):
                own = np.array(cells(match[1], profile.cluster))
                low, high = (float(end.replace(",", "")) for end in (match[2], match[3] or match[2]))
                assert np.mean((own >= low) & (own <= high)) >= 0.9
            else:
                name, value, *figures = re.fullmatch(r"(\w+) is (.+) for (.+)%, against (.+)% overall", text).groups()
                level, _, side = value.partition(" or ")
                wanted = [{"churn": "yes".__eq__, "town": str, "answer": LIKERT.index}.get(name, float)(level)]
                wanted = {"lower": range(wanted[0] + 1), "higher": range(wanted[0], 3)}[side] if side else wanted
                true = [100 * np.isin(cells(name, group), wanted).mean() for group in (profile.cluster, None)]
                assert list(map(float, figures)) == pytest.approx(true, abs=0.51)
                assert true[0] > true[1]
    assert len({profile.name for profile in found.profiles}) == 3


@given(st.integers(0, 1000))
def test_a_weight_counts_as_so_many_rows(seed):
    rows, labels = untidy(seed)
    weights, columns = np.append([1] * 4, np.random.default_rng(seed).integers(0, 4, 86)), list(rows[0])
    weighted = explained(rows, labels, weights, columns=columns)
    repeated = explained(np.repeat(rows, weights).tolist(), labels.repeat(weights), columns=columns)
    for one, other in zip(weighted.profiles, repeated.profiles, strict=True):
        for field in ("center", "medians", "totals"):
            assert getattr(one, field) == pytest.approx(getattr(other, field))


def test_profiles_speak_in_the_users_units_and_words(customers):
    low, _, high = explained(customers, np.arange(45) % 3).profiles
    assert (low.size, low.share) == (15, pytest.approx(1 / 3))
    assert (low.center["signup"][:4], high.medians["signup"][:4], low.center["active"]) == ("2020", "2022", 0)
    assert low.categories["tier"] == {"basic": 0.9333, "missing": 0.0667}
    assert (low.shown["tier"], low.shown["active"], list(low.totals)) == ("basic (93%)", "0%", ["spend"])
    assert "city" not in str([trait.feature for trait in high.distinctive])
    assert high.typical_ids == [customers[row]["customer_id"] for row in high.typical_rows]
    assert {row % 3 for row in high.typical_rows} == {2}


def test_the_segment_in_the_middle_is_described_too():
    random, middles = np.random.default_rng(0), np.array([[25, 20], [25, 80], [55, 50], [85, 20], [85, 80]])
    labels = np.repeat(range(5), [25, 25, 80, 35, 35])
    income, score = random.normal(middles[labels], 6).round().T
    found = explained(records(income=income, score=score), labels).profiles
    assert [set(profile.name.lower().split(", ")) for profile in found] == [
        {f"{one} income", f"{other} score"}
        for one, other in [("low", "low"), ("low", "high"), ("mid", "mid"), ("high", "low"), ("high", "high")]
    ]


def test_a_category_is_named_by_what_it_is_even_without_an_indicator():
    states = [f"state {number % 25}" for number in range(1000)] + ["Guam"] * 10
    most, few = explained(records(state=states, x=np.arange(1010) % 7), np.arange(1010) // 1000).profiles
    assert (few.name, texts(few)) == ("state: Guam", ["state is Guam for 100%, against 1% overall"])
    assert (few.categories, most.name) == ({"state": {"Guam": 1}}, "The majority")


def test_one_fact_gets_one_phrase():
    random, labels = np.random.default_rng(0), np.arange(300) // 100
    online = {
        name: np.where(labels == 0, "No internet", random.choice(["Basic", "Extra"], 300))
        for name in ("internet", "backup", "security", "movies")
    }
    monthly, age = random.normal(20 + 30 * labels, 9), random.normal(60 - 15 * labels, 9)
    found = explained(records(**online, monthly=monthly, yearly=12 * monthly, age=age), labels).profiles[0]
    assert {trait.feature for trait in found.distinctive} == {"internet=No internet", "monthly", "age"}


def test_segments_with_the_same_traits_are_named_by_what_parts_them():
    random, labels = np.random.default_rng(0), np.repeat(range(3), [400, 50, 50])
    monthly, tenure = random.normal(np.array([[80, 30], [20, 40], [20, 25]])[labels], [5, 1]).round().T
    tenure[:400] = random.integers(0, 70, 400)
    rows = records(internet=np.where(labels, "none", "fibre"), monthly=monthly, tenure=tenure)
    _, old, new = explained(rows, labels).profiles
    assert (old.name[-16:], new.name[-16:]) == ("tenure around 40", "tenure around 25")


def test_a_number_with_two_values_is_told_by_its_shares():
    rows = records(channel=[1] * 19 + [2] * 21, x=np.arange(40) % 3)
    first = explained(rows, np.arange(40) // 20).profiles[0]
    assert (first.name, texts(first)) == ("channel: 1", ["channel is 1 for 95%, against 48% overall"])
    assert "channel" not in first.totals


def test_a_few_cells_do_not_speak_for_a_segment():
    rows = records(wind=np.arange(100) * 1.5, grade=[1, 1.5] + [None] * 48 + [3, 4, 5, 4, 3] * 10)
    calm = explained(rows, np.arange(100) // 50).profiles[0]
    assert (calm.name, len(calm.distinctive), calm.medians["grade"]) == ("Low wind", 1, 1.25)


def test_times_and_places_are_read_across_midnight_and_the_date_line():
    clock = ["23:30", "23:50", "00:20", "11:00", "12:00", "13:00"] * 4
    night, noon = explained(records(login=clock), np.arange(24) // 3 % 2).profiles
    assert (night.name, texts(night)) == ("login around 23:50", ["login mostly 23:30 to 00:20"])
    assert (night.center, noon.medians, night.totals) == ({"login": "23:53:20"}, {"login": "12:00"}, {})
    rows = records(lat=[1, 2, 3, 41, 42, 43] * 4, lon=[178.0, 179, -177, 10, 11, 12] * 4)
    fiji, italy = explained(rows, np.arange(24) // 3 % 2).profiles
    assert (abs(fiji.center["lon"]), fiji.medians["lon"]) == (pytest.approx(180), 179)
    assert "further north: median lat 42, against 22 overall" in texts(italy)


def test_rows_count_as_they_were_given():
    matrix = 1e10 + np.array([[np.nan], [0], [1], [5], [10], [12]])
    encoded = fit_encoding(matrix, missing="drop")
    low, high, empty = Explainer(encoded, np.array([0, 0, 0, 1, 1]), 3, np.array([1, 1, 1, 3, 1.0])).profiles().profiles
    assert (low.center, high.center) == ({"x0": 1e10 + 2}, {"x0": 1e10 + 10.5})
    assert low.typical_rows == [2, 1, 3]
    assert texts(low) == ["lower x0: median 10,000,000,001, against 10,000,000,010 overall"]
    assert (empty.size, empty.center, empty.distinctive, empty.typical_rows) == (0, {}, [], [])


@pytest.mark.parametrize("width", [1, 70])
def test_a_huge_outlier_spoils_no_cluster(width):
    matrix = np.array([[1e300], [0], [1], [5], [10], [12]]).repeat(width, axis=1)
    found = explained(matrix, [-1, 0, 0, 0, 1, 1])
    assert [profile.center["x0"] for profile in (*found.profiles, found.outlier_profile)] == [2, 11, 1e300]
    assert found.profiles[0].typical_rows == [2, 1, 3]


def test_a_described_column_may_be_empty_or_constant():
    rows = records(x=np.arange(12.0) ** 2, none=[None] * 12, one=[5] * 12, half=[None] * 6 + [2.5] * 6)
    options = {"none": ColumnOptions(role="number")}
    first, second = explained(rows, np.arange(12) // 6, describe=["none", "one", "half"], column_options=options)[0]
    assert ("half" in first.medians, second.medians["half"], second.center["one"]) == (False, 2.5, 5)


def test_profiles_of_a_large_matrix_are_exact_and_copy_nothing():
    random = np.random.default_rng(0)
    matrix, labels = random.random((60_000, 128), dtype=np.float32), random.integers(200, size=60_000)
    explained(matrix[:1], labels[:1])
    tracemalloc.start()
    last = Explainer(fit_encoding(matrix), labels, 200).profiles(matrix[:, 0]).profiles[-1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    rows = np.flatnonzero(labels == 199)
    np.testing.assert_allclose(list(last.center.values()), matrix[rows].mean(axis=0, dtype=np.float64))
    assert last.typical_rows == rows[matrix[rows, 0].argsort()[:5]].tolist()
    assert peak < matrix.nbytes / 3


def test_a_reason_gives_the_cell_and_what_is_usual():
    usual = records(income=np.arange(100) * 1000 + 500, age=np.arange(100) % 30 + 20, plan=["basic", "gold"] * 50)
    odd = records(income=[666_666, None, 50_000], age=[30, 140, 31], plan=["basic", "basic", "staff"])
    staff, old, rich = reasons(usual + odd, [0] * 100 + [-1] * 3)
    assert [reason.model_dump() for reason in rich.reasons] == [
        {
            "column": "income",
            "value": 666_666,
            "usual": [4500, 95_500],
            "phrase": "income 666,666; usual here 4,500 to 95,500",
        }
    ]
    assert (rich.row, [reason.column for reason in old.reasons]) == (100, ["age"])
    assert [reason.phrase for reason in staff.reasons] == ["plan staff; usual here basic or gold"]


def test_a_row_that_is_odd_only_as_a_whole_is_said_to_be():
    line = [step / 4 for step in range(100)]
    (found,) = reasons(records(x=[*line, 3], y=[*line, 22]), [0] * 100 + [-1])
    assert {reason.column for reason in found.reasons} == {"x", "y"}
    assert all("only together" in reason.phrase for reason in found.reasons)


def test_a_time_is_unusual_by_the_clock():
    rows = records(login=["23:30", "23:50", "00:20"] * 10 + ["12:00"], pages=[3, 4, 5] * 10 + [4])
    (found,) = reasons(rows, [0] * 30 + [-1])
    assert [reason.phrase for reason in found.reasons] == ["login 12:00; usual here 23:30 to 00:20"]


def test_the_highest_scores_are_explained_and_dropped_rows_keep_their_numbers():
    matrix = np.append(np.nan, np.arange(300.0))[:, None]
    found = reasons(matrix, [0] * 150 + [-1] * 150, missing="drop")
    assert [one.row for one in found] == list(range(300, 200, -1))
    assert found[0].reasons[0].value == 299


def test_one_wild_cell_does_not_get_the_row_s_other_cells_blamed():
    labels = np.append(np.arange(60) % 2, -1)
    noise = np.random.default_rng(0).normal(size=(2, 60))
    rows = records(
        age=np.append(25 + 30 * labels[:60] + noise[0], 400), km=np.append(5 + 40 * labels[:60] + noise[1], 5)
    )
    (found,) = reasons(rows, labels, nearest=np.abs(labels))
    assert (found.nearest, [reason.column for reason in found.reasons]) == (0, ["age"])


def test_what_a_model_keeps_as_usual_gives_no_row_away():
    labels = np.repeat([0, 1, 2], [200, 10, 3])
    towns = [f"town {row % 20}" for row in range(200)] + ["Secretville"] + ["town 1"] * 12
    encoded = fit_encoding(records(pay=np.arange(213.0) * 7, town=towns), columns=["pay", "town"])
    explainer = Explainer(encoded, labels, 3)
    pay, town = explainer.usual_to_store
    assert [own is None for own in pay.ranges] == [False, False, True]
    assert town.categories[1:] == [["town 1"], []]
    assert explainer.usual[0].ranges[2] == (1470, 1484)


def test_a_date_with_a_period_is_still_shown_as_its_date():
    rows = records(sent=[f"2024-03-{day:02}" for day in (4, 11, 18, 9, 16, 23)])
    found = explained(rows, [0, 0, 0, 1, 1, 1], column_options={"sent": ColumnOptions(period=7)})
    assert [profile.medians["sent"] for profile in found.profiles] == ["2024-03-11", "2024-03-16"]
