"""From one kind of graph to another (8.3.4, 8.4.3, 8.4.6).

A discrete model gives a model with the same distribution. A bare graph gives a networkx graph, as does a
linear-Gaussian network unless the result is directed.
"""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

import networkx as nx

from ..errors import ModelError
from ..graphs import bipartite, directed, undirected
from ..graphs.cliques import maximal_cliques
from ..graphs.links import links_of
from ..graphs.names import node_in, nodes_in
from ..graphs.treewidth import least_width
from ..graphs.views import (
    any_dag_of,
    documentation_in,
    flat_view,
    has_tables,
    is_model,
    look_at,
    require_directed,
    view_of,
)
from ..independence import conversions, triangulation
from ..inference.gaussian.conversions import redirected
from ..inference.gaussian.joint import Gaussian
from ..inference.snapshots import flat_model, require_gaussian
from ..model.acyclic import topological_order
from ..model.base import Model, as_given, as_pgmpy, as_written
from ..model.documentation import UNDOCUMENTED, attach
from ..model.evidence import require_inputs
from ..model.factor_graph import FactorGraph
from ..model.flat.empty_rows import derived
from ..model.flat.keeping import kept
from ..model.flat.model import FlatModel
from ..model.flat.reals import Reals
from ..model.gaussian_network import GaussianNetwork
from ..model.kinds import own_model
from ..model.summing_out import with_arc_reversed
from .models import to_pgmpy

Derived = TypeVar("Derived", bound=nx.Graph)


def _titled_as(model: Any, graph: Derived) -> Derived:
    """A graph that was derived from a model, with the documentation of the nodes that it has."""
    if (documentation := documentation_in(model)) is not UNDOCUMENTED:
        attach(documentation.among(graph), graph.graph, graph.nodes)
    return graph


def moralize(model: Any) -> undirected.MoralGraph:
    """Marry the parents and drop the arrows. A network's conditionals go into the maximal cliques, so Z = 1.

    The result also has `moral_links`, and for each of those in `lost_independences` a statement that the DAG
    shows and the moral graph cannot. All the DAGs that a PDAG stands for have one moral graph.

    >>> import bishop8 as b8
    >>> print(*b8.moralize(b8.book.fuel_gauge()).lost_independences)
    B is independent of F given nothing
    """
    dag = _dag_in(any_dag_of(model))
    if not has_tables(model):
        return _titled_as(model, undirected.moralized(dag, undirected.MoralGraph))
    from ..interop.moral import MoralNetwork

    network = _titled_as(model, undirected.moralized(dag, MoralNetwork, weight=None))
    flat = flat_model(model)
    network.factors_from(partial(_clique_factors, flat), at_once=not kept(flat, conversions.surely_fits_cliques))
    return network


def _clique_factors(flat: FlatModel, families: list[tuple[Hashable, ...]]) -> list[Any]:
    cliques = maximal_cliques(undirected.linking([family[-1] for family in families], families))
    return to_pgmpy(conversions.on_cliques(flat, cliques), "markov").factors


def _dag_in(model: Any) -> Any:
    """It must not be changed or kept."""
    require_directed((graph := look_at(model).graph).is_directed())
    return graph


def _links_of(model: Any) -> nx.Graph:
    model = any_dag_of(model)
    return _without_arrows(graph if (graph := look_at(model).graph).is_directed() else view_of(model).graph)


def _without_arrows(graph: nx.Graph) -> nx.Graph:
    return undirected.moralized(graph, undirected.MoralGraph) if graph.is_directed() else graph


def _links_for_later(model: Any) -> Callable[[], nx.Graph]:
    """What gives the links as they are now, whatever is edited meanwhile."""
    if isinstance(model, Model):
        flat = as_written(model)
        return lambda: _without_arrows(flat_view(flat).graph)
    links = links_of(model)
    return lambda: _without_arrows(links.graph())


def _cheap_order(model: Any, links: nx.Graph, last: Hashable = None) -> list[Hashable]:
    return undirected.elimination_order(links, as_given(model).variables if has_tables(model) else None, last)


def triangulate(graph: Any, order: Any = None) -> undirected.ChordalGraph:
    """A chordal networkx graph, made by eliminating the nodes in `order` or in a cheap one. A DAG is moralised first.

    It also has `fill_in`, `cliques`, `junction_tree`, `order`, and `treewidth`, which bounds that of the graph.

    >>> import bishop8 as b8
    >>> chordal = b8.triangulate(b8.book.figure_8_36(), order=["C", "D", "A", "B"])
    >>> chordal.fill_in, chordal.treewidth
    ([('A', 'B')], 2)
    """
    if order is None and has_tables(graph):
        return triangulation.as_it_runs(_links_for_later(graph), as_given(graph), documentation_in(graph))
    links = _links_of(graph)
    elimination = _cheap_order(graph, links) if order is None else undirected.checked_order(links, order)
    return triangulation.triangulated(links, elimination, documentation_in(graph))


def treewidth(graph: Any) -> int:
    """One less than the largest clique of the best triangulation (8.4.6). A DAG is moralised first.

    The search is exact, and so exponential at worst; past its limit it raises `TooLargeError`, as on a 12 by 12 grid.

    >>> import networkx as nx
    >>> treewidth(nx.path_graph(9)), treewidth(nx.cycle_graph(9)), treewidth(nx.grid_2d_graph(4, 4))
    (1, 2, 4)
    """
    return least_width(_links_of(graph))


def _derived_network(
    flat: FlatModel, conversion: Callable[..., FlatModel], *arguments: Any, kind: Any = "bayesian"
) -> nx.DiGraph:
    return to_pgmpy(derived(lambda each: conversion(each, *arguments), flat), kind)


def ancestral_graph(model: Any, nodes: Any) -> nx.DiGraph:
    """Some nodes with all their ancestors. The other factors of (8.5) sum to one, so a network gives its marginal.

    Sets are d-separated just when they are separated in the moral graph of their ancestral graph.

    >>> import bishop8 as b8
    >>> b8.formula(ancestral_graph(b8.book.figure_8_2(), "x5"))
    'p(x1) p(x3) p(x5|x1,x3)'
    """
    dag = _dag_in(model)
    if not (chosen := nodes_in(dag, nodes)):
        raise ModelError("An ancestral graph needs at least one node.")
    names = list(filter(directed.ancestry(dag, chosen).__contains__, dag))
    if not has_tables(model):
        return _titled_as(model, directed.part_on(dag, names))
    flat = as_given(model)
    return _derived_network(flat, conversions.on_ancestral_set, flat.variables.positions(names))


def to_factor_graph(model: Any) -> FactorGraph | nx.Graph:
    """A model as a `FactorGraph`; a bare graph as a bipartite one, with a factor for each family or maximal clique.

    >>> import networkx as nx
    >>> [str(node) for node in to_factor_graph(nx.DiGraph([("a", "b")]))]
    ['a', 'b', 'p(a)', 'p(b|a)']
    """
    if is_model(model) and (flat := as_given(model)).variables:
        return own_model(flat)
    return _titled_as(model, bipartite.factor_graph_of(look_at(model).graph))


def to_undirected(model: Any) -> nx.Graph:
    """The undirected graph that links the variables of each factor. A model's factors are kept as they are.

    >>> import bishop8 as b8
    >>> sorted(to_undirected(b8.book.figure_8_51()).edges)
    [('x1', 'x2'), ('x2', 'x3'), ('x2', 'x4')]
    """
    return to_pgmpy(model, "markov") if has_tables(model) else _titled_as(model, _links_of(model))


def _with_numbers(model: Any) -> FlatModel | None:
    """The model, if it has real variables."""
    return as_given(model) if is_model(model) and not has_tables(model) else None


def _exported(flat: FlatModel) -> Any:
    """pgmpy's kind of network, unless there are vectors or states beside the numbers, which it cannot hold."""
    is_held = not flat.variables and not any(node.is_vector for node in flat.reals.nodes.values())
    return as_pgmpy(flat) if is_held else own_model(flat)


def to_directed(model: Any, root: Hashable = None, order: Any = None) -> nx.DiGraph | GaussianNetwork:
    """A DAG for the same distribution. A tree is directed away from `root` (exercise 8.18); loops gain fill-in.

    `order` lists all the nodes, parents first. For a `Gaussian`, the result is a pgmpy linear-Gaussian network
    that regresses each variable on those before it.

    >>> import bishop8 as b8
    >>> sorted(to_directed(b8.book.figure_8_51(), root="x3").edges)
    [('x2', 'x1'), ('x2', 'x4'), ('x3', 'x2')]
    """
    if root is not None and (order is not None or isinstance(model, Gaussian)):
        raise ModelError("Give an order, whose first node is the root, in place of root=.")
    if isinstance(model, Gaussian):
        return to_pgmpy(model.as_network(order))
    if root is None and order is None and look_at(model).graph.is_directed():
        if numbers := _with_numbers(model):
            return _exported(numbers)
        return to_pgmpy(model, "bayesian") if has_tables(model) else view_of(model).graph
    links = _links_of(model)
    if order is None:
        elimination = _cheap_order(model, links, None if root is None else node_in(links, root))
    else:
        elimination = undirected.checked_order(links, order)[::-1]
    if has_tables(model):
        require_inputs(flat := flat_model(model))
        return _derived_network(flat, conversions.as_conditionals, elimination)
    if numbers := _with_numbers(model):
        network = redirected(require_gaussian(numbers).reals, elimination).flat()
        return as_pgmpy(network.documented(numbers.variables.documentation.among(network.names)))
    return _titled_as(model, directed.oriented(triangulation.triangulated(links, elimination), elimination))


def reverse_arc(model: Any, parent: Hashable, child: Hashable) -> nx.DiGraph | GaussianNetwork:
    """Turn one arrow round by Bayes' theorem (8.48). Each end gains the other's parents.

    >>> import bishop8 as b8
    >>> sorted(reverse_arc(b8.book.fuel_gauge(), "F", "G").edges)
    [('B', 'F'), ('B', 'G'), ('G', 'F')]
    """
    directed.check_reversible(dag := _dag_in(model), parent, child)
    if numbers := _with_numbers(model):
        nodes = require_gaussian(numbers).reals.nodes
        nodes = nodes | with_arc_reversed(nodes, parent, child)
        order = topological_order(directed.with_arc_reversed(dag, parent, child).adj)
        reals = Reals({name: nodes[name] for name in order})
        return _exported(numbers.having(reals=reals, posterior=None))
    if not has_tables(model):
        return _titled_as(model, directed.with_arc_reversed(dag, parent, child))
    flat = as_given(model)
    return _derived_network(flat, conversions.with_arc_reversed, *flat.variables.positions([parent, child]), kind=None)
