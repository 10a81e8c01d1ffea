"""From pgmpy's models to ours. A one-shot query pays for this, so the usual case stays in tight loops."""

from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from pgmpy import models
from pgmpy.factors.discrete import DiscreteFactor, TabularCPD

from ..errors import ModelError
from ..model.acyclic import topological_order
from ..model.checks import PGMPY_ROUNDING, SINGLE_PRECISION
from ..model.documentation import UNDOCUMENTED, Documentation, documentation_of
from ..model.families.base import Encoded, Family
from ..model.families.forms import TABLE
from ..model.families.noisy_max import NoisyMax
from ..model.flat.arrays import NO_CHILD
from ..model.flat.building import Factors, build
from ..model.flat.dynamic import DynamicNetwork
from ..model.flat.model import FlatModel
from ..model.variables import Variables, first_repeated
from ..runtime.arrays import Floats
from ..runtime.wording import listing
from .dynamic import import_dynamic
from .gaussians import import_gaussian
from .rereading import reread
from .structured_cpd import StructuredCPD
from .unfilled_cpd import UnfilledCPD

# The attribute of a junction tree that has its variables' attributes.
VARIABLES = "variables"
# The attribute of a graph that has the names of its factors, in order, by the set of their variables.
FACTOR_NAMES = "factor_names"


def imported(model: Any) -> FlatModel | DynamicNetwork:
    """A checked snapshot of a pgmpy model, or of a single DiscreteFactor."""
    if isinstance(model, models.DiscreteBayesianNetwork):
        flat = reread(model, _flatten_network)
    elif isinstance(model, models.LinearGaussianBayesianNetwork):
        flat = import_gaussian(model)
    elif isinstance(model, models.DynamicBayesianNetwork):
        return import_dynamic(model)
    else:
        flat = _flatten_undirected(model)
    if isinstance(names := getattr(model, "graph", {}).get(FACTOR_NAMES), dict):
        named = {
            at: name for scope, factors in by_scope(flat).items() if len(names.get(scope, ())) == len(factors)
            for at, name in zip(factors, names[scope], strict=True) if name is not None
        }  # fmt: skip
        flat = flat.having(factor_names=named)
    if (posterior := getattr(model, "posterior", None)) is not None and hasattr(posterior, "returning"):
        flat = flat.having(posterior=posterior.returning(), summary=getattr(model, "summary", None))
    return flat


def by_scope(model: FlatModel) -> dict[frozenset[Hashable], list[int]]:
    """The factors on each set of variables."""
    found: dict[frozenset[Hashable], list[int]] = {}
    for factor in range(model.factor_count):
        found.setdefault(frozenset(model.variables.named(model.scope_of(factor))), []).append(factor)
    return found


def _flatten_undirected(model: Any) -> FlatModel:
    if isinstance(model, DiscreteFactor):
        return _flatten_factors(model.variables, [model])
    if isinstance(model, models.DiscreteMarkovNetwork):
        return _flatten_factors(list(model), model.factors, None, documentation(model))
    if isinstance(model, models.ClusterGraph):
        names = list(dict.fromkeys(name for clique in model for name in clique))
        return _flatten_factors(names, model.factors, None, documentation(model))
    if isinstance(model, models.FactorGraph):
        added = set(model.factors)
        for node in model:
            if isinstance(node, DiscreteFactor) and node not in added:
                raise ModelError(
                    f"The factor on ({listing(node.variables)}) is a node, but was not given to add_factors."
                )
        names = [node for node in model if not isinstance(node, DiscreteFactor)]
        return _flatten_factors(names, model.factors, None, documentation(model))
    hint = " Load a file with read(path), or an example with example(name)." if isinstance(model, str) else ""
    if type(model).__name__ == "Gaussian":
        hint = " For a joint Gaussian use its own methods, such as condition, or make a network with to_directed."
    raise ModelError(
        "Expected a FactorGraph or another of bishop8's models, or one of pgmpy's networks, factor graphs and junction "
        f"trees, but got a {type(model).__name__}.{hint}"
    )


def documentation(model: Any) -> Documentation:
    """A junction tree's nodes are cliques, so its variables have their attributes in those of the graph."""
    return documentation_of(
        model.graph, model.graph[VARIABLES].items() if VARIABLES in model.graph else model.nodes.data()
    )


def _flatten_network(model: Any) -> FlatModel:
    children = dict(model.adjacency())
    own_states: dict[Hashable, Any] = {}
    links, empty_rows = 0, {}
    for cpd in model.cpds:
        if not isinstance(cpd, TabularCPD):
            raise ModelError(
                f"The CPD of {cpd.variable!r} is a {type(cpd).__name__}; only discrete CPDs are supported."
            )
        child = cpd.variable
        own_states[child] = cpd.state_names.get(child)
        if type(cpd) is UnfilledCPD:
            empty_rows[child] = cpd.empty_rows
        for parent in cpd.variables[1:]:
            links += 1
            if child not in children.get(parent, ()):
                raise _parents_differ(model, cpd)
    if len(own_states) < len(model.cpds):
        raise ModelError(f"The variable {first_repeated(cpd.variable for cpd in model.cpds)!r} has two CPDs.")
    if own_states.keys() != children.keys():
        if lacking := [name for name in children if name not in own_states]:
            raise ModelError(f"There is no CPD for {listing(lacking)}.")
        raise ModelError(
            f"There is a CPD for {listing(own_states.keys() - children.keys())}, which is not in the graph."
        )
    if links != sum(map(len, children.values())):
        topological_order(children)  # a cycle is the likelier cause
        raise _parents_differ(
            model, next(cpd for cpd in model.cpds if len(cpd.variables) <= model.in_degree(cpd.variable))
        )

    notes = documentation(model)._replace(empty_rows=empty_rows) if empty_rows else documentation(model)
    flat = _flatten_factors(list(children), model.cpds, own_states, notes)
    return _normalised(flat) if np.count_nonzero(flat.potentials.row_error > SINGLE_PRECISION) else flat


def _normalised(flat: FlatModel) -> FlatModel:
    """A CPD has its child on the first axis."""
    errors, values = flat.potentials.row_error, flat.values.copy()
    if errors.max() > PGMPY_ROUNDING:
        raise ModelError(f"A row of {flat.describe(int(errors.argmax()))} misses a sum of 1 by {errors.max():.3g}.")
    for factor in np.flatnonzero(errors > SINGLE_PRECISION).tolist():
        table = values[flat.table_start[factor] :][: len(flat.parameters(factor))].reshape(flat.shape_of(factor))
        table /= table.sum(axis=0)
    return build(flat.variables, Factors.of(flat)._replace(values=values), structures=flat.structures)


def _parents_differ(model: Any, cpd: Any) -> ModelError:
    parents = model.predecessors(cpd.variable) if cpd.variable in model else ()
    return ModelError(
        f"The CPD of {cpd.variable!r} is conditioned on ({listing(cpd.variables[1:])}), "
        f"but its parents in the graph are ({listing(parents)})."
    )


def _flatten_factors(
    names: Sequence[Hashable], factors: Sequence[Any], own_states: dict[Hashable, Any] | None = None,
    notes: Documentation = UNDOCUMENTED,
) -> FlatModel:  # fmt: skip
    """With `own_states`, the factors are CPDs. Otherwise the first factor to name a variable's states decides."""
    states = {} if own_states is None else own_states
    shapes: list[int] = []
    scopes: list[Sequence[Hashable]] = []
    tables: list[Floats] = []
    structures: dict[int, Family] = {}
    forms, known = [TABLE] * len(factors), states.items()
    for factor in factors:
        if isinstance(factor, StructuredCPD) and own_states is not None and (structure := factor.structure):
            scope = [*factor.variables[1:], factor.variable]
            encoded = _encoded(factor, structure, scope, states)
            structures[len(tables)], forms[len(tables)] = structure, encoded.form
            table, shape = encoded.parameters, encoded.shape
        else:
            scope, table = factor.variables, factor.values
            if not factor.state_names.items() <= known or type(table) is not np.ndarray:
                table = _in_order(factor, states, may_rename=own_states is None)
            if len(shape := table.shape) != len(scope):
                raise ModelError(f"The factor on ({listing(scope)}) has values of shape {shape}.")
        shapes += shape
        scopes.append(scope)
        tables.append(table)

    variables = _variables(list(names), states, scopes, shapes)
    variables.documentation = notes
    try:
        child = NO_CHILD if own_states is None else list(map(variables.index.__getitem__, own_states))
        listed = Factors.listed(scopes, tables, forms if structures else TABLE, child, variables.index)
    except KeyError as error:
        raise ModelError(f"A factor is over {error.args[0]!r}, which is not in the graph.") from None
    if (declared := variables.cardinalities[listed.scope].tolist()) != shapes:
        found = zip(chain.from_iterable(scopes), declared, shapes, strict=True)
        name, count, length = next(each for each in found if each[1] != each[2])
        raise ModelError(f"The variable {name!r} has {count} states, but one of its tables gives it {length}.")
    return build(variables, listed, structures=structures)


def _encoded(cpd: Any, structure: Family, scope: list[Hashable], states: dict[Hashable, Any]) -> Encoded:
    """A structured CPD on the model's states. The weights of a NoisyMax go by position, so cannot be reordered."""
    for name in scope:
        listed, known = cpd.state_names[name], states[name]
        if known and list(known) != listed and (set(known) != set(listed) or isinstance(structure, NoisyMax)):
            raise ModelError(
                f"The states of {name!r} are {listing(known)}, but the CPD of {cpd.variable!r} has {listing(listed)}. "
                "Pass state_names to to_cpd."
            )
    return structure.encode(scope, [tuple(states[name] or cpd.state_names[name]) for name in scope])


def _variables(
    names: list[Hashable], states: dict[Hashable, Any], scopes: list[Sequence[Hashable]], shapes: list[int]
) -> Variables:
    if not all(map(states.get, names)):
        unnamed = [name for name in names if not states.get(name)]
        lengths = dict(zip(chain.from_iterable(scopes), shapes, strict=True))
        if unknown := [name for name in unnamed if not lengths.get(name)]:
            raise ModelError(f"No factor gives the states of {listing(unknown)}. Add a factor of ones for each.")
        states.update({name: range(lengths[name]) for name in unnamed})
    return Variables(names, list(map(tuple, map(states.__getitem__, names))))


def _in_order(factor: Any, states: dict[Hashable, Any], may_rename: bool) -> Floats:
    """A factor's table as an array, with every variable's states in the model's order."""
    table = factor.values
    for name in factor.variables:
        if factor.state_names.get(name) != states.get(name):
            table = _aligned(factor, table, name, states, may_rename)
    return np.asarray(table)


def _aligned(factor: Any, table: Floats, name: Hashable, states: dict[Hashable, Any], may_rename: bool) -> Floats:
    """A factor's table with one variable's states in the model's order. pgmpy would match them by position."""
    listed, known = factor.state_names.get(name), states.get(name)
    if known is None:
        states[name] = listed
    if listed is None or known is None:
        return table
    axis, unnamed = factor.variables.index(name), list(range(len(known)))
    if set(listed) != set(known) and len(listed) == len(known):
        # 0, 1, ... are pgmpy's stand-ins for names that were never given, and can only go by position.
        if list(known) == unnamed and may_rename:
            states[name] = listed
            return table
        if list(listed) == unnamed:
            return table
    if set(listed) != set(known) or np.shape(table)[axis : axis + 1] != (len(known),):
        raise ModelError(
            f"The states of {name!r} are {listing(known)}, but the factor on ({listing(factor.variables)}) "
            f"has {listing(listed)}."
        )
    position = {state: at for at, state in enumerate(listed)}
    return np.take(np.asarray(table), [position[state] for state in known], axis)
