"""Gibbs sampling where zeros tie many variables together."""

import itertools

import numpy as np
import pytest
from wide_models import clique

import bishop8 as b8

pytestmark = pytest.mark.kernels


def assert_follows(model, evidence=None, rows=4000, **settings):
    found = b8.sample(model, rows, evidence, 0, method="gibbs", burn_in=50, **settings)
    exact = b8.infer(model, evidence)
    assert found.attrs["reliable"]
    for name in found:
        frequencies = np.bincount(found[name].cat.codes, minlength=len(exact.marginals[name])) / rows
        np.testing.assert_allclose(frequencies, exact.marginals[name], atol=0.04)
        assert not frequencies[exact.marginals[name] == 0].any()
    return found


def test_two_long_blocks_that_depend_on_each_other():
    rng, graph = np.random.default_rng(0), b8.FactorGraph()
    for at in range(30):
        graph.add_factor([at, 40 + at], np.exp(0.4 * rng.normal(size=(3, 3))))
        for first in at, 40 + at:
            graph.add_factor([first, first + 1], (1 - np.eye(3)) * rng.uniform(0.5, 1, (3, 3)))
    rows = assert_follows(graph, {5: b8.Likelihood({0: 0, 1: 1, 2: 3}), 70: 1}, thin=2)
    assert all((rows[at].cat.codes != rows[at + 1].cat.codes).all() for at in range(30))


def test_a_long_parity_check_is_redrawn_as_a_chain():
    graph = b8.FactorGraph()
    graph.add_factor(range(40), b8.Parity())
    graph.add_factors(np.arange(40)[:, None], [0.95, 0.05])
    assert not (assert_follows(graph).astype(int).sum(axis=1) % 2).any()


@pytest.mark.parametrize(("name", "thin"), [("win95pts", 2), ("hailfinder", 5)])
def test_real_networks_full_of_zeros(name, thin):
    network = b8.example(name)
    case = b8.sample(network, 1, seed=1).iloc[0]
    assert_follows(network, case[sorted(network.get_leaves())[:3]].to_dict(), thin=thin)


def test_conditionals_that_no_evidence_depends_on_need_no_block():
    graph = b8.FactorGraph()
    for root in range(40):
        graph.add_conditional(root, [], [0.5, 0.5])
    for pair in itertools.combinations(range(40), 2):
        graph.add_conditional(pair, list(pair), np.eye(2)[[[0, 1], [1, 1]]])
    rows = b8.sample(graph, 2000, {(0, 1): 1}, 0, method="gibbs", burn_in=10).astype(int)
    assert (rows[0].mean(), rows[5].mean()) == pytest.approx((2 / 3, 1 / 2), abs=0.04)
    assert all((rows[(a, b)] == rows[a] | rows[b]).all() for a, b in itertools.combinations(range(40), 2))


@pytest.mark.parametrize(("size", "advice"), [(20, "Use method='exact'"), (70, "Nor does.*use approximate")])
def test_a_refusal_names_the_call_that_works(size, advice):
    graph = clique(size, zeros=0.5)
    for variable in range(size):
        graph.add_factor([variable, "outside"], [[2, 1], [1, 2]])
    with pytest.raises(b8.TooLargeError, match=f"Zeros in the tables tie.*{advice}"):
        b8.sample(graph, 1, method="gibbs")
    assert len(b8.sample(graph, 1)) if size == 20 else b8.approximate(graph, time_limit=0.1).marginals


def test_a_block_with_no_possible_setting():
    graph = b8.FactorGraph()
    graph.add_factors([[at, (at + 1) % 31] for at in range(31)], 1 - np.eye(2))
    with pytest.raises(b8.ImpossibleEvidenceError):
        b8.sample(graph, 1, method="gibbs")
