"""Independence, factorisation, maps and conversions."""

import itertools
import math

import networkx as nx
import numpy as np
import pytest
from oracle import joint_in_order, random_dag, random_model, random_network, random_table, weights
from pgmpy.factors.discrete import DiscreteFactor
from pgmpy_models import markov

import bishop8 as b8
from bishop8 import book


@pytest.mark.parametrize(
    ("evidence", "variable", "expected"),
    [
        ({}, "G", 63 / 200), ({"F": 0}, "G", 0.81), ({"G": 0}, "F", 9 / 35), ({"G": 0, "B": 0}, "F", 1 / 9),
        ({"G": 0, "B": 1}, "F", 4 / 13), ({}, "D", 44 / 125), ({"D": 0}, "F", 17 / 80),
        ({"D": 0, "B": 0}, "F", 41 / 374),
    ],
)  # fmt: skip
def test_the_fuel_gauge_and_its_driver(evidence, variable, expected):
    assert b8.infer(book.driver_report(), evidence)[variable][0] == pytest.approx(expected, rel=1e-14)


def test_tables_8_1_and_8_2():
    assert b8.most_probable(book.table_8_1()).assignment == {"x": 1, "y": 0}
    assert b8.infer(book.table_8_1()).to_array().argmax(axis=1).tolist() == [0, 0]
    assert (
        bool(b8.independent(book.table_8_2(), "a", "b")),
        bool(b8.independent(book.table_8_2(), "a", "b", "c")),
    ) == (False, True)
    a, b, c = b8.check_factorization(book.table_8_2(), book.head_to_tail()).potentials
    np.testing.assert_allclose(
        [*a.values, *c.values.ravel(), *b.values.ravel()], [0.6, 0.4, 0.4, 0.6, 0.6, 0.4, 0.8, 0.2, 0.4, 0.6]
    )


def test_every_example_loads():
    for name in book.example_names()[24:]:
        model = b8.example(name)
        assert model.check_model() if hasattr(model, "check_model") else model is not None


def test_the_violation_is_sized_and_placed():
    found = b8.independent(
        DiscreteFactor(
            ["a", "b", "c"], [2, 2, 2], [1, 9, 1, 1, 1, 1, 1, 9], {"a": [0, 1], "b": [0, 1], "c": ["u", "v"]}
        ),
        "a",
        "b",
        "c",
    )
    assert (found.holds, found.violation, found.at["c"]) == (False, pytest.approx(0.2), "v")


@pytest.mark.parametrize("rare", ["c", "a"])
def test_a_rare_value_hides_no_dependence(rare):
    logs = np.zeros((2, 2, 2))
    logs[1, 1, 1] = 1
    graph = b8.FactorGraph()
    graph.add_factor(["a", "b", "c"], logs, log=True)
    graph.add_factor([rare], [0, -2000], log=True)
    found = b8.independent(graph, "a", "b", "c")
    assert (found.holds, found.relative_at["c"]) == (False, 1)
    assert not b8.check_factorization(graph, nx.Graph(["ac", "bc"]))


def test_independence_in_a_model_too_large_to_enumerate():
    alarm = b8.example("alarm")
    assert b8.independent(alarm, "HYPOVOLEMIA", "LVFAILURE")
    assert not b8.independent(alarm, "HYPOVOLEMIA", "LVFAILURE", "CVP")


def flags(properties):
    return [bool(verdict) for verdict in (properties.pairwise, properties.local, properties.global_)]


def test_the_three_properties_come_apart():
    assert flags(b8.markov_properties(book.three_copies(), nx.empty_graph(["x1", "x2", "x3"]))) == [True, False, False]
    copies = np.zeros((2,) * 4)
    copies[np.diag_indices(2, 4)] = 1
    assert flags(b8.markov_properties(DiscreteFactor(range(4), [2] * 4, copies), nx.Graph([(0, 1), (2, 3)]))) == [
        True,
        True,
        False,
    ]
    assert flags(b8.markov_properties(book.moussouris(), book.four_cycle())) == [True] * 3
    assert flags(b8.markov_properties(book.figure_8_2(), book.figure_8_2())) == [True] * 3


def test_moussouris_and_three_copies():
    joint = book.moussouris()
    support = " ".join("".join(map(str, place)) for place in np.argwhere(joint.values))
    assert support == "0000 0001 0011 0111 1000 1100 1110 1111"
    found = b8.check_factorization(joint, book.four_cycle())
    assert (found.markov, found.factorizes, found.potentials, joint.get_value(**found.witness)) == (
        True,
        False,
        None,
        0,
    )
    for a, b in book.four_cycle().edges:
        assert b8.infer(joint).joint([a, b])[found.witness[a], found.witness[b]] > 0
    found = b8.check_factorization(book.three_copies(), nx.empty_graph(["x1", "x2", "x3"]))
    assert (found.markov, found.factorizes, found.counterexample.statement.given) == (False, False, ())
    assert b8.check_factorization(book.three_copies(), nx.path_graph(["x1", "x2", "x3"]))


@pytest.mark.parametrize("zeros", [0, 0.15])
@pytest.mark.parametrize("seed", range(15))
def test_a_product_factorises_and_a_spoiled_one_does_not(seed, zeros):
    rng, graph = np.random.default_rng(seed), nx.cycle_graph(5)
    graph.add_edges_from(nx.gnp_random_graph(5, 0.15, seed).edges)
    model = b8.FactorGraph()
    for clique in nx.find_cliques(graph):
        model.add_factor(clique, random_table(rng, (3,) * len(clique), zeros))
    joint = joint_in_order(model, range(5))
    found = b8.check_factorization(DiscreteFactor(range(5), joint.shape, joint), graph)
    assert (found.markov, found.factorizes, found.witness) == (True, True, None)
    product = markov(*found.potentials)
    assert all(graph.has_edge(*link) for link in product.edges)
    np.testing.assert_allclose(joint_in_order(product, range(5)), joint, rtol=1e-8)
    assert b8.infer(product).log_z == pytest.approx(found.log_z, abs=1e-8)

    joint[joint > 0] *= rng.uniform(1, 1.001, (joint > 0).sum())
    found = b8.check_factorization(DiscreteFactor(range(5), joint.shape, joint), graph)
    assert (found.factorizes, set(found.witness)) == (False, set(range(5)))


def test_a_closed_support_is_not_enough():
    support = b8.FactorGraph()
    support.add_factors(list(nx.cycle_graph(4).edges), np.kron(np.eye(2), np.ones((2, 2))))
    joint = joint_in_order(support, range(4))
    assert b8.check_factorization(DiscreteFactor(range(4), joint.shape, joint), nx.cycle_graph(4))
    joint[0, 0, 0, 0] *= 2
    assert "not a sum" in b8.check_factorization(DiscreteFactor(range(4), joint.shape, joint), nx.cycle_graph(4)).reason


def test_the_canonical_potentials_of_an_ising_model():
    found = b8.check_factorization(book.four_cycle(0.7), book.four_cycle())
    assert len(found.potentials) == 8
    np.testing.assert_allclose(found.potentials[-1].values, [[1, 1], [1, math.exp(4 * 0.7)]])


@pytest.mark.parametrize("seed", range(12))
def test_a_generic_network_has_its_own_class_as_perfect_map(seed):
    rng = np.random.default_rng(seed)
    dag = random_dag(rng, 5, 0.45)
    network = random_network(rng, dag)
    assert b8.check_map(network, dag).perfect
    assert b8.check_factorization(network, dag)
    assert b8.markov_equivalent(b8.perfect_map(network), dag)
    moral = b8.check_map(network, b8.moralize(dag))
    assert (moral.i_map, moral.d_map) == (True, not b8.moralize(dag).moral_links)
    dag.remove_edge(*next(iter(dag.edges)))
    assert not b8.check_map(network, dag).i_map
    assert not b8.check_factorization(network, dag).markov


@pytest.mark.parametrize("seed", range(6))
def test_a_map_is_judged_as_each_statement_is_alone(seed):
    rng = np.random.default_rng(seed)
    dag, other = random_dag(rng, 5, 0.4), random_dag(rng, 5, 0.4)
    model, lengths = b8.FactorGraph(), dict(zip(dag, [3, 2, 1, 2, 3], strict=True))
    for node in dag:
        table = rng.random([lengths[each] for each in (*dag.pred[node], node)])
        model.add_factor([*dag.pred[node], node], np.where(table < 0.2 * table.max(), 0, table))
    wrong = {False: [], True: []}
    for size, (a, b) in itertools.product(range(4), itertools.combinations(dag, 2)):
        for given in itertools.combinations(set(dag) - {a, b}, size):
            if (holds := bool(b8.independent(model, a, b, list(given)))) != nx.is_d_separator(other, a, b, set(given)):
                wrong[holds].append(({a, b}, set(given)))
    found = b8.check_map(model, other)
    for holds, check in (False, found.i_counterexample), (True, found.d_counterexample):
        assert (check is None) == (not wrong[holds])
        if check is not None:
            a, b, given = check.statement
            assert ({*a, *b}, set(given)) in wrong[holds]
            assert (check.holds, len(given)) == (holds, len(wrong[holds][0][1]))


def test_each_family_misses_one_of_figures_8_35_and_8_36():
    assert b8.perfect_map(book.figure_8_35(), directed=False) is None is b8.perfect_map(book.figure_8_36())
    assert set(b8.perfect_map(book.figure_8_35()).edges) == {("A", "C"), ("B", "C")}
    assert nx.utils.edges_equal(b8.perfect_map(book.figure_8_36(), directed=False).edges, book.figure_8_36().edges)


def test_what_is_exponential_is_refused():
    with pytest.raises(b8.TooLargeError, match="12 variables"):
        b8.check_map(book.markov_chain(13), book.markov_chain(13))
    with pytest.raises(b8.TooLargeError, match="limit"):
        b8.check_factorization(b8.example("alarm"), b8.example("alarm"))


@pytest.mark.parametrize("seed", range(25))
def test_conversions_keep_the_joint(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    if weights(model).sum() == 0:
        with pytest.raises(b8.ImpossibleEvidenceError):
            b8.to_directed(model, root=model.variables[0])
        return
    names, root = model.variables, model.variables[-1]
    network = b8.to_directed(model, root=root)
    assert (network.check_model(), network.in_degree(root)) == (True, 0)
    moral = b8.moralize(network)
    assert (moral.check_model(), b8.infer(moral).log_z) == (True, pytest.approx(0, abs=1e-12))
    converted = [
        network,
        moral,
        b8.to_undirected(model),
        b8.to_factor_graph(network),
        b8.to_directed(model, order=names),
    ]
    if network.edges:
        child = next(node for node in nx.topological_sort(network) if network.in_degree(node))
        parent = next(iter(network.pred[child]))
        converted.append(b8.reverse_arc(network, parent, child))
        assert set(converted[-1].edges) == set(b8.reverse_arc(nx.DiGraph(network), parent, child).edges)
    for other in converted:
        np.testing.assert_allclose(joint_in_order(other, names), joint_in_order(model, names), rtol=1e-9)


def test_a_tree_has_one_directed_form_for_each_root():
    tree = nx.random_labeled_tree(9, seed=0)
    model = b8.FactorGraph()
    model.add_factors(list(tree.edges), random_table(np.random.default_rng(0), (8, 3, 3)))
    for root, given in itertools.product(tree, [tree, model]):
        assert set(b8.to_directed(given, root).edges) == set(nx.bfs_edges(tree, root))


def test_bare_graphs_go_to_factor_graphs_and_back():
    dag, links = nx.DiGraph(book.figure_8_2()), nx.Graph(book.figure_8_29())
    assert set(b8.to_directed(b8.to_factor_graph(dag)).edges) == set(dag.edges)
    assert nx.utils.edges_equal(b8.to_undirected(b8.to_factor_graph(links)).edges, links.edges)
    assert len(b8.to_factor_graph(links)) == 4 + 2


@pytest.mark.parametrize("seed", range(10))
def test_the_blanket_gives_the_conditional_on_everything(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, 6, zeros=0)
    others = {name: model.states(name)[-1] for name in model.variables[1:]}
    expected = b8.infer(model, others)[model.variables[0]]
    np.testing.assert_allclose(b8.blanket_conditional(model, model.variables[0], others), expected)
    np.testing.assert_allclose(np.atleast_2d(b8.blanket_conditional(model, model.variables[0]))[-1], expected)


def test_a_logistic_table_has_no_interactions():
    terms = b8.log_odds_expansion(book.logistic().get_cpds("y"))
    assert {term: weight for term, weight in terms.items() if abs(weight) > 1e-9} == pytest.approx(
        {(): -2, ("x1",): 1, ("x2",): 2, ("x3",): 3}
    )
    table = np.random.default_rng(0).random((2, 2, 2))
    for place in np.ndindex(table.shape):
        total = sum(
            weight for term, weight in b8.log_odds_expansion(table).items() if all(place[axis] for axis in term)
        )
        assert 1 / (1 + math.exp(-total)) == pytest.approx(table[place])


@pytest.mark.parametrize(("rare", "coupling"), [(-1e14, 2), (-1e12, 1.005), (-1e300, 2)])
def test_a_huge_logarithm_hides_no_dependence_elsewhere(rare, coupling):
    table, graph = np.array([[coupling, 1], [1, coupling]]), b8.FactorGraph()
    graph.add_factor(["a", "b"], np.log(table), log=True)
    graph.add_factor(["c"], [0, rare], log=True)
    found = b8.independent(graph, "a", "b", "c")
    assert (bool(found), found.violation) == (False, pytest.approx(coupling / table.sum() - 0.25))
    assert not b8.check_factorization(graph, nx.Graph(["ac", "bc"]))


def test_a_dependence_that_rounding_could_hide_is_refused():
    graph = b8.FactorGraph()
    graph.add_factor(["c", "a", "b"], [np.zeros((2, 2)), np.eye(2) - 1e15], log=True)
    with pytest.raises(b8.ModelError, match="rounding could hide"):
        b8.independent(graph, "a", "b", "c")


@pytest.mark.parametrize("tolerance", [0, 1e-15, 1e-9])
def test_verdicts_at_the_limit_of_rounding(tolerance):
    assert b8.independent(book.table_8_2(), "a", "b", "c", tolerance)
    assert not b8.independent(book.table_8_2(), "a", "b", tolerance=tolerance)
    for logs, expected in [([[0, -2e5], [0, 0]], False), (np.add.outer([0, -2e5], [0.3, 1]), True)]:
        graph = b8.FactorGraph()
        graph.add_factor(["a", "b"], logs, log=True)
        assert bool(b8.independent(graph, "a", "b", tolerance=tolerance)) is expected
