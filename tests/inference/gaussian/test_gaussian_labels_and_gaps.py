import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import bishop8 as b8

COVARIANCE = pd.DataFrame([[1.0, 0.5], [0.5, 4.0]], ["x", "v"], ["x", "v"])


@pytest.mark.parametrize("mean", [{"v": 2, "x": 1}, pd.Series({"v": 2, "x": 1})])
@pytest.mark.parametrize("covariance", [COVARIANCE.iloc[::-1], COVARIANCE.iloc[::-1, ::-1].to_dict()])
@pytest.mark.parametrize("names", [None, "xv"])
def test_a_gaussian_is_aligned_by_its_labels(mean, covariance, names):
    joint = b8.Gaussian(mean, covariance, names)
    assert joint.mean.to_dict() == {"x": 1, "v": 2}
    assert joint.variance.to_dict() == pytest.approx({"x": 1, "v": 4})


def labelled_network():
    network = b8.GaussianNetwork()
    network.add_node("s", bias=pd.Series({"x": 1, "v": 2}), variance=COVARIANCE.iloc[::-1, ::-1])
    network.add_node("y", {"s": {"v": 10, "x": 1}})
    weights = pd.DataFrame([[1, 2], [3, 4]], ["b", "a"], ["v", "x"])
    network.add_node("z", {"s": weights, "y": pd.Series({"b": 0, "a": 1})}, {"a": 0, "b": 5}, {"b": 2, "a": 1})
    return network


def test_a_node_and_its_evidence_are_aligned_by_their_labels():
    plain = b8.GaussianNetwork()
    plain.add_node("s", bias=[1, 2], variance=COVARIANCE.to_numpy())
    plain.add_node("y", {"s": [1, 10]})
    plain.add_node("z", {"s": [[4, 3], [2, 1]], "y": [1, 0]}, [0, 5], [1, 2])
    joint, expected = b8.gaussian(labelled_network()), b8.gaussian(plain)
    pd.testing.assert_frame_equal(joint.covariance, expected.covariance)
    pd.testing.assert_series_equal(joint.mean, expected.mean)
    for value in pd.Series({"b": 8, "a": 30}), {1: 8, 0: 30}, {("z", 1): 8, ("z", 0): 30}, {"B ": 8, "A": 30}:
        assert joint.log_density({"z": value}) == pytest.approx(expected.log_density({"z": [30, 8]}))
        assert b8.sample(labelled_network(), 1, {"z": value}).iloc[0, -2:].tolist() == [30, 8]


def test_an_exact_label_comes_before_one_that_is_spelt_alike():
    network = b8.GaussianNetwork()
    network.add_node("s", bias={"1": 0, "0": 0})
    for value in {"1": 3, "0": 4}, {0: 3, 1: 4}:
        assert b8.sample(network, 1, {"s": value}).iloc[0].tolist() == [3, 4]


def test_labels_that_fit_nothing_are_named():
    with pytest.raises(b8.EvidenceError, match=r"'speed'.*'x', 'v'"):
        b8.gaussian(labelled_network()).condition({"s": pd.Series({"x": 0, "speed": 1})})


def test_regression_pairs_two_series_and_skips_missing_targets():
    x, t = pd.Series([0.0, 1, 2, 3], list("abcd")), pd.Series([np.nan, 5, 3, 1], list("dcba"))
    assert b8.PolynomialRegression(x, t, 1, 1e-9, 0.01).mean == pytest.approx([1, 2])


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_gap_is_not_observed(gap):
    network = b8.book.gaussian_chain()
    joint, evidence = b8.gaussian(network), {"x1": gap, "x3": 0.0}
    pd.testing.assert_series_equal(joint.condition(evidence).mean, joint.condition({"x3": 0.0}).mean)
    assert b8.sum_product(network, evidence).log_z == pytest.approx(joint.log_density({"x3": 0.0}))
    assert joint.log_density({"x1": gap}) == 0
    assert b8.sample(network, 5, pd.Series(evidence), seed=0).equals(b8.sample(network, 5, {"x3": 0.0}, seed=0))
    with pytest.raises(b8.EvidenceError, match="x9"):
        joint.condition({"x9": gap})


@pytest.mark.parametrize("seed", range(25))
def test_vectors_with_gaps_agree_with_the_textbook_formula(seed):
    rng, network = np.random.default_rng(seed), b8.GaussianNetwork()
    for name, parents in enumerate([[], [], [0, 1], [2], [2], [], [4, 5]]):
        root = rng.normal(size=(3, 4))
        network.add_node(name, {p: rng.normal(size=(3, 3)) for p in parents}, rng.normal(size=3), root @ root.T)
    values = np.where(rng.random(21) < 0.45, rng.normal(size=21), np.nan)
    evidence, seen, joint = dict(enumerate(values.reshape(7, 3))), ~np.isnan(values), b8.gaussian(network)
    mean, covariance = joint.mean.to_numpy(), joint.covariance.to_numpy()
    gain = covariance[:, seen] @ np.linalg.inv(covariance[seen][:, seen])
    expected, variance = mean + gain @ (values - mean)[seen], np.diag(covariance - gain @ covariance[seen])
    log_z = multivariate_normal(mean[seen], covariance[seen][:, seen]).logpdf(values[seen])

    passed, dense = b8.sum_product(network, evidence), joint.condition(evidence)
    np.testing.assert_allclose([passed.mean, passed.variance], [expected, variance], atol=1e-7)
    np.testing.assert_allclose(dense.mean, expected[~seen], atol=1e-7)
    assert [passed.log_z, dense.log_z, joint.log_density(evidence)] == pytest.approx([log_z] * 3)
    drawn = b8.sample(network, 4000, evidence, seed=0).mean().to_numpy()
    assert (np.abs(drawn - expected) < 5 * np.sqrt(np.abs(variance) / 4000) + 1e-7).all()
