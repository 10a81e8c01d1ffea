import itertools
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pgmpy.factors.continuous import LinearGaussianCPD
from pgmpy.models import LinearGaussianBayesianNetwork
from scipy.stats import multivariate_normal, norm

import bishop8 as b8
from bishop8 import book


def textbook(mean, covariance, evidence):
    seen, rest = list(evidence), [name for name in mean.index if name not in evidence]
    values, block = np.array(list(evidence.values())), covariance.loc[seen, seen].to_numpy()
    gain = np.linalg.solve(block, covariance.loc[seen, rest]).T
    return (
        mean[rest] + gain @ (values - mean[seen]),
        covariance.loc[rest, rest] - gain @ covariance.loc[seen, rest].to_numpy(),
        multivariate_normal(mean[seen], block).logpdf(values),
    )


def test_equations_8_17_and_8_18():
    (w21, w32), (b1, b2, b3), (v1, v2, v3) = parameters = (0.7, -2), (1, 2, 3), (0.5, 2, 3)
    joint, middle = b8.gaussian(book.gaussian_chain(*parameters)), v2 + w21**2 * v1
    np.testing.assert_allclose(joint.mean, [b1, b2 + w21 * b1, b3 + w32 * b2 + w32 * w21 * b1])
    expected = [
        [v1, w21 * v1, w32 * w21 * v1],
        [w21 * v1, middle, w32 * middle],
        [w32 * w21 * v1, w32 * middle, v3 + w32**2 * middle],
    ]
    np.testing.assert_allclose(joint.covariance, expected)
    np.testing.assert_allclose(joint.precision, np.linalg.inv(expected), atol=1e-12)
    assert joint.precision.loc["x1", "x3"] == joint.condition({"x2": 1}).precision.loc["x1", "x3"] == 0


@pytest.mark.parametrize("name", ["ecoli70", "arth150", "magic-niab", "magic-irri"])
def test_the_shipped_networks(name):
    model = b8.example(name)
    joint, order = pickle.loads(pickle.dumps(b8.gaussian(model))), list(nx.topological_sort(model))
    mean, covariance = model.to_joint_gaussian()
    np.testing.assert_allclose(joint.mean[order], mean, atol=1e-7)
    np.testing.assert_allclose(joint.covariance.loc[order, order], covariance, atol=1e-7)
    np.testing.assert_allclose(joint.precision @ joint.covariance, np.eye(len(order)), atol=1e-7)
    evidence = b8.sample(model, 1, seed=0).iloc[0, ::3].to_dict()
    expected, found = textbook(joint.mean, joint.covariance, evidence), joint.condition(evidence)
    for ours, theirs in zip((found.mean, found.covariance, found.log_z), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-8)
    assert joint.log_density(evidence) == pytest.approx(expected[2])
    assert set(b8.to_directed(b8.Gaussian(joint.mean, joint.covariance), order=order).edges) == set(model.edges)
    other = b8.gaussian(b8.to_directed(joint, order=order[::-1]))
    np.testing.assert_allclose(other.covariance.loc[order, order], covariance, atol=1e-6)


@pytest.mark.parametrize("engine", [b8.sum_product, lambda model, evidence: b8.gaussian(model).condition(evidence)])
@pytest.mark.parametrize(("prior", "noise"), [(3.6e-9, 3.6e-9), (1e-12, 1e-12), (1, 1e-12), (1e-12, 1), (1e12, 1e-12)])
def test_tiny_variances_keep_their_digits(engine, prior, noise):
    model = LinearGaussianBayesianNetwork([("x", "y")])
    model.add_cpds(LinearGaussianCPD("x", [0], prior**0.5), LinearGaussianCPD("y", [0, 1], noise**0.5, ["x"]))
    found = engine(model, {"y": 1.0})
    assert found.mean["x"] == pytest.approx(prior / (prior + noise), rel=1e-12, abs=0)
    assert found.variance["x"] == pytest.approx(prior * noise / (prior + noise), rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", range(40))
def test_sum_product_on_polytrees_of_vectors(seed):
    rng = np.random.default_rng(seed)
    dag = nx.empty_graph(10, nx.DiGraph)
    dag.add_edges_from(
        link[:: rng.choice([1, -1])] for link in nx.random_labeled_tree(10, seed=seed).edges if rng.random() < 0.9
    )
    network, sizes = b8.GaussianNetwork(), rng.integers(1, 4, 10)
    evidence = {node: rng.normal(size=sizes[node]) for node in dag if rng.random() < 0.35}
    for node in nx.topological_sort(dag):
        root = rng.normal(size=(sizes[node], sizes[node] + 1 if node in evidence else rng.integers(sizes[node] + 2)))
        weights = {parent: rng.normal(size=(sizes[node], sizes[parent])) for parent in dag.pred[node]}
        network.add_node(node, weights, rng.normal(size=sizes[node]), root @ root.T)
    found, dense = b8.sum_product(network, evidence), b8.gaussian(network).condition(evidence)
    assert found.log_z == pytest.approx(dense.log_z, abs=1e-8)
    for node in dag:
        mean, covariance = (evidence[node], 0) if node in evidence else (dense.mean_of(node), dense.covariance_of(node))
        np.testing.assert_allclose(found.mean_of(node), mean, atol=1e-8)
        np.testing.assert_allclose(found.covariance_of(node), covariance, atol=1e-8)


def test_a_hub_past_the_dense_limit():
    model = b8.GaussianNetwork()
    model.add_node("mu", variance=4)
    for n in range(6000):
        model.add_node(n, {"mu": 1})
    assert b8.sum_product(model, dict.fromkeys(range(6000), 1)).mean["mu"] == pytest.approx(6000 / 6000.25)
    with pytest.raises(b8.TooLargeError, match="sum_product"):
        b8.gaussian(model)


def test_polynomial_regression_matches_the_closed_form():
    x, alpha, beta = np.linspace(0, 1, 10), 5e-3, 11.1
    t, features, new = (
        np.sin(2 * np.pi * x),
        np.vander(x, 10, increasing=True),
        np.vander([0.33], 10, increasing=True)[0],
    )
    fit = b8.PolynomialRegression(x, t, 9, alpha, 1 / beta)
    spread = np.linalg.inv(alpha * np.eye(10) + beta * features.T @ features)
    np.testing.assert_allclose(
        fit.predict(0.33).iloc[0], [beta * new @ spread @ features.T @ t, 1 / beta + new @ spread @ new]
    )
    assert fit.log_evidence == pytest.approx(
        multivariate_normal(cov=features @ features.T / alpha + np.eye(10) / beta).logpdf(t)
    )


@pytest.mark.parametrize("evidence", [{}, {"x1": 2.0}, {"x3": -1.0}])
def test_samples_have_the_right_moments(evidence):
    rows, joint = (
        b8.sample(book.gaussian_chain(), 100_000, evidence, seed=0),
        b8.gaussian(book.gaussian_chain()).condition(evidence),
    )
    np.testing.assert_allclose(rows[joint.labels].mean(), joint.mean, atol=0.03)
    np.testing.assert_allclose(rows[joint.labels].cov(), joint.covariance, atol=0.06)
    assert all((rows[name] == value).all() for name, value in evidence.items())


def copied():
    network = b8.GaussianNetwork()
    network.add_node("x")
    network.add_node("y", {"x": 2}, variance=0)
    return network


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: copied().add_node("z", {"x": [1, 2]}), r"shape \(1, 1\)"),
        (lambda: copied().add_node("z", {"X": 1}), "Did you mean 'x'"),
        (lambda: copied().add_node("z", variance=-1), "negative"),
        (lambda: copied().add_node("z", variance=[[1, 2], [2, 1]]), "semi-definite"),
        (lambda: b8.gaussian(copied()).precision, "exact linear function"),
        (lambda: b8.gaussian(copied()).condition({"x": 1, "y": 2}), "no density"),
        (lambda: b8.gaussian(copied()).condition({"x": np.inf}), "finite"),
        (lambda: b8.gaussian(book.fuel_gauge()), "is discrete"),
        (lambda: b8.sum_product(b8.example("ecoli70")), "without loops"),
        (lambda: b8.Gaussian([0], pd.DataFrame([[1]], ["a"], ["b"])), "same names"),
        (lambda: b8.Gaussian(pd.Series({"a": 0}), [[1]], ["b"]), "labelled 'a'"),
        (lambda: b8.sum_product(copied(), root="zzz"), "no node 'zzz'"),
        (lambda: b8.to_directed(copied(), root="y"), "'y' has a direction with no noise"),
        (lambda: b8.PolynomialRegression([0, 1], [0, 1], 1, [1, 2], [1, 2]), "alpha must be one positive number"),
        (lambda: b8.sample(chain(5, 1e120), 2, seed=0), "beyond the range"),
        (lambda: b8.Gaussian([0, 0], np.diag([1e-20, 1])).log_density({0: 1e308, 1: 1}), "beyond the range"),
        (lambda: b8.PolynomialRegression([0, 1], [1, 3], 1, 1, 1).predict(1e200), "beyond the range"),
        (lambda: b8.Gaussian([0], [[1]], [["a"]]), "hashable"),
        (lambda: b8.GaussianNetwork.chain(3, np.eye(2), initial_mean=[[1], [1, 2]]), "initial mean must be real"),
        (lambda: b8.most_probable(copied())[["x"]], "not asked about"),
    ],
)
def test_bad_input_is_named(ask, message):
    with pytest.raises(b8.Bishop8Error, match=message):
        ask()


def chain(length, weight):
    network = b8.GaussianNetwork()
    for at in range(length):
        network.add_node(at, {at - 1: weight} if at else {})
    return network


@pytest.mark.parametrize("length", [170, 400])
def test_conditioning_a_chain_whose_prior_explodes(length):
    joint, evidence = b8.gaussian(chain(length, 1.2)), dict.fromkeys(range(0, length, 2), 1.0)
    # Between two observed neighbours a node has precision 1 + 1.2^2, and two steps have that variance.
    log_z = norm.logpdf(1) + (len(evidence) - 1) * norm.logpdf(1, 1.44, 2.44**0.5)
    first, second = dict(list(evidence.items())[::2]), dict(list(evidence.items())[1::2])
    part = joint.marginal([*evidence, length - 3])
    for found in joint.condition(evidence), joint.condition(first).condition(second), part.condition(evidence):
        assert (found.mean[length - 3], found.variance[length - 3], found.log_z) == pytest.approx(
            (2.4 / 2.44, 1 / 2.44, log_z), rel=1e-12
        )
    assert joint.log_density(evidence) == pytest.approx(log_z, rel=1e-12)
    assert joint.condition({0: 1}).mean[length - 1] == pytest.approx(1.2 ** (length - 1), rel=1e-12)
    assert joint.condition({length - 1: 1}).variance[length - 2] == pytest.approx(1 / 1.44, rel=1e-12)


@pytest.mark.parametrize("length", [170, 400])
def test_ill_conditioning_is_refused_without_an_information_form(length):
    network = chain(length, 1.2)
    network.add_node("copy", {0: 1}, variance=0)
    with pytest.raises(b8.EvidenceError, match="ill-conditioned"):
        b8.gaussian(network).condition(dict.fromkeys(range(0, length, 2), 1.0))


def random_vectors(rng):
    network, sizes = b8.GaussianNetwork(), rng.integers(1, 4, 7)
    for node, size in enumerate(sizes):
        root = rng.normal(size=(size, size + 2))
        parents = [other for other in range(node) if other == node - 1 or rng.random() < 0.4]
        weights = {other: rng.normal(0, 0.5, (size, sizes[other])) for other in parents}
        network.add_node(node, weights, rng.normal(size=size), root @ root.T)
    return network


@pytest.mark.parametrize("seed", range(10))
def test_conditioning_on_parts_of_vectors_in_a_graph_with_loops(seed):
    joint = b8.gaussian(random_vectors(rng := np.random.default_rng(seed)))
    evidence = {label: rng.normal() for label in joint.labels[seed % 3 :: 3]}
    found, seen = joint.condition(evidence), [joint.labels.index(label) for label in evidence]
    plain = pd.Series(joint.mean.to_numpy()), pd.DataFrame(joint.covariance.to_numpy())
    expected = textbook(*plain, dict(zip(seen, evidence.values(), strict=True)))
    for ours, theirs in zip((found.mean, found.covariance, found.log_z), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-8)


def assert_same_joint(model, other):
    found, expected = b8.gaussian(model), b8.gaussian(other)
    order = [found.labels.index(label) for label in expected.labels]
    np.testing.assert_allclose(found.mean.iloc[order], expected.mean, atol=1e-9)
    np.testing.assert_allclose(found.covariance.iloc[order, order], expected.covariance, atol=1e-9)


def test_turning_arrows_keeps_the_distribution():
    model = book.gaussian_chain()
    for turned, edges in [
        (b8.reverse_arc(model, "x1", "x2"), {("x2", "x1"), ("x2", "x3")}),
        (b8.reverse_arc(model, "x2", "x3"), {("x1", "x2"), ("x1", "x3"), ("x3", "x2")}),
        (b8.to_directed(model, root="x3"), {("x3", "x2"), ("x2", "x1")}),
        (b8.to_directed(model), set(model.edges)),
    ]:
        assert (set(turned.edges), turned.check_model()) == (edges, True)
        assert_same_joint(turned, model)
    assert_same_joint(b8.reverse_arc(copied(), "x", "y"), copied())


@pytest.mark.parametrize("seed", range(6))
def test_turning_arrows_between_vectors(seed):
    network = random_vectors(rng := np.random.default_rng(seed))
    assert_same_joint(b8.reverse_arc(network, seed, seed + 1), network)
    assert_same_joint(b8.to_directed(network, order=rng.permutation(7).tolist()), network)


@pytest.mark.parametrize("order", ["abcd", "dcba"])
def test_rounding_in_a_covariance_adds_no_arcs(order):
    network = b8.GaussianNetwork()
    for name, parent, variance in ("a", "", 1), ("b", "a", 1e-12), ("c", "b", 1e-12), ("d", "c", 1):
        network.add_node(name, dict.fromkeys(parent, 1), variance=variance)
    joint = b8.gaussian(network)
    found = b8.to_directed(b8.Gaussian(joint.mean, joint.covariance), order=list(order))
    assert_same_joint(found, network)
    assert set(found.edges) == set(itertools.pairwise(order))


def test_a_series_is_aligned_by_label():
    mean = pd.Series({"y": 1.0, "x": 2.0})
    for names in ["x", "y"], None:
        assert b8.Gaussian(mean, np.eye(2), names).mean.to_dict() == {"x": 2, "y": 1}


@pytest.mark.parametrize("matrix", ["covariance", "precision"])
def test_editing_a_matrix_leaves_the_gaussian_alone(matrix):
    joint = b8.Gaussian([0, 0], np.eye(2))
    frame = getattr(joint, matrix)
    frame.iloc[0, 0] = 9
    np.testing.assert_allclose(getattr(joint, matrix), np.eye(2))


def test_samples_of_a_joint_keep_the_observed_columns():
    joint = b8.gaussian(book.gaussian_chain())
    rows = b8.sample(joint, 50_000, pd.Series({"x2": 1.0}), seed=0)
    assert (list(rows), set(rows["x2"])) == (["x1", "x2", "x3"], {1.0})
    np.testing.assert_allclose(
        rows[["x1", "x3"]].mean(), textbook(joint.mean, joint.covariance, {"x2": 1})[0], atol=0.03
    )


def test_posterior_samples_of_a_chain_past_the_dense_limit():
    rows = b8.sample(chain(6000, 0.5), 1000, {5999: 4.0}, seed=0)
    # Far from its start the chain is stationary, and so is the same backwards.
    np.testing.assert_allclose(rows[[3000, 5997, 5998, 5999]].mean(), [0, 1, 2, 4], atol=0.15)
    np.testing.assert_allclose(rows[[3000, 5997, 5998, 5999]].var(), [4 / 3, 1.25, 1, 0], atol=0.2)


def test_a_pgmpy_network_with_loops_is_read_again_after_each_edit():
    rng, model = np.random.default_rng(0), b8.GaussianNetwork()
    for at in range(6):
        model.add_node(f"x{at}", {f"x{each}": rng.normal() for each in range(max(at - 2, 0), at)}, rng.normal(), 2)
    network = b8.to_pgmpy(model)
    for cpd in network.cpds:
        cpd.beta[-1] += 0.5
        cpd.std *= 1.5
        seen = {f"x{at}": rng.normal() for at in rng.choice([1, 3, 5], 2, replace=False)}
        names, mean, covariance = network.predict_probability(pd.DataFrame([seen]))
        found = b8.infer(network, seen)
        np.testing.assert_allclose(found.mean[names], mean[0], atol=1e-6)
        np.testing.assert_allclose(found.variance[names], np.diag(covariance), rtol=1e-5)
