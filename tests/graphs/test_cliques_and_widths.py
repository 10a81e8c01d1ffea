"""The searches for cliques, widths and independences, against networkx and against enumeration."""

from functools import cache
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from oracle import random_dag

import bishop8 as b8
from bishop8.graphs import cliques

pytestmark = pytest.mark.kernels

GRAPHS = [nx.gnp_random_graph(25, density / 10, density) for density in range(11)]
GRAPHS += [nx.Graph(), nx.star_graph(2000), nx.turan_graph(21, 7), nx.barabasi_albert_graph(300, 6, 0)]


@pytest.mark.parametrize("graph", GRAPHS)
def test_the_maximal_cliques_are_those_of_networkx(graph):
    assert b8.maximal_cliques(graph) == sorted(tuple(sorted(clique)) for clique in nx.find_cliques(graph))


def test_too_many_cliques_are_refused(monkeypatch):
    monkeypatch.setattr(cliques, "MOST_CLIQUES", 1000)
    with pytest.raises(b8.TooLargeError, match="more than 1,000 cliques"):
        b8.maximal_cliques(nx.turan_graph(90, 30))


def width_over_all_orders(graph):
    @cache
    def least(left, links):
        widths = []
        for node in left:
            near = sorted(other for link in links if node in link for other in link if other != node)
            rest = frozenset(link for link in links if node not in link).union(combinations(near, 2))
            widths.append(max(len(near), least(left - {node}, rest)))
        return min(widths, default=0)

    return least(frozenset(graph), frozenset(tuple(sorted(link)) for link in graph.edges))


@pytest.mark.parametrize("seed", range(12))
def test_the_treewidth_is_the_least_over_all_orders(seed):
    graph = nx.random_regular_graph(3 + seed % 3, 10, seed)
    assert b8.treewidth(graph) == width_over_all_orders(graph)


@pytest.mark.parametrize(
    ("graph", "expected"), [(nx.grid_2d_graph(7, 7), 7), (nx.grid_2d_graph(5, 120), 5), (nx.mycielski_graph(5), 10)]
)
def test_the_treewidth_of_long_graphs_and_of_those_that_defeat_greedy_orders(graph, expected):
    assert b8.treewidth(graph) == expected


@pytest.mark.parametrize(("hubs", "others"), [(5, 200), (18, 20), (20, 300)])
def test_the_treewidth_where_many_parts_hang_from_the_same_nodes(hubs, others):
    graph = nx.complete_bipartite_graph(hubs, others)
    assert b8.treewidth(graph) == hubs
    graph.add_edges_from((node, node + 1) for node in range(hubs, hubs + others, 2))
    assert b8.treewidth(graph) == hubs + 1  # the least degree, and also the width if the pairs go first


@pytest.mark.parametrize("seed", range(4))
def test_the_independences_are_those_of_networkx_with_parameters_observed(seed):
    dag = random_dag(np.random.default_rng(seed), 7, 0.35)
    fixed, *nodes = dag
    dag.nodes[fixed]["parameter"] = True
    expected = [
        ((a,), (b,), given)
        for size in range(5)
        for a, b in combinations(nodes, 2)
        for given in combinations([node for node in nodes if node not in (a, b)], size)
        if nx.is_d_separator(dag, a, b, {fixed, *given})
    ]
    assert b8.independences(dag) == expected
