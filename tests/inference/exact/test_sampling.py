import numpy as np
import pandas as pd
import pytest
from oracle import grid, random_evidence, random_model, weights
from scipy.stats import binom

import bishop8 as b8

pytestmark = pytest.mark.kernels


def assert_drawn_from(rows, joint):
    places = np.ravel_multi_index([rows[name].cat.codes for name in rows], joint.shape)
    counts, chances = np.bincount(places, minlength=joint.size), joint.ravel() / joint.sum()
    assert not counts[chances == 0].any()
    tails = np.minimum(binom.cdf(counts, len(rows), chances), binom.sf(counts - 1, len(rows), chances))
    assert tails.min() > 1e-4 / joint.size


@pytest.mark.parametrize("seed", range(40))
def test_exact_samples_follow_the_posterior(seed):
    rng = np.random.default_rng(seed)
    graph = random_model(rng, most_states=3)
    if seed % 4 == 0:  # wide numbers, and a structured factor
        graph.add_factor(["u", "v", "w"], b8.NoisyOr([0.3, 0.8], 0.1))
        graph.add_factors([["u"], ["u"]], [[0, -700], [-700, 0]], log=True)
    evidence = random_evidence(rng, graph, 0.25)
    if (joint := weights(graph, evidence)).sum() == 0:
        with pytest.raises(b8.ImpossibleEvidenceError):
            b8.sample(graph, 1, evidence)
    else:
        assert_drawn_from(b8.sample(graph, 30_000, evidence, seed=seed), joint)


@pytest.mark.parametrize("seed", range(8))
def test_gibbs_samples_follow_the_posterior_and_are_labelled(seed):
    rng = np.random.default_rng(seed)
    graph = grid(rng, 2, 3)
    evidence = random_evidence(rng, graph)
    rows = b8.sample(graph, 10_000, evidence, seed, method="gibbs", thin=25)
    assert rows.attrs["exact"] is False
    assert_drawn_from(rows, weights(graph, evidence))


@pytest.mark.parametrize("evidence", [{}, {"dysp": "yes"}, {"lung": "no", "xray": "yes"}])
def test_gibbs_sampling_is_not_trapped_by_a_deterministic_node(evidence):
    asia = b8.example("asia")
    rows, exact = b8.sample(asia, 20_000, evidence, 0, method="gibbs", thin=10), b8.enumerate_joint(asia, evidence)
    for name in asia:
        assert (rows[name] == "yes").mean() == pytest.approx(exact[name]["yes"], abs=0.015)


def test_gibbs_sampling_needs_no_block_for_a_leaky_or():
    graph = b8.FactorGraph()
    graph.add_factor(range(40), b8.NoisyOr([0.1] * 39, leak=0.01))
    graph.add_factors(np.arange(39)[:, None], [0.5, 0.5])
    assert b8.sample(graph, 500, {39: 1}, 0, method="gibbs")[0].astype(int).mean() == pytest.approx(0.5, abs=0.1)


def test_ancestral_sampling_needs_no_junction_tree():
    graph = b8.FactorGraph()
    for row, column in np.ndindex(50, 50):
        parents = [(row - 1, column), (row, column - 1)] if row and column else []
        graph.add_conditional((row, column), parents, np.full((2,) * len(parents) + (2,), [0.2, 0.8]))
    assert b8.sample(graph, 200, seed=0).astype(int).to_numpy().mean() == pytest.approx(0.8, abs=0.005)


def test_a_seed_repeats_and_the_global_state_is_left_alone():
    alarm, before = b8.example("alarm"), np.random.get_state()[1].copy()  # noqa: NPY002
    pd.testing.assert_frame_equal(b8.sample(alarm, 50, seed=1), b8.sample(alarm, 50, seed=1))
    assert not b8.sample(alarm, 50).equals(b8.sample(alarm, 50))
    assert np.array_equal(before, np.random.get_state()[1])  # noqa: NPY002
    assert list(b8.sample(alarm, 0)["BP"].cat.categories) == ["LOW", "NORMAL", "HIGH"]


def test_any_state_can_be_drawn():
    graph = b8.FactorGraph()
    graph.add_variable("a", [None, (1, 2)])
    assert set(b8.sample(graph, 50, seed=0)["a"]) == {None, (1, 2)}


@pytest.mark.parametrize(
    "setting", [{"n": -1}, {"n": 1.5}, {"seed": "x"}, {"method": "mcmc"}, {"method": "gibbs", "thin": 0}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(b8.ModelError, match=list(setting)[-1]):
        b8.sample(b8.book.fuel_gauge(), **{"n": 1, **setting})
