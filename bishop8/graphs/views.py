"""Any model or graph as a plain networkx graph, and whether it has numbers."""

from collections.abc import Hashable
from functools import lru_cache
from operator import contains
from typing import Any, NamedTuple

import networkx as nx

from ..errors import ModelError
from ..model.acyclic import topological_order
from ..model.base import Model, as_written
from ..model.documentation import UNDOCUMENTED, Documentation, attach, documentation_of
from ..model.flat.decisions import FlatDecisions
from ..model.flat.keeping import kept
from ..model.flat.model import FlatModel
from .bipartite import FactorNode, factor_nodes
from .directed import of_conditionals, with_families
from .given import plain_dag
from .undirected import linking

Factors = list[tuple[Hashable, tuple[Hashable, ...]]]


class View(NamedTuple):
    """A DAG or an undirected graph over the variables. If it stands for a factor graph, that has `factors`."""

    graph: Any
    factors: Factors | None = None


def _is_lone_factor(model: Any) -> bool:
    """Whether this is a pgmpy DiscreteFactor, which stands for a factor graph with one factor."""
    return hasattr(model, "cardinality") and hasattr(model, "scope")


def is_model(subject: Any) -> bool:
    """Whether this has a distribution, and is not just a graph."""
    if isinstance(subject, Model) or _is_lone_factor(subject):
        return True
    return bool(getattr(subject, "cpds", None) or getattr(subject, "factors", None))


def has_tables(model: Any) -> bool:
    """Whether this is a model whose variables all have states."""
    if isinstance(model, Model):
        return not model.snapshot().reals
    return hasattr(cpds[0], "cardinality") if (cpds := getattr(model, "cpds", None)) else is_model(model)


def is_pdag(model: Any) -> bool:
    """Whether this is a pgmpy PDAG with a link that has no direction, which it holds as an edge each way."""
    # Its `undirected_edges` goes stale when edges are added or removed.
    return hasattr(model, "undirected_edges") and any(model.has_edge(b, a) for a, b in model.edges() if a != b)


def any_dag_of(model: Any) -> Any:
    """For a PDAG, one of its DAGs, which all have the same moral graph and independences. Any other model as it is."""
    return plain_dag(model) if is_pdag(model) else model


def is_of_class(subject: Any, *names: str) -> bool:
    """Whether it is of one of pgmpy's classes, found without importing pgmpy."""
    kind: Any = type(subject)
    return not _class_names(kind).isdisjoint(names)


@lru_cache(256)
def _class_names(kind: Any) -> frozenset[str]:
    return frozenset(each.__name__ for each in kind.__mro__)


def documentation_in(subject: Any) -> Documentation:
    """That of any model or graph. Anything else has none."""
    if isinstance(subject, Model):
        return subject.snapshot().variables.documentation
    return documentation_of(subject.graph, subject.nodes.data()) if isinstance(subject, nx.Graph) else UNDOCUMENTED


def labelled_scopes(flat: FlatModel) -> Factors:
    scopes = (tuple(flat.variables.named(flat.scope_of(factor))) for factor in range(flat.factor_count))
    numbers = [(f"p({name})", (*node.parents, name)) for name, node in flat.reals.nodes.items()]
    gates = [(f"p({name})", (*x.parents, name)) for name, x in flat.open_formulas.items() if name in flat.variables]
    return [*zip(flat.factor_labels, scopes, strict=True), *numbers, *gates]


def flat_view(flat: FlatModel) -> View:
    is_network = flat.is_directed or ((flat.reals or flat.formulas) and flat.conditional_count == flat.factor_count)
    if is_network or isinstance(flat, FlatDecisions):  # a decision is set, so it has no parents
        view = View(of_conditionals(flat))
    else:
        labelled = labelled_scopes(flat)
        view = View(linking(flat.names, [scope for _, scope in labelled]), labelled)
    attach(flat.variables.documentation, view.graph.graph, view.graph.nodes)
    return view


def kept_view(flat: FlatModel) -> View:
    """The same, made once for each snapshot. It must not be changed."""
    return kept(flat, flat_view)


def view_of(model: Any) -> View:
    """With a new graph, which the caller may keep or change."""
    if isinstance(model, Model):
        return flat_view(as_written(model))
    view = look_at(model)
    return View(_copied(model)) if view.graph is model else view


def look_at(model: Any) -> View:
    """With no needless copy, so the graph may be the user's own. It must not be changed or kept."""
    if isinstance(model, Model):
        return kept_view(as_written(model))
    # The nodes of pgmpy's factor graphs and junction trees are other things than their variables.
    if _is_lone_factor(model) or is_of_class(model, "FactorGraph", "ClusterGraph"):
        return flat_view(as_written(model))
    if not isinstance(model, nx.Graph):
        raise ModelError(f"Expected a model or a networkx graph, but got a {type(model).__name__}.")
    if is_pdag(model):
        plain_dag(model)  # one that stands for no DAG has another cause
        raise ModelError("This PDAG has links with no direction, and the answer needs their arrows. Use its to_dag().")
    if factors := factor_nodes(model):
        variables = [node for node in model if not isinstance(node, FactorNode)]
        if all(factor.is_conditional for factor in factors):
            families = {factor.scope[-1]: factor.scope[:-1] for factor in factors}
            return View(with_families(dict.fromkeys(variables, ()) | families))
        return View(
            linking(variables, (factor.scope for factor in factors)),
            [(str(factor), factor.scope) for factor in factors],
        )
    graph: Any = model
    if graph.is_multigraph() or type(graph._adj) is not dict or is_of_class(graph, "DynamicBayesianNetwork"):
        graph = _copied(model)
    if graph.is_directed():
        topological_order(graph._adj)
    elif any(map(contains, graph._adj.values(), graph._adj)):
        raise ModelError(f"The node {next(nx.nodes_with_selfloops(graph))!r} is linked to itself.")
    return View(graph)


def _copied(model: Any) -> Any:
    """Free of pgmpy's overrides. Arrows go in by child, so that parents keep their order."""
    graph = nx.DiGraph() if model.is_directed() else nx.Graph()
    graph.add_nodes_from(model.nodes(data=True))
    attach(documentation_of(model.graph, ()), graph.graph, {})
    graph.add_edges_from(model.in_edges(data=True) if model.is_directed() else model.edges(data=True))
    return graph


def dag_of(model: Any, otherwise: str = "") -> Any:
    graph = view_of(model).graph
    require_directed(graph.is_directed(), otherwise)
    return graph


def require_directed(is_directed: bool, otherwise: str = "") -> None:
    if not is_directed:
        raise ModelError(f"This needs a directed graph, but the one given is undirected.{otherwise}")
