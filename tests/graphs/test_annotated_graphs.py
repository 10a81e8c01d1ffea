import copy
import pickle

import networkx as nx
import pandas as pd
import pytest
from pgmpy.models import DiscreteMarkovNetwork

import bishop8 as b8

every_copy = pytest.mark.parametrize(
    "copied", [lambda g: g.copy(), copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))]
)


@every_copy
@pytest.mark.parametrize("model", [b8.book.fuel_gauge(), nx.DiGraph([("B", "G"), ("F", "G")])])
def test_a_copy_of_a_moral_graph_keeps_what_was_added(copied, model):
    moral = copied(b8.moralize(model))
    assert (moral.moral_links, moral.lost_independences) == ([("B", "F")], [(("B",), ("F",), ())])
    assert moral.edges["B", "F"]["added"] == "moral"


def test_a_copy_of_a_moral_network_is_a_pgmpy_model_with_its_own_factors():
    moral = b8.moralize(b8.book.fuel_gauge())
    other = moral.copy()
    moral.factors[0].values *= 2
    assert isinstance(other, DiscreteMarkovNetwork)
    assert other.check_model()
    assert other.get_partition_function() == pytest.approx(1)


@every_copy
def test_a_copy_of_a_triangulation_keeps_its_tree(copied):
    chordal = copied(b8.triangulate(b8.book.figure_8_36(), order=["C", "D", "A", "B"]))
    assert (chordal.fill_in, chordal.treewidth, chordal.order) == ([("A", "B")], 2, ["C", "D", "A", "B"])
    assert set(chordal.junction_tree) == set(chordal.cliques)


def test_networkx_can_ask_a_triangulation_for_its_order():
    chordal = b8.triangulate(nx.cycle_graph(5))
    assert (chordal.order(), chordal.subgraph([0, 1]).order(), nx.is_isomorphic(chordal, chordal.copy())) == (
        5,
        2,
        True,
    )


@every_copy
def test_a_copy_of_a_blanket_keeps_its_roles(copied):
    assert copied(b8.markov_blanket(b8.book.fuel_gauge(), "B")).roles == {"G": ("child",), "F": ("co-parent",)}


@pytest.mark.parametrize("ask", [b8.triangulate, b8.maximal_cliques, b8.formula, b8.perfect_map])
def test_a_variable_named_none_is_refused_by_name(ask):
    graph = b8.FactorGraph()
    graph.add_factor([None, "b"], [[1, 2], [3, 4]])
    with pytest.raises(b8.ModelError, match="named None"):
        ask(graph)


def test_numbers_of_states_may_come_as_a_series():
    assert b8.count_parameters(nx.DiGraph([("a", "b")]), pd.Series({"b": 2, "a": 5})) == 4 + 5


@pytest.mark.parametrize("ask", [b8.moralize, b8.triangulate, b8.formula])
def test_a_network_with_a_variable_named_none_is_refused_by_name(ask):
    graph = b8.FactorGraph()
    graph.add_conditional(None, [], [0.5, 0.5])
    with pytest.raises(b8.ModelError, match="named None"):
        ask(graph)


def test_a_triangulation_is_of_the_model_as_it_was_when_asked():
    own, network, graph = b8.example("asia", pgmpy=False), b8.example("asia"), nx.cycle_graph(5)
    expected = [b8.triangulate(each).copy() for each in (own, network, graph)]
    unread = [b8.triangulate(each) for each in (own, network, graph)]
    own.add_variable("new", ["a", "b"])
    own.add_conditional("new", ["asia", "dysp"], [[[0.5, 0.5]] * 2] * 2)
    network.remove_node("either")
    graph.remove_node(0)
    for found, before in zip(unread, expected, strict=True):
        found.cliques.clear()
        assert nx.utils.graphs_equal(found, before)
        assert (found.fill_in, found.order) == (before.fill_in, before.order)
        assert list(found.junction_tree) == before.cliques


def test_a_triangulation_can_be_edited_and_viewed_before_it_is_read():
    chordal = b8.triangulate(nx.cycle_graph(4), order=range(4))
    chordal.add_edge(0, "new")
    assert (chordal.fill_in, chordal.degree[0], "new" in chordal.nodes) == ([(1, 3)], 3, True)
    assert list(b8.triangulate(nx.cycle_graph(4), order=range(4)).subgraph([1, 3]).edges) == [(1, 3)]
    assert not hasattr(chordal, "cpds")
    assert {"fill_in", "junction_tree", "graph"} <= set(dir(b8.triangulate(nx.cycle_graph(4))))


@pytest.mark.parametrize("pgmpy", [False, True])
def test_a_moral_network_is_of_the_model_as_it_was_when_asked(pgmpy):
    model = b8.example("asia", pgmpy=pgmpy)
    expected, unread = b8.moralize(model).copy(), b8.moralize(model)
    if pgmpy:
        model.get_cpds("asia").values[:] = 0.5
        model.remove_node("either")
    else:
        model.set_conditional("either", [], [0.5, 0.5])
    unread.remove_edges_from(expected.moral_links)
    for found in pickle.loads(pickle.dumps(unread)), unread:
        assert (found.moral_links, found.lost_independences) == (expected.moral_links, expected.lost_independences)
        assert found.factors == expected.factors


def test_potentials_that_pgmpy_cannot_hold_are_refused_by_moralize_itself():
    model = b8.FactorGraph()
    model.add_conditional("a", [], [1e-200, 1])
    model.add_conditional("b", ["a"], [[1e-200, 1], [0.5, 0.5]])
    with pytest.raises(b8.ModelError, match="beyond the range"):
        b8.moralize(model)


def test_a_verdict_is_of_the_graph_as_it_was_when_asked():
    graph = nx.path_graph(3)
    graph.nodes[0]["title"], graph.edges[0, 1]["colour"] = "First", "red"
    expected, verdict = graph.copy(), b8.separation(graph, 0, 2)
    graph.nodes[0]["title"], graph.edges[0, 1]["colour"] = "Other", "blue"
    graph.remove_node(2)
    assert nx.utils.graphs_equal(verdict.graph, expected)


@pytest.mark.parametrize(
    "derive",
    [b8.to_directed, b8.to_undirected, lambda g: b8.ancestral_graph(g, "c"), lambda g: b8.reverse_arc(g, "b", "c")],
)
def test_a_derived_graph_shares_nothing_with_its_source(derive):
    dag = nx.DiGraph([("a", "b"), ("b", "c")])
    derived = derive(dag)
    derived.nodes["a"]["title"], derived.edges["a", "b"]["colour"] = "A", "red"
    derived.remove_node("c")
    assert nx.utils.graphs_equal(dag, nx.DiGraph([("a", "b"), ("b", "c")]))


def test_random_tables_leave_the_parameters_in_the_graph_given():
    dag = nx.DiGraph([("w", "a"), ("a", "b")])
    dag.nodes["w"]["parameter"] = True
    assert (b8.random_model(dag).variables, list(dag)) == (["a", "b"], ["w", "a", "b"])


def test_reversing_an_arc_keeps_the_order_of_other_parents():
    dag = nx.DiGraph([("a", "b")])
    dag.add_edges_from([("b", "c"), ("a", "c"), ("c", "d"), ("e", "f")])
    assert list(b8.reverse_arc(dag, "e", "f").pred["c"]) == ["b", "a"]
