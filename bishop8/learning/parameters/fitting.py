"""Fitting any model of a fixed size to a table: the arguments, then the template, the prior and the posterior."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from ...errors import EvidenceError, ModelError
from ...graphs.names import node_in
from ...model.documentation import documentation_of
from ...model.flat.arrays import NO_CHILD
from ...model.flat.model import FlatModel
from ...model.moments import Moments
from ...model.variables import States, Variables, as_names, checked_states
from ...runtime.wording import listing
from ..columns.data import Data
from . import templates
from .dirichlet import DirichletPosterior
from .em import EmOptions
from .numbers import Parameters, key_of
from .plain_tables import plain_values
from .priors import Prior


class Request(NamedTuple):
    """The arguments of `fit`, with the prior network as `expert`.

    A fit that `is_afresh` takes nothing from the model's free numbers, not even a start.
    """

    sample_size: float = 1
    pseudo_count: float | None = None
    method: str = "mean"
    tied: Iterable[Any] = ()
    fixed: Any = ()
    states: Mapping[Any, Any] | None = None
    options: EmOptions = EmOptions()
    weights: Any = None
    expert: FlatModel | None = None
    is_afresh: bool = False


def _given_states(graph: templates.Parents, names: list[Hashable], request: Request) -> dict[Hashable, States]:
    given = {node_in(graph, name): checked_states(name, own) for name, own in (request.states or {}).items()}
    if numbers := given.keys() - set(names):
        raise ModelError(f"states is for discrete variables, and {listing(numbers)} is a number.")
    if (expert := request.expert) is None:
        return given
    if given or request.method == "ml":
        raise ModelError("A prior network gives the states and the prior, so states= and method='ml' cannot apply.")
    if lacking := [name for name in names if expert.variables.matcher.find(name) is None]:
        raise ModelError(f"The prior network lacks {listing(lacking)}.")
    return {name: expert.variables.states[expert.variables.position(name)] for name in names}


def _fixed_names(source: FlatModel | None, fixed: Any) -> list[Hashable]:
    """Variables, the ties of a chain, or the names of factors."""
    if source is None:
        if as_names(() if fixed is None else fixed, ()):
            raise ModelError("fixed= keeps a model's own conditionals, and a bare graph has none. Pass a model.")
        return []
    if not source.formulas and type(fixed) is tuple and not fixed:
        return []
    ties = dict.fromkeys(node.tie for node in source.reals.nodes.values() if node.tie is not None)
    factors = source.factor_labels if NO_CHILD in source.child else source.factor_names.values()
    known = Variables(names := list(dict.fromkeys([*source.names, *ties, *factors])), [()] * len(names))
    names = known.named(known.positions(() if fixed is None else fixed))
    names, children = list(dict.fromkeys([*names, *source.formulas])), templates.factors_by_name(source)
    if lacking := [name for name in names if name in source.variables and name not in children]:
        raise ModelError(f"{lacking[0]!r} has no conditional to keep. To keep a potential, give its name.")
    child_of = {source.factor_names[at]: child for child, at in children.items() if at in source.factor_names}
    return [child_of.get(name, name) for name in names]


def _unlike(source: FlatModel | None, expert: FlatModel | None) -> list[Hashable]:
    """The variables whose folds a prior network does not share. They are fitted as tables."""
    if source is None or expert is None:
        return []

    def looks(model: FlatModel) -> dict[Hashable, Any]:
        folds = {name: at for name, at in templates.factors_by_name(model).items() if model.kind(at).is_fold}
        return {name: (model.form[at], model.variables.named(model.scope_of(at))) for name, at in folds.items()}

    theirs = looks(expert)
    return [name for name, own in looks(source).items() if theirs.get(name) != own]


def _check_regressions(parameters: Parameters, data: Data, moments: Mapping[Hashable, Moments]) -> None:
    """Where numbers are fitted by least squares alone, that must have one answer."""
    nodes, is_collinear = parameters.model.reals.nodes, dict[Hashable, bool]()
    for stack in parameters.stacks(parameters.model.reals):
        flags = stack.node.is_collinear(stack.moments(moments)).reshape(len(stack.nodes), -1)
        is_collinear.update(zip(stack.nodes, map(any, flags.tolist()), strict=True))
    for key, name in parameters.keys.items():
        if (node := nodes[name]).switches:
            continue
        sharers = 1 if node.tie is None else sum(key_of(*each) == key for each in nodes.items())
        if max(moments[key].count[0], sharers * data.row_count) < (least := node.by_configuration[0].shape[-1] + 2):
            raise EvidenceError(
                f"Fitting {name!r} needs at least {least} complete rows, but there are {data.row_count}."
            )
        if is_collinear[key]:
            raise EvidenceError(
                f"The parents of {name!r} ({listing(node.weights)}) are constant or collinear: no weights fit best."
            )


def fit_model(
    graph: nx.DiGraph | None, source: FlatModel | None, table: Any, request: Request, missing: str = "em",
    is_strict: bool = True,
) -> FlatModel:  # fmt: skip
    """`source` is the model on that graph, if there is one. Without a `graph`, that of its conditionals is used.

    `missing` is "em", or for a Gaussian network "drop" or "refuse". Unless `is_strict`, collinear parents pass.
    """
    nodes = [] if graph is None else list(graph.nodes.data())
    if source is None:
        assert graph is not None
        parents, names, declared, notes = graph.pred, list(graph), {}, documentation_of(graph.graph, nodes)
    else:
        source.reals.refuse_scales("fit")
        parents, names = source.parents_by_name() if graph is None else graph.pred, list(source.variables.names)
        declared, notes = dict(zip(names, source.variables.states, strict=True)), source.variables.documentation
    fixed, given, expert = _fixed_names(source, request.fixed), _given_states(parents, names, request), request.expert
    roles = {name: set(own["roles"]) for name, own in nodes if "roles" in own}
    still_empty = {name: rows for name, rows in notes.empty_rows.items() if name in fixed or name not in names}
    still_empty |= {} if expert is None else expert.variables.documentation.empty_rows  # until a case reaches them
    data = Data(
        table, names, declared | given, missing == "drop", weights=request.weights,
        hidden=[*(request.states or ()), *(name for name, own in roles.items() if "latents" in own)],
        documentation=notes._replace(empty_rows=still_empty),
        reals=() if source is None else source.reals.labels(),
    )  # fmt: skip
    if missing != "em":
        data.require_whole_numbers()
    if source is not None and source.conditional_count < source.factor_count:
        if request.tied or request.states or expert or request.pseudo_count is not None:
            raise ModelError("tied, states, pseudo_count and prior are for Bayesian networks, and this has potentials.")
        template = templates.potentials_template(source, data.variables)
    else:
        tied = templates.checked_ties(parents, request.tied)
        if both := [name for group in tied for name in group if name in fixed]:
            raise ModelError(f"{both[0]!r} cannot be both tied and fixed.")
        if source is not None and not tied:  # pgmpy cannot hold ties, but the posterior of its fit does
            is_as_fitted = source.posterior is not None and source.posterior.describes(source)
            tied = templates.ties_in(source.posterior.model() if is_as_fitted else source)
            fixed += [name for group in tied if not set(group).isdisjoint(fixed) for name in group]
        plain = [name for name in _unlike(source, expert) if name not in fixed]
        template = templates.network_template(data.variables, parents, source, tied, fixed, plain)
    parameters = Parameters(template, fixed)
    if request.is_afresh:
        parameters = Parameters(template := parameters.blank(), fixed)
    prior = Prior(data.variables, request.sample_size, expert, request.pseudo_count).statistics(parameters)
    start = None
    if expert is not None:
        start = plain_values(parameters.in_proportion(prior.counts, template))
    elif source is not None and np.count_nonzero(data.gaps) and not request.is_afresh:
        start = plain_values(template) if parameters.has_potentials else templates.given_values(template, source)
    posterior = DirichletPosterior.of(parameters, data, prior, request.method, request.options, start, roles)
    if is_strict and parameters.keys and not data.has_gaps and (request.method == "ml" or not template.variables):
        _check_regressions(parameters, data, posterior._found.moments)
    return posterior.fitted()


def fit_tables(
    dag: templates.Parents, data: Data, prior: Prior, options: EmOptions | None = None
) -> DirichletPosterior:
    """Plain tables on a DAG that a search has found."""
    parameters = Parameters(model := templates.network_template(data.variables, dag))
    statistics = prior.statistics(parameters)
    if (borrowed := prior.borrowed(model)) is None:
        return DirichletPosterior.of(parameters, data, statistics, options=options)
    statistics = statistics._replace(counts=statistics.counts + borrowed)
    return DirichletPosterior.of(parameters, data, statistics, options=options).less_sure_by(borrowed)
