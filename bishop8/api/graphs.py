"""Questions about a graph's structure. A `graph` is any model, or a networkx graph."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal

from ..errors import ModelError
from ..graphs import bipartite, blankets, cliques, directed, parameters, undirected
from ..graphs.links import Links, links_of
from ..graphs.names import Statement, Verdict, node_in, nodes_in
from ..graphs.paths import Separation, separations
from ..graphs.views import Factors, any_dag_of, has_tables, is_model, kept_view, look_at, require_directed
from ..model.base import Model, as_written
from ..model.flat.keeping import kept
from ..model.flat.model import FlatModel


def _scopes(factors: Factors | None) -> list[tuple[Hashable, ...]] | None:
    return None if factors is None else [scope for _, scope in factors]


def formula(graph: Any, latex: bool = False) -> str:
    r"""The product that a graph stands for: conditionals (8.5), clique potentials (8.39) or factors (8.59).

    With `latex` it is written for math mode, and a notebook typesets it.

    >>> import bishop8 as b8
    >>> formula(b8.book.fuel_gauge()), formula(b8.book.figure_8_29())
    ('p(B) p(F) p(G|B,F)', '(1/Z) f(x1,x2,x3) f(x2,x3,x4)')
    >>> formula(b8.book.figure_8_40())
    '(1/Z) fa(x1,x2) fb(x1,x2) fc(x2,x3) fd(x3)'
    >>> print(formula(b8.book.fuel_gauge(), latex=True))
    p(B) \, p(F) \, p(G \mid B,F)
    """
    found, factors = look_at(graph)
    names = as_written(graph).factor_names if factors and has_tables(graph) else {}
    return bipartite.formula(found, _scopes(factors), names, latex)


def d_separation(graph: Any, a: Any, b: Any, given: Any = (), parameters: Any = ()) -> Separation:
    """Whether `given` blocks every path between `a` and `b`, in linear time (8.2.2).

    The verdict works in an `if`. It has a shortest active `path`, and `explain()` gives its reasons.

    Parameters
    ----------
    graph
        A directed model, or a networkx graph.
    a, b
        Each a node, or a set of nodes.
    given
        The observed nodes.
    parameters
        Deterministic nodes, which count as observed. So do nodes with a true `parameter` attribute.

    Examples
    --------
    >>> import bishop8 as b8
    >>> print(b8.d_separation(b8.book.figure_8_54(), "a", "b", given="d").explain())
    a and b are not d-separated given d.
    Active: a -> c <- b
        c is head-to-head and its descendant d is observed, so it opens the path
    """
    links = links_of(graph)
    require_directed(links.is_directed, " Use separation.")
    fixed = nodes_in(links.index, parameters)
    return Separation(links, Statement.about(links.index, a, b, given), fixed)


def separation(graph: Any, a: Any, b: Any, given: Any = ()) -> Separation:
    """Whether every path between `a` and `b` passes through `given`, in an undirected or factor graph (8.37).

    >>> import bishop8 as b8
    >>> b8.separation(b8.book.four_cycle(), "x1", "x3", given="x2").path
    ['x1', 'x4', 'x3']
    """
    if (links := links_of(graph)).is_directed:
        raise ModelError("This graph is directed. Use d_separation, or moralize it first.")
    return Separation(links, Statement.about(links.index, a, b, given))


def independences(graph: Any) -> list[Statement]:
    """Every independence (8.22) between two nodes that a graph of up to 12 shows: the filter of figure 8.25.

    Each has `a`, `b` and `given`, smallest `given` first. Two sets are separated just when all their pairs are.

    >>> import bishop8 as b8
    >>> print(*independences(b8.book.figure_8_36()), sep="\\n")
    A is independent of B given {C, D}
    C is independent of D given {A, B}
    """
    return separations(links_of(any_dag_of(graph)))


def markov_blanket(graph: Any, node: Hashable) -> blankets.Blanket:
    """The set of nodes that shields `node` from all others, with each member's role in `roles`.

    >>> import bishop8 as b8
    >>> b8.markov_blanket(b8.example("asia"), "lung")
    The Markov blanket of lung: smoke (parent), either (child), tub (co-parent)
    """
    links = links_of(graph)
    return blankets.blanket(links, node_in(links.index, node))


def maximal_cliques(graph: Any) -> list[tuple[Hashable, ...]]:
    """The maximal cliques of an undirected graph (figure 8.29), or of a DAG's moral graph.

    >>> import bishop8 as b8
    >>> b8.maximal_cliques(b8.book.figure_8_29())
    [('x1', 'x2', 'x3'), ('x2', 'x3', 'x4')]
    """
    found = look_at(any_dag_of(graph)).graph
    return cliques.maximal_cliques(undirected.moral_graph(found) if found.is_directed() else found)


def has_running_intersection(tree: Any) -> Verdict:
    """Whether a tree whose nodes are tuples of variables is a junction tree (8.4.6).

    >>> import networkx as nx
    >>> has_running_intersection(nx.path_graph([("a", "b"), ("b", "c"), ("a", "c")])).witness
    'a'
    """
    return undirected.running_intersection(tree)


def graph_kind(graph: Any) -> Literal["tree", "polytree", "loopy"]:
    """Which of the kinds of figure 8.39 a graph is. It need not be connected; a factor graph counts its factors.

    >>> import bishop8 as b8
    >>> graph_kind(b8.book.fuel_gauge()), graph_kind(b8.example("asia"))
    ('polytree', 'loopy')
    """
    found, factors = look_at(graph)
    return undirected.kind_of(found, _scopes(factors))


def markov_equivalent(first: Any, second: Any) -> Verdict:
    """Whether two DAGs state the same independences, so that no data could tell them apart.

    >>> import bishop8 as b8
    >>> markov_equivalent(b8.book.head_to_tail(), b8.book.head_to_head())
    No: only the second graph has the head-to-head meeting a -> c <- b.
    """
    return directed.markov_equivalent(_families(first), _families(second))


def _families(dag: Any) -> directed.Families:
    require_directed((links := links_of(any_dag_of(dag))).is_directed)
    return links.families()


def _declared(model: Any) -> parameters.Declared:
    if cpds := getattr(model, "cpds", None):
        return parameters.declared_by_cpds(cpds)
    return parameters.declared_by_factors(as_written(model)) if is_model(model) else {}


def count_parameters(
    model: Any,
    states: int | Mapping[Any, int] | None = None,
    family: str | Mapping[Any, str] | None = None,
    tied: Iterable[Any] = (),
) -> int:
    """The number of free parameters (8.1.3, 8.1.4).

    A model says how many `states` each node has and which `family` it is from: "table", "logistic", "noisy-or",
    "noisy-max" or "gaussian". For a bare graph, or to ask what if, give one value or {node: value}; a Gaussian's
    `states` is its dimension. Each group of nodes in `tied` shares one conditional.

    >>> import networkx as nx
    >>> chain = nx.path_graph(10, nx.DiGraph)
    >>> count_parameters(chain, states=3), count_parameters(chain, states=3, tied=[range(1, 10)])
    (56, 8)
    """
    if isinstance(model, Model) and states is None and family is None and isinstance(tied, tuple) and not tied:
        return kept(as_written(model), _own_count)
    return parameters.count(links_of(model), _declared(model), states, family, tied)


def _own_count(model: FlatModel) -> int:
    return parameters.count(Links(*kept_view(model)), parameters.declared_by_factors(model), None, None, ())
