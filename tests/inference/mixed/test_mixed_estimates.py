"""`approximate` with numbers, against exact answers and quadrature."""

import numpy as np
import pytest
from mixtures import random_network
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import norm

import bishop8 as b8
from bishop8 import LinearGaussian
from bishop8.inference.approximate import importance
from bishop8.inference.mixed import estimates


def sensors(count, regimes=(0,)):
    """A faulty sensor is stuck at 9."""
    g = b8.FactorGraph()
    g.add_conditional("regime", [], np.full(len(regimes), 1 / len(regimes)))
    g.add_conditional("cause", ["regime"], LinearGaussian(regimes, variance=0.01))
    for at in range(count):
        g.add_conditional(("fault", at), [], [0.7, 0.2, 0.1])
        g.add_conditional(at, [("fault", at), "cause"], LinearGaussian([0, 0, 9], {"cause": [1, 0, 0]}, [4, 9, 0]))
    return g


def test_what_fits_is_exact():
    network = random_network(np.random.default_rng(0))
    found, expected = b8.approximate(network.graph, {"x3": 1}), network.components({"x3": 1})
    assert (found.exact, found.stderr["x4"]) == (True, 0)
    assert_allclose([found.log_z, found.mean("x4")], [expected.log_z, expected.moments("x4")[0]])
    assert_allclose(found.joint(["s0"]), expected.chances("s0"))
    assert b8.approximate(b8.book.gaussian_chain(), {"x3": 0.0}).mean("x1") == pytest.approx(0.68, abs=0.01)


def test_only_the_states_are_sampled_if_they_alone_are_too_wide(monkeypatch, no_model_is_small):
    monkeypatch.setattr(importance.Job, "run", lambda *_: None)
    network = random_network(np.random.default_rng(3), 4)
    found, expected = b8.approximate(network.graph, {"x3": 1}, time_limit=0.3, seed=0), network.components({"x3": 1})
    assert not found.exact
    assert found.log_z_bounds[0] - 1e-9 <= expected.log_z <= found.log_z_bounds[1] + 1e-9
    for name in "x0", "x4":
        assert abs(found.mean(name) - expected.moments(name)[0]) <= 5 * found.stderr[name] + 1e-9


def test_a_hidden_cause_with_too_many_switches(monkeypatch):
    monkeypatch.setattr(estimates, "_SAMPLES_A_SECOND", 2e4)
    readings, grid = np.random.default_rng(0).normal(0.5, 2, 30), np.linspace(-1, 2, 3001)
    evidence = {**dict(enumerate(readings)), 30: 9, ("fault", 0): b8.Likelihood({0: 1, 1: 1, 2: 5})}
    found = b8.approximate(sensors(31, (0, 1)), evidence, time_limit=1, seed=0)
    logs = np.log(0.7 * norm.pdf(readings[:, None], grid, 2) + 0.2 * norm.pdf(readings[:, None], 0, 3)).sum(axis=0)
    logs = logs + norm.logpdf(grid, [[0], [1]], 0.1) + np.log(0.5 * 0.1 * 0.001)
    weights = np.exp(logs - logsumexp(logs))
    assert abs(found.log_z - logsumexp(logs)) < 6 * found.log_z_error
    assert abs(found["regime"][0] - weights[0].sum()) < 6 * found.stderr["regime"][0] < 0.3
    assert abs(found.mean("cause") - (weights @ grid).sum()) < 6 * found.stderr["cause"] < 0.3
    assert (found.exact, found["fault", 30][2]) == (False, 1)
    assert "ln Z is ±" in repr(found)
    assert len(found.to_frame()) == 95


def test_no_time_is_no_reliable_answer():
    found = b8.approximate(sensors(30), dict.fromkeys(range(30), 1), "cause", time_limit=0)
    assert "only 1 sweep" in found.doubt
