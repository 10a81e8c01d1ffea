"""From our model to pgmpy's."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import partial
from itertools import count, pairwise
from typing import Any

import networkx as nx
import numpy as np
from pgmpy import config, models
from pgmpy.factors.discrete import DiscreteFactor, TabularCPD

from ..errors import ModelError, TooLargeError
from ..graphs.directed import with_families
from ..graphs.undirected import linking
from ..model.documentation import attach
from ..model.evidence import require_inputs
from ..model.flat.empty_rows import unfilled
from ..model.flat.model import FlatModel
from ..model.table_algebra import aligned
from ..model.variables import Variables
from ..runtime import memory
from ..runtime.arrays import Floats
from ..runtime.wording import byte_size, listing
from .gaussians import fill_gaussian
from .importing import FACTOR_NAMES, VARIABLES, by_scope, documentation
from .networks import DiscreteNetwork, LinearGaussianNetwork
from .structured_cpd import StructuredCPD
from .unfilled_cpd import UnfilledCPD

Potential = tuple[list[int], Floats]


def export(model: FlatModel, kind: str | None = None) -> Any:
    builders = {
        "bayesian": _network,
        "markov": _markov_network,
        "factor_graph": _factor_graph,
        "junction_tree": _junction_tree,
    }
    if kind != "bayesian":
        require_inputs(model)  # an undirected model would give such a variable a distribution
    if kind is None:
        kind = "bayesian" if model.is_directed else "markov"
    if not isinstance(kind, str) or kind not in builders:
        raise ModelError(f"kind is one of {listing(builders)}, not {kind!r}.")
    if None in model.variables:
        raise ModelError("pgmpy cannot hold a variable named None.")
    if model.reals and (model.variables or kind != "bayesian"):
        raise ModelError(
            f"pgmpy holds numbers, such as {next(iter(model.reals.nodes))!r}, only in a Bayesian network with no "
            "discrete variable."
        )
    return annotated(builders[kind](model), model, kind)


def annotated(network: Any, model: FlatModel, kind: str) -> Any:
    """A new pgmpy model of some `kind`, given the documentation of ours and what learning left."""
    nodes, notes = network.nodes, model.variables.documentation
    if kind == "junction_tree" and notes.nodes:
        nodes = network.graph[VARIABLES] = {name: {} for name in notes.nodes}
    attach(notes, network.graph, nodes)
    if (names := model.factor_names) and kind != "junction_tree":  # whose factors are products of ours
        network.graph[FACTOR_NAMES] = {
            scope: tuple(map(names.get, own))
            for scope, own in by_scope(model).items()
            if any(at in names for at in own)
        }
    if model.posterior is not None:
        network.posterior = model.posterior.returning(partial(export, kind=kind), partial(documentation, network))
        network.summary = model.summary
        nx.set_node_attributes(network, deepcopy(model.posterior.roles or {}), "roles")
    if model.summary is not None and kind == "bayesian":
        nx.set_edge_attributes(network, model.summary.edges)
    return network


def discrete_factor(
    variables: Variables, scope: Sequence[int], table: Floats, kind: type = DiscreteFactor,
    numbered: dict[int, Any] | None = None,
) -> Any:  # fmt: skip
    """Or a `TabularCPD` of the first variable. pgmpy's own checks, which ours have passed, outlast a small query.

    The factors of one model may share a dict as `numbered`, so that each variable's states are numbered only once.
    """
    factor: Any = object.__new__(kind)
    numbered, state_names, no_to_name, name_to_no = {} if numbered is None else numbered, {}, {}, {}
    for at in scope:
        if at in numbered:
            name, states, by_number, numbers = numbered[at]
            states, by_number, numbers = states.copy(), by_number.copy(), numbers.copy()
        else:
            name, states = variables.names[at], list(variables.states[at])
            by_number, numbers = dict(enumerate(states)), dict(zip(states, count()))
            numbered[at] = name, states, by_number, numbers
        state_names[name], no_to_name[name], name_to_no[name] = states, by_number, numbers
    names = list(state_names)
    if kind is TabularCPD:
        factor.variable, factor.variable_card = names[0], len(table)
    if config.BACKEND != "numpy":
        DiscreteFactor.__init__(factor, names, table.shape, np.ascontiguousarray(table), state_names)
        return factor
    factor.variables, factor.cardinality = names, np.array(table.shape, int)
    factor.values = np.array(table, config.get_dtype(), order="C")
    factor.state_names, factor.name_to_no, factor.no_to_name = state_names, name_to_no, no_to_name
    return factor


def _network(model: FlatModel) -> Any:
    variables = model.variables
    if not model.is_directed:
        raise ModelError(f"A Bayesian network has one conditional for each variable, but {model.why_not_directed()}.")
    notes = variables.documentation
    is_plain = not any((*notes.network, notes.nodes, notes.cases, notes.set_aside, model.posterior, model.factor_names))
    if model.reals:
        network = models.LinearGaussianBayesianNetwork() if is_plain else LinearGaussianNetwork()
        fill_gaussian(network, model.reals)
        return network
    cpds = list(_cpds(model))
    for table in unfilled(model):
        if table.factor is not None:
            cpds[table.factor] = UnfilledCPD.of(cpds[table.factor], table.mark(variables))
    # The graph and the list of CPDs are filled directly: pgmpy's methods take quadratic time.
    kind = models.DiscreteBayesianNetwork if is_plain else DiscreteNetwork
    network = with_families({cpd.variable: cpd.variables[1:] for cpd in cpds}, variables.names, kind, weight=None)
    network.cpds = cpds
    return network


def _cpds(model: FlatModel) -> Iterator[Any]:
    variables, links, starts = model.variables, model.scope.tolist(), model.scope_start.tolist()
    lengths, bounds = variables.cardinalities[model.scope].tolist(), model.table_start.tolist()
    is_plain, numbered = model.is_tabular and not model.has_logarithms, dict[int, Any]()
    for factor, child in enumerate(model.child.tolist()):
        scope, shape = links[starts[factor] : starts[factor + 1]], lengths[starts[factor] : starts[factor + 1]]
        if factor in model.structures:
            yield StructuredCPD(model.structures[factor], variables.named(scope), [variables.states[v] for v in scope])
            continue
        axes = list(range(len(scope)))
        axes.insert(0, axes.pop(place := scope.index(child)))
        scope.insert(0, scope.pop(place))
        table = model.values[bounds[factor] : bounds[factor] + math.prod(shape)] if is_plain else model.table(factor)
        yield discrete_factor(variables, scope, table.reshape(shape).transpose(axes), TabularCPD, numbered)


def _potentials(model: FlatModel) -> list[Potential]:
    """The factors as pgmpy needs them: every variable is in one, and none has an empty scope."""
    potentials = [model.family(factor) for factor in range(model.factor_count)]
    isolated = (np.bincount(model.scope, minlength=len(model.variables)) == 0).nonzero()[0].tolist()
    constants = [potential for potential in potentials if not potential[0]]
    potentials = [potential for potential in potentials if potential[0]]
    potentials += [([variable], np.ones(model.variables.cardinalities[variable])) for variable in isolated]
    if constants and not potentials:
        raise ModelError("pgmpy cannot hold a constant factor in a model without variables.")
    if constants:
        scope = potentials[0][0]
        potentials[0] = scope, _product(model.variables, scope, [potentials[0], *constants])
    return potentials


def _product(variables: Variables, scope: list[int], potentials: list[Potential]) -> Floats:
    table = np.ones(variables.cardinalities[scope])
    try:
        with np.errstate(over="raise", under="raise"):
            for own_scope, own_table in potentials:
                table *= aligned(own_table, own_scope, scope)
    except FloatingPointError:
        raise ModelError(
            f"The product of the factors on ({listing(variables.named(scope))}) is beyond the range of plain "
            "numbers, so this kind of pgmpy model cannot hold it."
        ) from None
    return table


def _markov_network(model: FlatModel) -> Any:
    numbered: dict[int, Any] = {}
    factors = [discrete_factor(model.variables, *each, DiscreteFactor, numbered) for each in _potentials(model)]
    scopes = [factor.variables for factor in factors]
    network = linking(model.variables.names, scopes, models.DiscreteMarkovNetwork, weight=None)
    network.factors = factors
    return network


def _factor_graph(model: FlatModel) -> Any:
    # pgmpy's factors are nodes that compare by value, so those on the same variables become one.
    groups: dict[frozenset[int], list[Potential]] = {}
    for potential in _potentials(model):
        groups.setdefault(frozenset(potential[0]), []).append(potential)
    graph = models.FactorGraph()
    nx.Graph.add_nodes_from(graph, ((name, {}) for name in model.variables.names))
    for potentials in groups.values():
        scope = potentials[0][0]
        factor = discrete_factor(model.variables, scope, _product(model.variables, scope, potentials))
        nx.Graph.add_edges_from(graph, ((name, factor) for name in factor.variables), weight=0)
        graph.factors.append(factor)
    return graph


def _junction_tree(model: FlatModel) -> Any:
    from ..inference.exact.plan.cliques import clique_tree, whole_tree  # the other kinds need no planner

    variables, tree = model.variables, clique_tree(whole_tree(model))
    if not tree.cliques:
        raise ModelError("A junction tree needs at least one variable.")
    cliques, edges = [list(clique) for clique in tree.cliques], list(tree.edges)
    for previous, root in pairwise(tree.roots):
        # pgmpy wants one tree with no empty separator, so each part borrows a variable from the one before.
        cliques[root].append(min(tree.cliques[previous], key=lambda variable: variables.cardinalities[variable]))
        edges.append((previous, root))
    sizes = [math.prod(variables.cardinalities[clique].tolist()) for clique in cliques]
    if (needed := 8.0 * (sum(sizes) + max(sizes))) > (limit := memory.allowance(None)):
        raise TooLargeError(
            f"The cliques' tables need {byte_size(needed)}, and the limit is {byte_size(limit)}. The largest is over "
            f"{listing(variables.named(cliques[sizes.index(max(sizes))]))}. infer never stores these tables."
        )
    assigned: list[list[Potential]] = [[] for _ in cliques]
    for factor in range(model.factor_count):
        assigned[tree.home.get(factor, 0)].append(model.family(factor))

    result = models.JunctionTree()
    nodes = [tuple(variables.named(clique)) for clique in cliques]
    nx.Graph.add_nodes_from(result, ((node, {}) for node in nodes))
    nx.Graph.add_edges_from(result, ((nodes[a], nodes[b]) for a, b in edges), weight=None)
    for members, potentials in zip(cliques, assigned, strict=True):
        result.factors.append(discrete_factor(variables, members, _product(variables, members, potentials)))
    return result
