"""A weighted row is a repeated row in every learner; and an expert's network is so many rows."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bishop8 as b8
from bishop8.learning.columns import data
from bishop8.learning.structure import counting

pytestmark = pytest.mark.kernels

EDGES = [("B", "G"), ("F", "G"), ("G", "D")]
ROWS = b8.sample(b8.book.driver_report(), 300, seed=0)
COUNTS = np.random.default_rng(0).integers(0, 4, len(ROWS))
GAPPY = ROWS.mask(np.random.default_rng(1).random(ROWS.shape) < 0.15)


def repeated(table):
    return table.loc[table.index.repeat(COUNTS)].reset_index(drop=True)


def tables(network):
    return np.concatenate([network.get_cpds(name).values.ravel() for name in sorted(network)])


def measured():
    values = np.random.default_rng(2).normal(size=(len(ROWS), 3)).cumsum(axis=1)
    return pd.DataFrame(values, columns=list("xyz"))


def gaussian(network):
    return np.concatenate([[*network.get_cpds(name).beta, network.get_cpds(name).std] for name in "xyz"])


MIXED = measured().join(GAPPY[["B"]]).join(ROWS[["G"]])
LEARNERS = {
    "fit": (ROWS, lambda rows, **how: tables(b8.fit(EDGES, rows, **how))),
    "em": (GAPPY, lambda rows, **how: b8.fit(EDGES, rows, **how).posterior.log_likelihoods),
    "update": (GAPPY, lambda rows, **how: tables(b8.fit(EDGES, ROWS).posterior.update(rows, **how))),
    "evidence": (GAPPY, lambda rows, **how: b8.BDe(rows, missing="drop", **how).score(EDGES)),
    "search": (ROWS, lambda rows, **how: b8.learn_structure(rows, **how).score),
    "structural em": (GAPPY, lambda rows, **how: b8.learn_structure(rows, missing="em", **how).score),
    "posterior": (ROWS, lambda rows, **how: b8.structure_posterior(rows, **how).edge_probabilities),
    "gaussian": (measured(), lambda rows, **how: gaussian(b8.fit_gaussian([("x", "y"), ("y", "z")], rows, **how))),
    "bge": (measured(), lambda rows, **how: b8.learn_structure(rows, **how).score),
    "naive": (MIXED, lambda rows, **how: b8.NaiveBayes(rows, "G", **how).log_likelihood(MIXED)),
    "learn": (MIXED, lambda rows, **how: b8.prepare(b8.learn(rows, "y", **how)).log_likelihood(MIXED)),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_weights_equal_repeated_rows(name):
    table, learn = LEARNERS[name]
    expected = learn(repeated(table))
    np.testing.assert_allclose(learn(table, weights=COUNTS), expected, rtol=1e-8)
    np.testing.assert_allclose(learn(table.assign(n=COUNTS.astype(str)), weights="n"), expected, rtol=1e-8)
    np.testing.assert_allclose(learn(table.assign(_weight=COUNTS)), expected, rtol=1e-8)


def test_fractional_weights_and_weights_by_label():
    weights = pd.Series(np.random.default_rng(0).uniform(0.1, 2, len(ROWS)))
    dag = b8.learn_structure(ROWS, weights=weights[::-1])
    assert dag.score == pytest.approx(b8.BDe(ROWS, weights=weights.to_numpy()).score(dag))
    assert b8.BDe(pd.concat([ROWS, ROWS]), weights=[0.5] * 600).score(EDGES) == pytest.approx(b8.BDe(ROWS).score(EDGES))


def test_weights_on_dask():
    spread = dd.from_pandas(GAPPY.assign(n=COUNTS), 2)
    found, expected = b8.fit(EDGES, spread, weights="n", tolerance=1e-3), b8.fit(EDGES, repeated(GAPPY), tolerance=1e-3)
    np.testing.assert_allclose(tables(found), tables(expected))
    with pytest.raises(b8.EvidenceError, match="one of its columns"):
        b8.fit(EDGES, spread, weights=COUNTS)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1], "Row 1.*not -1"), ([1, None], "Row 1"), (["1", "many"], "'many'"), ([1], "each of 2 rows"),
        ([0, 0], "all zero"), ([1e-200, 0], "largest weight is 1e-200"),
        ("count", "no column 'count'"), ("a", "both a variable"),
        (pd.Series([1, 2], [5, 6]), "index"),
    ],
)  # fmt: skip
def test_bad_weights_are_named(weights, message):
    with pytest.raises(b8.EvidenceError, match=message):
        b8.fit([("a", "b")], pd.DataFrame({"a": [1, 2], "b": [1, 2]}), weights=weights)


def test_a_table_in_many_parts_counts_as_one(monkeypatch):
    rows = b8.sample(b8.book.driver_report(), 10_000, seed=0).astype(str).sort_values("B")
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.01)

    def results():
        return [b8.learn_structure(rows, missing="drop").score, *tables(b8.fit(EDGES, rows))]

    expected = results()
    monkeypatch.setattr(data, "_CELLS_AT_ONCE", 1)
    monkeypatch.setattr(counting, "_INDICATOR_BYTES", 3000)
    monkeypatch.setattr(counting, "_ROWS_PER_CALL", 70)
    np.testing.assert_allclose(results(), expected)


def test_gaps_in_a_column_of_many_states_are_summed_out():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.integers(20, size=400), "b": rng.integers(2, size=400)})
    table = table.mask(rng.random(table.shape) < 0.2)
    network = b8.fit([("a", "b")], table, method="ml", tolerance=1e-10)
    assert network.posterior.log_likelihoods[-1] == pytest.approx(b8.prepare(network).log_likelihood(table).sum())


def test_an_experts_network_is_worth_so_many_rows():
    expert = b8.book.driver_report()
    joint = b8.infer(expert).joint(list("BFGD")).reset_index().rename(columns={"probability": "_weight"})
    imagined = joint.assign(_weight=50 * joint["_weight"])
    for rows in ROWS, GAPPY:
        both = pd.concat([imagined, rows.astype(float).assign(_weight=1)])
        for edges in EDGES, [("D", "B"), ("F", "G")]:
            found, expected = b8.fit(edges, rows, 50, prior=expert), b8.fit(edges, both, method="ml")
            np.testing.assert_allclose(tables(found), tables(expected), atol=1e-5)


def test_without_data_the_expert_stands_even_where_it_never_reaches():
    expert = b8.FactorGraph()
    expert.add_variable("a", ["y", "n"])
    expert.add_variable("b", ["u", "v"])
    expert.add_conditional("a", [], [1, 0])
    expert.add_conditional("b", ["a"], [[1, 0], [0.3, 0.7]])
    network = b8.fit(expert, pd.DataFrame({"a": [], "b": []}), 10, prior=expert)
    np.testing.assert_allclose(tables(network), tables(b8.to_pgmpy(expert)))
    assert network.posterior.summary("b").notna().all(axis=None)
    with pytest.raises(b8.ModelError, match="lacks 'c'"):
        b8.fit([("a", "c")], pd.DataFrame({"a": ["y"], "c": [1]}), prior=expert)
