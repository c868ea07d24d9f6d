import sqlite3
from datetime import date

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from makers import AWKWARD, figure_1, noisy_table

import treesearch as ts
from treesearch.tree.split_tests import SPREAD


def test_text_and_rules():
    X = pd.DataFrame({"sky": ["sun"] * 6 + ["rain"] * 6, "heat": [1, 2, 3, 7, 8, 9] * 2})
    tree = ts.grow((X, ["in"] * 3 + ["out"] * 3 + ["in"] * 6))
    assert ts.to_text(tree).splitlines() == [
        "sky = rain: in (n = 6)",
        "sky = sun",
        "|   heat <= 3: in (n = 3)",
        "|   heat > 3: out (n = 3)",
    ]
    assert (
        ts.to_rules(tree).splitlines()[-1] == "IF sky = sun AND heat > 3 THEN class = out (n = 3)"
    )


def in_sqlite(expression, X):
    database = sqlite3.connect(":memory:")
    X.to_sql("cases", database, index=False)
    return [row[0] for row in database.execute(f"SELECT {expression} FROM cases ORDER BY rowid")]


@pytest.mark.parametrize("grower", [ts.C45(min_leaf=6), ts.Cart(max_depth=5)])
def test_sql_predicts_as_the_tree_does(grower):
    X, y = noisy_table(0, 300, gaps=0.15)
    tree = grower((X, y))
    X["colour"] = X["colour"].astype(object).where(np.arange(300) % 20 > 0, "never seen")
    assert in_sqlite(ts.to_sql(tree), X) == tree.predict(X).tolist()


def test_sql_for_numbers_awkward_names_and_nulls():
    X, y = noisy_table(1, 200, gaps=0.1)
    tree = ts.Cart(max_depth=4)((X, y + X["noise"].fillna(0)))
    assert in_sqlite(ts.to_sql(tree), X) == pytest.approx(tree.predict(X))
    X, y = pd.DataFrame({'a "b"': AWKWARD * 4}), AWKWARD * 4
    assert in_sqlite(ts.to_sql(ts.grow((X, y))), X) == y
    assert in_sqlite(
        ts.to_sql(ts.grow((X, y)), unknown="null"), pd.DataFrame({'a "b"': [None]})
    ) == [None]


@pytest.mark.parametrize("spelled", [bool, str, lambda value: str(value).upper()])
def test_sql_takes_booleans_however_they_are_kept(spelled):
    paid = [True] * 3 + [False] * 6
    X, y = pd.DataFrame({"paid": map(spelled, paid)}), ["a"] * 3 + ["b"] * 6
    for kept in (X, pd.DataFrame({"paid": paid})):
        assert in_sqlite(ts.to_sql(ts.grow((X, y))), kept) == y


DAYS = [f"2024-03-0{day}" for day in range(1, 9)]
SEASONS = ["early"] * 4 + ["late"] * 4


@pytest.mark.parametrize("form", ["csv", "arff", "numpy", "zoned", "objects"])
def test_dates_are_shown_queried_and_predicted_as_dates(form, tmp_path):
    rows = "".join(f"{day},{season}\n" for day, season in zip(DAYS, SEASONS, strict=True))
    headers = {
        "csv": "day,class\n",
        "arff": "@relation r\n@attribute day date\n@attribute class {early,late}\n@data\n",
    }
    if form in headers:
        (tmp_path / "days").write_text(headers[form] + rows)
        data = ts.read(tmp_path / "days")
    else:
        days = pd.to_datetime(DAYS, utc=form == "zoned")
        days = list(map(date.fromisoformat, DAYS)) if form == "objects" else days
        data = pd.DataFrame({"day": days}), SEASONS
    ts.grow(data).save(tmp_path / "tree.json")
    tree, as_text = ts.load(tmp_path / "tree.json"), pd.DataFrame({"day": DAYS})
    assert ts.to_text(tree).startswith("day <= 2024-03-04: early")
    assert tree.predict(as_text).tolist() == in_sqlite(ts.to_sql(tree), as_text) == SEASONS


@pytest.mark.parametrize(
    ("dialect", "form"),
    [
        ("standard", "%F %T.%f"),
        ("sqlite", "%F"),
        ("sqlite", "%FT%T"),
        ("sqlite", "%FT%TZ"),
        ("sqlite", "%FT%T.000Z"),
        ("sqlite", "%F %T+00:00"),
        ("sqlite", "%F %T.%f+00:00"),
    ],
)
def test_sqlite_takes_dates_in_the_forms_that_programs_write(dialect, form):
    days = pd.to_datetime(DAYS)
    text = ts.to_sql(ts.grow((pd.DataFrame({"day": days}), SEASONS)), dialect=dialect)
    assert in_sqlite(text, pd.DataFrame({"day": days.strftime(form)})) == SEASONS


@pytest.mark.parametrize("count", [54, 63])
def test_a_deep_tree_of_dates_runs_in_sqlite_or_is_refused(count):
    X, y = pd.DataFrame({"day": pd.date_range("2024", periods=count)}), np.arange(count) % 2
    tree = ts.Cart()((X, y))
    tree = evolve(tree, unknown=np.full(tree.n_nodes, SPREAD))
    if count > 60:
        with pytest.raises(ts.LimitError, match='unknown="null"'):
            ts.to_sql(tree, dialect="sqlite")
    else:
        assert in_sqlite(ts.to_sql(tree, dialect="sqlite"), X) == y.tolist()


@pytest.mark.parametrize("export", [ts.to_text, ts.to_rules, ts.to_sql, ts.draw_tree])
def test_a_result_in_place_of_its_tree_is_explained(export):
    with pytest.raises(ts.DataError, match=r"a result has it as \.tree"):
        export(ts.prune(figure_1(), "pep"))
