"""`learn` on tables as they come."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.datasets
from sklearn import datasets

import bishop8 as b8


def passengers(count=300):
    rng = np.random.default_rng(0)
    age, is_first = rng.uniform(1, 80, count).round(1), rng.random(count) < 0.3
    columns = {
        "number": np.arange(count) + 1,
        "CustomerId": rng.integers(10**6, 10**7, count),
        "name": [f"Person {at}" for at in range(count)],
        "remark": [f"said that cabin {at} was too cold" for at in range(count)],
        "booked": pd.Timestamp("1912-01-01") + pd.to_timedelta(rng.integers(9, size=count), "D"),
        "paid": [f"{day}/03/1912" for day in rng.integers(1, 9, count)],
        "blank": None,
        "class": np.where(is_first, "first", "third"),
        "siblings": rng.integers(4, size=count),
        "age": np.where(rng.random(count) < 0.2, np.nan, age),
        "fare": (np.where(is_first, 900, 100) * rng.uniform(1, 5, count)).round(),
        "lived": (age < 15) | is_first,
    }
    return pd.DataFrame(columns)


def test_every_column_is_accounted_for(tmp_path):
    before = (table := passengers()).copy()
    summary = (network := b8.learn(table, "lived")).summary.to_frame()
    pd.testing.assert_frame_equal(table, before)
    assert summary["detail"][:7].tolist() == [
        *["an identifier"] * 2, "an identifier or a name", "free text", *["dates or times"] * 2, "empty",
    ]  # fmt: skip
    assert summary["treatment"][7:].tolist() == ["states", "states", "intervals", "intervals", "states"]
    assert summary["gaps"]["age"] == table["age"].isna().sum()
    assert "300 rows" in str(network.summary) == str(pickle.loads(pickle.dumps(network.copy())).summary)
    assert network.check_model()
    assert b8.infer(network, {"age": 8, "class": "third"})["lived"][True] > 0.9
    assert b8.infer(network).mean("fare") == pytest.approx(table["fare"].mean(), rel=0.02)
    assert (b8.prepare(network, targets="lived").predict(table)["lived"] == table["lived"]).mean() > 0.93
    for style in {}, {"sep": ";", "decimal": ","}:
        table.to_csv(tmp_path / "rows.csv", index=False, **style)
        read = b8.learn(b8.read_table(tmp_path / "rows.csv"), "lived")
        assert (read.summary.columns, set(read.edges)) == (network.summary.columns, set(network.edges))


def test_each_choice_can_be_overridden():
    bins = {"age": [18, 65], "number": 2, "fare": 3}
    network = b8.learn(passengers(), bins=bins, discrete="paid", ignore=["class"], forbidden=[("name", "age")])
    assert [state.split(" mean")[0] for state in network.states["age"]] == ["(-inf, 18]", "(18, 65]", "(65, inf)"]
    assert [len(network.states[name]) for name in ("number", "fare", "paid")] == [2, 3, 8]
    assert b8.infer(network)["fare"].tolist() == pytest.approx([1 / 3] * 3, abs=0.02)
    assert "class" not in network


def test_all_problems_are_listed_at_once():
    table = passengers().astype({"age": object, "fare": str})
    table.loc[3, "age"], table.loc[4, "fare"] = "unknown", "1,200"
    with pytest.raises(b8.EvidenceError) as error:
        b8.learn(table, "name", ignore="clas", bins={"siblings": [2, 1]})
    for part in "5 problems", "'unknown'", "'1,200'", "Did you mean 'class'", "target 'name'", "rising":
        assert part in str(error.value)


def test_numbers_with_units_are_named_as_such():
    table = pd.DataFrame({"price": [f"${at * 37.5}" for at in range(40)], "kind": list("xy") * 20})
    assert "plain numbers" in b8.learn(table).summary.to_frame()["detail"]["price"]


def test_a_value_that_fills_most_rows_keeps_its_own_interval():
    gain = np.concatenate([np.zeros(900), np.arange(100) + 1.5])
    assert b8.infer(b8.learn(pd.DataFrame({"gain": gain})), {"gain": 0}).mean("gain") == 0


@pytest.mark.parametrize("unit", [1e-300, 1e-9, 1e300])
def test_units_do_not_matter(unit):
    table = pd.DataFrame({"x": unit * np.random.default_rng(0).uniform(1, 2, 1000)})
    assert b8.prepare(b8.learn(table)).states_of(table)["x"].value_counts().tolist() == pytest.approx([200] * 5, abs=1)


def test_the_small_tables_of_the_corpus(corpus):
    network = b8.learn(b8.read_table(corpus / "small" / "mixed.csv"), "crop")
    assert (set(network), [set(edge) for edge in network.edges]) == ({"temp", "rain_mm", "crop"}, [{"temp", "crop"}])
    assert network.states["temp"][0].startswith("(-inf, 15]")
    weighted = b8.learn(b8.read_table(corpus / "small" / "weighted.csv"))
    assert (list(weighted), b8.infer(weighted)["answer"]["yes"]) == (["answer"], pytest.approx(90.5 / 101))


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "fair", "anes96"])
def test_real_tables_in_one_call(name):
    load = getattr(datasets, f"load_{name}", None)
    table = load(as_frame=True).frame if load else getattr(statsmodels.datasets, name).load_pandas().data
    network = b8.learn(table)
    assert list(network) == list(table.columns)
    assert len(network.edges) >= len(network) / 2
    assert np.isfinite(b8.prepare(network).log_likelihood(table)).all()


def test_a_graph_too_wide_for_its_gaps_is_thinned(monkeypatch):
    monkeypatch.setattr("bishop8.learning.structure.structural_em.MOST_WORK_PER_ROW", 0)
    rows = b8.sample(b8.book.driver_report(), 300, seed=0)
    with pytest.raises(b8.TooLargeError, match="Lower max_parents"):
        b8.learn(rows.mask(np.eye(300, 4, dtype=bool)))


def test_further_rows_cost_less_memory_than_they_hold():
    def peak(count):
        table = pd.DataFrame(np.random.default_rng(0).normal(size=(count, 8)))
        tracemalloc.start()
        b8.learn(table, max_parents=0)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(100)
    assert peak(1_000_000) - peak(100_000) < 0.5 * 900_000 * 8 * 8


def test_columns_can_be_named_by_an_index_or_an_array():
    table = passengers()
    named = {"discrete": table.columns[[5, 8]], "ignore": np.array(["age", "fare"])}
    assert list(b8.learn(table, **named)) == ["paid", "class", "siblings", "lived"]
    assert "paid" in b8.Classifier(**named).fit(table.drop(columns="lived"), table["lived"]).network_.nodes


def test_a_long_summary_in_a_notebook_shows_what_was_set_aside():
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(50, 25))).assign(**{"<b>": range(50)})
    page = b8.learn(table).summary._repr_html_()
    assert all(part in page for part in ("&lt;b&gt;", "an identifier", "25 variables", "6 more"))


def test_the_picture_of_sampled_structures_says_that_it_is_approximate():
    rows = b8.sample(b8.book.driver_report(), 300, seed=0)
    exact, sampled = (b8.structure_posterior(rows, exact=each, sweeps=2) for each in (True, False))
    assert "Approximate" not in b8.draw(exact).svg
    assert not sampled.converged
    assert "Approximate, and not converged" in b8.draw(sampled).svg


@pytest.mark.parametrize(
    "labels", [pd.MultiIndex.from_tuples([("p", "x"), ("p", "y"), ("q", "x")]), pd.date_range("2020", periods=3)]
)
def test_columns_labelled_by_pairs_or_dates(labels):
    plain = b8.sample(b8.book.fuel_gauge(), 2000, seed=0)
    table, label_of = plain.set_axis(labels, axis=1), dict(zip(plain, labels, strict=True))
    assert set(b8.learn(table).edges) == {(label_of[a], label_of[b]) for a, b in b8.learn(plain).edges} != set()
    assert list(b8.learn(table, ignore=labels[0])) == list(labels[1:])
    assert b8.NaiveBayes(table, labels[0], gaussian=()).discrete == list(labels[1:])
