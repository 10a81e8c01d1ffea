import math

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from oracle import assert_maximum, assert_posterior, random_evidence, random_table, summed_to, weights

import bishop8 as b8

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("seed", range(40))
def test_a_chain_agrees_with_its_joint(seed):
    rng = np.random.default_rng(seed)
    length, count = int(rng.integers(1, 7)), int(rng.integers(1, 5))
    unary = random_table(rng, (length, count), 0.1)
    pairwise = random_table(rng, (count, count) if seed % 2 else (length - 1, count, count), 0.1)
    if seed % 5 == 0:
        unary[0, 0] = 1e-250
    with np.errstate(divide="ignore"):
        chain = b8.Chain(np.log(unary), np.log(pairwise), log=True) if seed % 3 else b8.Chain(unary, pairwise)
    pairwise = np.broadcast_to(pairwise, (length - 1, count, count))
    graph = b8.FactorGraph()
    graph.add_factors(np.arange(length)[:, None], unary)
    graph.add_factors([[n, n + 1] for n in range(length - 1)], pairwise)
    evidence = random_evidence(rng, graph, 0.2)
    joint = weights(graph, evidence)
    if joint.sum() == 0:
        for engine in b8.sum_product, b8.max_sum:
            with pytest.raises(b8.ImpossibleEvidenceError):
                engine(chain, evidence)
        return
    for engine in b8.infer, b8.sum_product, b8.loopy_bp, b8.enumerate_joint:
        assert_posterior(graph, engine(chain, evidence), joint)
    best = b8.max_sum(chain, evidence)
    assert_maximum(graph, best, joint)
    np.testing.assert_allclose(np.exp(best.log_max_marginals[0]), joint.reshape(count, -1).max(axis=1), rtol=1e-9)

    posterior = b8.sum_product(chain, evidence, trace=True)
    assert np.array_equal(posterior.to_array(), b8.sum_product(chain, evidence).to_array())
    for n, pair in enumerate(posterior.pair_marginals()):
        np.testing.assert_allclose(pair, summed_to(graph, joint, [n, n + 1]) / joint.sum(), rtol=1e-9)
        factor = f"f({n},{n + 1})"
        np.testing.assert_allclose(
            posterior.log_forward[n + 1], posterior.trace.message(factor, n + 1).log_values, atol=1e-9
        )
        np.testing.assert_allclose(posterior.log_backward[n], posterior.trace.message(factor, n).log_values, atol=1e-9)


def test_a_hidden_markov_model_agrees_with_hmmlearn():
    rng, peer = np.random.default_rng(0), CategoricalHMM(5)
    peer.startprob_, peer.transmat_, peer.emissionprob_ = (
        rng.dirichlet(np.ones(k), n) for k, n in [(5, None), (5, 5), (7, 5)]
    )
    symbols = rng.integers(7, size=(60_000, 1))
    unary = peer.emissionprob_.T[symbols[:, 0]]
    unary[0] *= peer.startprob_
    chain = b8.Chain(unary, peer.transmat_)
    posterior, (log_likelihood, marginals) = b8.infer(chain), peer.score_samples(symbols)
    np.testing.assert_allclose(posterior.to_array(), marginals, atol=1e-8)
    assert posterior.log_z == pytest.approx(log_likelihood, rel=1e-11)
    assert b8.most_probable(chain).log_value == pytest.approx(peer.decode(symbols)[0], rel=1e-11)


def test_opposed_observations_cancel():
    chain = b8.Chain([[0.3, 0.7]] + [[1, 1e-3]] * 1000 + [[1e-3, 1]] * 1000, np.eye(2))
    posterior = b8.sum_product(chain)
    np.testing.assert_allclose(posterior.to_array(), [[0.3, 0.7]] * 2001, rtol=1e-12)
    np.testing.assert_allclose(posterior.pair_marginals()[1000], np.diag([0.3, 0.7]), rtol=1e-9)
    assert b8.max_sum(chain).log_value == pytest.approx(1000 * math.log(1e-3) + math.log(0.7))


@pytest.mark.parametrize(
    ("unary", "pairwise"), [([1, 2], np.eye(2)), (np.ones((3, 2)), np.eye(3)), (np.ones((3, 2)), np.ones((3, 2, 2)))]
)
def test_wrong_shapes_are_named(unary, pairwise):
    with pytest.raises(b8.ModelError, match="must have shape"):
        b8.Chain(unary, pairwise)


@pytest.mark.parametrize("count", [2, 7, 8, 15, 21])
@pytest.mark.parametrize(("is_shared", "smallest"), [(True, 0.1), (False, 0.1), (True, 1e-250)])
def test_sweeps_that_cross_agree_with_the_recursions(monkeypatch, count, is_shared, smallest):
    monkeypatch.setattr("bishop8.runtime.workers.WORTH_SHARING", 10)
    rng, length = np.random.default_rng(count), 41
    unary, tables = rng.uniform(0, 0.01, (length, count)), rng.uniform(0, 1, (length - 1, count, count))
    unary[rng.integers(length), 0], unary[7, 1] = smallest, 0
    tables[:] = tables[0] if is_shared else tables
    forward, backward = np.ones((2, length, count))
    for n in range(length - 1):
        forward[n + 1] = (forward[n] * unary[n]) @ tables[n]
        backward[-n - 2] = tables[-n - 1] @ (backward[-n - 1] * unary[-n - 1])
    z = forward[-1] @ unary[-1]
    chain = b8.Chain(unary, tables[0] if is_shared else tables)
    posterior = b8.sum_product(chain)
    assert posterior.log_z == pytest.approx(math.log(z), rel=1e-13)
    np.testing.assert_allclose(posterior.to_array(), forward * backward / z * unary, rtol=1e-12)
    np.testing.assert_allclose([posterior.log_forward, posterior.log_backward], np.log([forward, backward]), atol=1e-11)
    best, general = b8.max_sum(chain), b8.loopy_max_sum(chain)
    assert (best.assignment, best.log_value) == (general.assignment, pytest.approx(general.log_value, rel=1e-12))


@pytest.mark.parametrize(("value", "fault"), [(np.nan, "NaN"), (-1, "a negative entry"), (np.inf, "an infinite entry")])
def test_a_long_chain_is_checked_and_copied(value, fault):
    unary = np.ones((70_001, 3))
    unary[-1, 2] = 1e200
    chain = b8.Chain(unary, np.full((3, 3), 1 / 3))
    unary[50_000, 1] = value
    assert b8.sum_product(chain).log_z == pytest.approx(math.log(1e200))
    assert chain.largest_entry == 1e200
    with pytest.raises(b8.ModelError, match=rf"{fault}.* at \[50000, 1\]"):
        b8.Chain(unary, np.eye(3))
