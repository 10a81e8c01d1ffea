"""Formulas, lists of independences, treewidth, ancestral graphs, random tables, and the page that maps the chapter."""

import re
from functools import reduce
from itertools import combinations, permutations, product
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import joint_in_order, random_dag, weights
from scipy.stats import norm

import bishop8 as b8
from bishop8.graphs import treewidth

TESTS = Path(__file__).parent.parent
PAGE = (TESTS.parent / "docs" / "reference" / "chapter.md").read_text("utf-8")


def exists(name):
    return reduce(lambda found, part: getattr(found, part, None), name.split("."), b8) is not None


def test_every_name_on_the_page_exists():
    names = set(re.findall(r"\bb8\.(\w+(?:\.\w+)*)", PAGE))
    assert len(names) > 80
    assert [name for name in names if not exists(name)] == []


def test_the_page_covers_every_equation():
    covered = set()
    for row in re.findall(r"(?m)^\| [^|]* \| ([^|]*)\|", PAGE):
        for first, last in re.findall(r"8\.(\d+)(?: to 8\.(\d+))?", row):
            covered.update(range(int(first), int(last or first) + 1))
    assert covered == set(range(1, 107))


def test_each_exercise_has_one_test():
    source = "".join(path.read_text("utf-8") for path in (TESTS / "exercises").glob("test_*.py"))
    assert sorted(map(int, re.findall(r'(?m)^def test_8_(\d+)_.*\n    """', source))) == list(range(1, 30))


def test_formulas():
    assert b8.formula(b8.book.figure_8_2()) == "p(x1) p(x2) p(x3) p(x4|x1,x2,x3) p(x5|x1,x3) p(x6|x4) p(x7|x4,x5)"
    assert b8.formula(b8.book.regression_graph(1)) == "p(w|alpha) p(t_new|w,x_new,sigma2) p(t1|w,x1,sigma2)"
    assert b8.formula(b8.book.gaussian_chain()) == "p(x1) p(x2|x1) p(x3|x2)"
    assert b8.formula(b8.to_factor_graph(nx.path_graph(3))) == "(1/Z) f(0,1) f(1,2)"
    assert b8.formula(nx.DiGraph()) == "1"
    mixed = b8.FactorGraph()
    mixed.add_factor([], 2.0, name="c")
    mixed.add_factor(["a", "b"], np.ones((2, 2)))
    assert b8.formula(mixed) == "(1/Z) c() f(a,b)"


@pytest.mark.parametrize("seed", range(8))
def test_independences_are_those_of_networkx_and_of_random_tables(seed):
    dag = random_dag(np.random.default_rng(seed), 5, 0.4)
    every = [
        (a, b, given)
        for a, b in combinations(dag, 2)
        for size in range(4)
        for given in combinations(sorted(set(dag) - {a, b}), size)
    ]
    links = nx.Graph(dag)
    for graph, separates in (
        (dag, lambda a, b, given: nx.is_d_separator(dag, a, b, set(given))),
        (links, lambda a, b, given: not nx.has_path(nx.restricted_view(links, given, []), a, b)),
    ):
        found = sorted((*each.a, *each.b, each.given) for each in b8.independences(graph))
        assert found == sorted(each for each in every if separates(*each))
        assert b8.check_map(b8.random_model(graph, seed=seed), graph).perfect


def test_independences_skip_parameters_and_have_a_limit():
    assert list(map(str, b8.independences(b8.book.regression_graph(1)))) == ["t_new is independent of t1 given w"]
    with pytest.raises(b8.TooLargeError, match="12 nodes"):
        b8.independences(nx.path_graph(13))


def test_treewidth_is_the_least_over_all_orders():
    def width(graph, order):
        links, widest = {node: set(graph[node]) for node in graph}, 0
        for node in order:
            widest = max(widest, len(near := links.pop(node)))
            for other in near:
                links[other] = (links[other] | near) - {node, other}
        return widest

    for seed in range(40):
        graph = nx.gnp_random_graph(6 + (seed < 6), 0.25 + seed % 4 * 0.18, seed)
        assert b8.treewidth(graph) == min(width(graph, order) for order in permutations(graph))


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (nx.Graph(), 0), (nx.empty_graph(3), 0), (nx.path_graph(5000), 1), (nx.complete_graph(9), 8),
        (nx.petersen_graph(), 4), (nx.heawood_graph(), 5), (nx.hypercube_graph(4), 6), (nx.grid_2d_graph(5, 5), 5),
        (nx.complete_bipartite_graph(4, 7), 4), (nx.disjoint_union(nx.petersen_graph(), nx.cycle_graph(5)), 4),
        (nx.DiGraph([(1, 0), (2, 0), (3, 0)]), 3),
    ],
)  # fmt: skip
def test_known_treewidths(graph, expected):
    assert b8.treewidth(graph) == expected


def test_the_treewidth_search_gives_up(monkeypatch):
    monkeypatch.setattr(treewidth, "MOST_WORK", 10_000)
    with pytest.raises(b8.TooLargeError, match="at least 3"):
        b8.treewidth(nx.grid_2d_graph(12, 12))


@pytest.mark.parametrize("seed", range(8))
def test_the_ancestral_graph_keeps_the_marginal_and_decides_d_separation(seed):
    rng = np.random.default_rng(seed)
    dag = random_dag(rng, 7, 0.35)
    network, (a, b, c) = b8.random_model(dag, ["u", "v", "w"], rng), rng.permutation(7)[:3].tolist()
    part = b8.ancestral_graph(network, [a, b, c])
    assert set(part) == {a, b, c}.union(*(nx.ancestors(dag, node) for node in (a, b, c)))
    assert_allclose(joint_in_order(part, list(part)), joint_in_order(network, list(part)))
    moral = b8.moralize(b8.ancestral_graph(dag, [a, b, c]))
    assert bool(b8.separation(moral, a, b, c)) == nx.is_d_separator(dag, a, b, c)


def test_the_ancestral_graph_of_awkward_input():
    assert len(b8.ancestral_graph(b8.book.noisy_or(80), "y")) == 81  # no table is built
    gauge = b8.book.fuel_gauge()
    for model, nodes, words in [(b8.book.four_cycle(), "x1", "directed"), (gauge, "H", "no node"), (gauge, [], "one")]:
        with pytest.raises(b8.ModelError, match=words):
            b8.ancestral_graph(model, nodes)


def test_random_models_keep_names_and_follow_the_seed():
    asia = b8.random_model(b8.example("asia"), {"lung": 3}, seed=0)
    assert (asia.states("smoke"), asia.states("lung")) == (("yes", "no"), (0, 1, 2))
    assert weights(asia).sum() == pytest.approx(1)
    first, again, other = (b8.random_model(b8.book.figure_8_40(), seed=seed) for seed in (1, 1, 2))
    assert b8.formula(first) == b8.formula(b8.book.figure_8_40())
    assert (weights(first) == weights(again)).all()
    assert (weights(first) != weights(other)).all()
    assert b8.random_model(b8.book.regression_graph(1)).variables == ["w", "t_new", "t1"]
    assert b8.random_model(nx.path_graph(2), iter("ab")).states(1) == ("a", "b")
    with pytest.raises(b8.TooLargeError):
        b8.random_model(nx.complete_graph(60))
    with pytest.raises(b8.ModelError):
        b8.random_model(nx.path_graph(2), states=0)


@pytest.mark.parametrize("seed", range(6))
def test_gaussian_independence_is_d_separation(seed):
    rng = np.random.default_rng(seed)
    dag, network = random_dag(rng, 5, 0.45), b8.GaussianNetwork()
    for node in nx.topological_sort(dag):
        network.add_node(node, {parent: rng.normal() for parent in dag.pred[node]}, rng.normal(), rng.uniform(0.5, 2))
    joint = b8.gaussian(network)
    for a, b, *rest in permutations(dag, 4):
        for given in ([], rest[:1], rest):
            assert bool(b8.independent(joint, a, b, given)) == nx.is_d_separator(dag, a, b, set(given))
    precision = np.linalg.inv(joint.covariance.loc[range(4), range(4)])
    expected = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    assert joint.partial_correlation(0, 1, [2, 3]).loc[0, 1] == pytest.approx(expected, abs=1e-12)


def test_gaussian_independence_with_vectors_copies_and_odd_units():
    network = b8.GaussianNetwork()
    network.add_node("z", bias=[0, 0])
    network.add_node("x", {"z": [1e-30, 0]}, variance=1e-60)
    network.add_node("y", {"z": [1e20, 1e20]}, variance=1e40)
    network.add_node("copy", {"x": 3}, variance=0)
    assert b8.independent(network, "x", "y", given="z")
    assert b8.independent(network, "x", ("z", 1))
    assert b8.independent(network, "x", "z").witness == ("x", ("z", 0))
    assert b8.independent(network, "copy", "y", given="x")
    assert not b8.independent(network, "z", "y", given=["x", "copy"])
    with pytest.raises(b8.ModelError, match="overlap"):
        b8.independent(network, "z", "y", given=("z", 0))
    with pytest.raises(b8.ModelError, match="tolerance"):
        b8.independent(network, "x", "y", tolerance=2)


def test_the_naive_bayes_marginal_is_a_mixture():
    table = pd.DataFrame({"kind": list("aabbb"), "size": [0.5, 1.5, 2.5, 3.5, 4.5], "red": list("yynny")})
    rows = pd.DataFrame({"size": [2.0, 2.0, None], "red": ["y", None, "n"]})
    size, prior, red = norm.pdf(2, [1, 3.5], np.sqrt([1 / 4, 2 / 3])), np.array([0.4, 0.6]), np.array([3 / 4, 2 / 5])
    expected = [prior @ (size * red), prior @ size, prior @ (1 - red)]
    assert_allclose(np.exp(b8.NaiveBayes(table, "kind").log_likelihood(rows)), expected)


def test_the_joint_of_clean_and_noisy_pixels():
    beta, eta, h = 0.7, 1.3, 0.2
    model = b8.book.figure_8_31(1, 3, beta, eta, h)
    for weight, spins in zip(weights(model).flat, product([-1, 1], repeat=6), strict=True):
        x, y = np.reshape(spins, (2, 3))
        assert -np.log(weight) == pytest.approx(h * x.sum() - beta * x[1:] @ x[:-1] - eta * x @ y)


def test_complete_data_separate_the_parameter_nodes():
    graph, data = b8.book.chain_with_priors(3), ["x1", "x2", "x3"]
    assert all(nx.is_d_separator(graph, a, b, set(data)) for a, b in combinations(["mu1", "mu2", "mu3"], 2))
    assert not nx.is_d_separator(graph, "mu1", "mu2", {"x2", "x3"})
    assert list(b8.book.chain_with_priors(3, tied=True).succ["mu"]) == ["x2", "x3"]


@pytest.mark.parametrize("order", list(permutations("abc")))
def test_the_product_rule_splits_a_table_in_any_order(order):
    table = b8.book.table_8_2()
    network = b8.to_directed(table, order=order)
    assert set(network.edges) == set(combinations(order, 2))
    assert_allclose(joint_in_order(network, "abc"), table.values)
    assert b8.formula(table) == "(1/Z) f(a,b,c)"


def test_info_does_not_count_a_logarithm_of_zero_as_a_zero(command):
    assert "62, 0% of them zero" in command("info", "figure_8_31").stdout  # its unary logarithms are all 0
    assert "16, 50% of them zero" in command("info", "moussouris").stdout


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("markov_chain", [1]), ("markov_chain", [2.5]), ("undirected_chain", [1]), ("undirected_chain", [3, 0]),
        ("naive_bayes", [0]), ("hidden_markov_model", [0]), ("four_cycle", [0.5, [1]]), ("gaussian_chain", [[1]]),
        ("logistic", [-1]), ("noisy_or", [1.5]), ("figure_8_31", [2, -1]),
    ],
)  # fmt: skip
def test_a_model_of_an_impossible_size_is_refused_and_not_left_empty(name, arguments):
    with pytest.raises(b8.ModelError, match=r"must be a whole number|needs a (field|bias)"):
        getattr(b8.book, name)(*arguments)
