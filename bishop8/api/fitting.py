"""Learning a given graph's parameters from a table."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import networkx as nx

from ..errors import ModelError
from ..graphs.given import plain_dag
from ..graphs.views import dag_of, is_model, is_of_class
from ..inference.snapshots import flat_model
from ..learning.columns.data import Missing, drops_gaps
from ..learning.parameters.em import EmOptions
from ..learning.parameters.fitting import Request, fit_model
from ..learning.parameters.templates import MEASUREMENT, gaussian_template, mixed_template
from ..model.acyclic import topological_order
from ..model.base import Model, as_pgmpy, snapshot
from ..model.chain import Chain
from ..model.checks import positive
from ..model.flat.dynamic import DynamicNetwork
from ..model.flat.model import Snapshot
from ..model.flat.slices import is_sliced
from ..model.gaussian_network import GaussianNetwork
from ..model.names import Matcher
from ..model.temporal import Temporal
from ..tabular.columns import checked_table
from .models import returned

if TYPE_CHECKING:
    from pgmpy.models import LinearGaussianBayesianNetwork


def _dag_in(graph: Any) -> nx.DiGraph | None:
    """As `plain_dag`, but a fit only reads it, so one that is a DAG already is not copied."""
    if not isinstance(graph, nx.DiGraph) or graph.is_multigraph() or hasattr(graph, "undirected_edges"):
        return None if isinstance(graph, Model) else plain_dag(graph)
    topological_order(dict(graph.adjacency()))
    return graph


def _source(graph: Any) -> Snapshot | None:
    """The model whose numbers are to be fitted, or None for a bare graph of discrete variables."""
    if is_of_class(graph, "LinearGaussianBayesianNetwork"):
        parents = {cpd.variable: set(cpd.evidence) for cpd in graph.cpds}
        if any(parents.get(name) != set(graph.pred[name]) for name in graph):  # it is not fitted yet, or was edited
            return gaussian_template(plain_dag(graph))
    if is_of_class(graph, "DAG") and any(MEASUREMENT in own for own in graph.nodes.values()):
        return mixed_template(plain_dag(graph))
    return snapshot(graph) if is_model(graph) else None


def _links_in_time(graph: Any, dag: Any, table: Any) -> tuple[Any, ...] | None:
    """The nodes, edges, known states and any tables of a graph on (variable, slice) that is not yet a model."""
    if is_of_class(graph, "DynamicBayesianNetwork"):
        from ..interop.dynamic import unfinished

        return unfinished(graph)
    if is_model(graph) or not dag or not all(map(is_sliced, dag)):
        return None
    columns = Matcher(checked_table(table).columns)  # a wide table has a column for each (variable, slice)
    is_long = all(columns.find(node) is None for node in dag) and any(columns.find(name) is not None for name, _ in dag)
    return (dag.nodes, dag.edges, {}) if is_long else None


def fit(
    graph: Any, table: Any, equivalent_sample_size: float = 1, *, pseudo_count: float | None = None,
    method: Literal["mean", "ml"] = "mean", tied: Iterable[Any] = (), states: Mapping[Any, Any] | None = None,
    max_iterations: int = 1000, tolerance: float | None = None, restarts: int = 9, seed: Any = 0,
    weights: Any = None, prior: Any = None, fixed: Any = (), by: Hashable = None,
) -> Any:  # fmt: skip
    """A model with the structure of `graph`, and its numbers learned from a table (8.1.3).

    The result is pgmpy's network wherever pgmpy can hold it, and otherwise our own class. Its `posterior` gives
    credible intervals, and updates with more data.

    Parameters
    ----------
    graph
        Any model, a directed graph, a list of edges or a PDAG. A model keeps its families, ties, formulas, decisions
        and documentation. Edges between (variable, 0) and (variable, 1) give a `Temporal`, if the table has a row for
        each step.
    table
        A row for each case. Gaps, and variables with no column, are handled by EM, which drops no row.
    equivalent_sample_size
        How many rows the prior is worth. They are spread evenly over each table, as in `BDe`.
    pseudo_count
        A count to add to every entry, in place of that prior.
    method
        "mean" for the posterior means, or "ml" for the maximum likelihood.
    tied
        Groups of nodes. Each group shares one table.
    states
        {variable: its states}. By default they come from the graph's own tables, or else from the columns.
    max_iterations, tolerance
        EM stops after this many iterations, or once the mean change of a number is below the tolerance.
    restarts, seed
        The number of further random starts for hidden variables, and their seed.
    weights
        A column's name or an array; by default any column `_weight`. A row of weight 3 counts as three.
    prior
        A network, such as an expert's, whose tables are worth `equivalent_sample_size` rows.
    fixed
        Variables whose conditionals are left alone.
    by
        For a dynamic network, the column that tells the sequences apart.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"rain": ["y", "y", "n", "n"], "wet": ["y", "y", "n", "y"]})
    >>> network = fit([("rain", "wet")], table)
    >>> network.get_cpds("wet").get_values().tolist()
    [[0.5, 0.1], [0.5, 0.9]]
    """
    if method not in ("mean", "ml"):
        raise ModelError(f"The method is 'mean' or 'ml', not {method!r}.")
    if not isinstance(states, Mapping | None):
        raise ModelError(f"states is {{variable: its states}}, not {states!r}.")
    least_change = EmOptions().tolerance if tolerance is None else tolerance
    options = EmOptions.checked(max_iterations, least_change, restarts).seeded(seed)
    size, tied = positive(equivalent_sample_size, "equivalent_sample_size"), tied or ()
    dag = None if is_of_class(graph, "DynamicBayesianNetwork") else _dag_in(graph)
    if (links := _links_in_time(graph, dag, table)) is not None:
        from ..sequences.fitting import Training
        from ..sequences.links import fitted_links, parents_in

        if tied or prior is not None or size != 1 or (method == "ml" and pseudo_count):
            raise ModelError("A dynamic network has its own ties, and its only prior is pseudo_count.")
        how = max_iterations, 1e-5 if tolerance is None else tolerance, 0 if method == "ml" else pseudo_count, restarts
        nodes, edges, declared, *given = links
        training = Training.checked(table, by, weights, *how)
        return Temporal(
            fitted_links(training, parents_in(nodes, edges), {**declared, **(states or {})}, seed, fixed, *given)
        )
    source = _source(graph)
    if isinstance(source, DynamicNetwork):
        if tied or states or prior is not None or size != 1 or (method == "ml" and pseudo_count):
            raise ModelError("A dynamic network has its own states and ties, and its only prior is pseudo_count.")
        own: dict[str, Any] = {} if tolerance is None else {"tolerance": tolerance}
        own["pseudo_count"] = 0 if method == "ml" else pseudo_count
        return Temporal(source).fit(table, by, max_iterations=max_iterations, weights=weights, fixed=fixed, **own)
    if by is not None:
        raise ModelError("by tells the sequences of a dynamic network apart, and this is not one.")
    flat = None if source is None else source.flat()
    if flat is not None and flat.open_formulas:
        raise ModelError(
            f"The formula of {next(iter(flat.open_formulas))!r} is no ordinary conditional, so this model cannot be "
            "fitted. Fit the other variables first and add it afterwards, or fit the network that discretise gives."
        )
    if flat is not None and not (flat.factor_count or flat.reals):
        raise ModelError("The model has no factors, so there is nothing to fit. Add some, or pass a graph.")
    if flat is not None and not flat.variables and (states or pseudo_count is not None or prior is not None):
        raise ModelError("states, pseudo_count and prior are for discrete variables, and this network is Gaussian.")
    if is_of_class(graph, "LinearGaussianBayesianNetwork") or isinstance(graph, GaussianNetwork):
        method = "ml"
    expert = None if prior is None else flat_model(prior)
    request = Request(size, pseudo_count, method, tied, fixed, states, options, weights, expert)
    found = dag or (dag_of(graph) if flat is None else None)
    fitted = fit_model(found, flat, table, request).with_formulas({} if flat is None else flat.formulas)
    return source.with_numbers(fitted) if isinstance(source, Chain) else returned(fitted)


def fit_gaussian(
    graph: Any, table: Any, missing: Missing = "refuse", *, weights: Any = None
) -> "LinearGaussianBayesianNetwork":
    """A pgmpy linear-Gaussian network (8.11) by maximum likelihood: each column regressed on its parents.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"x": [0, 1, 2, 3], "y": [1.1, 2.9, 4.9, 7.1]})
    >>> fit_gaussian([("x", "y")], table).get_cpds("y").beta.round(3).tolist()
    [1.0, 2.0]
    """
    dag = plain_dag(graph) or dag_of(graph)
    request, missing = Request(method="ml", weights=weights), "drop" if drops_gaps(missing) else "refuse"
    return as_pgmpy(fit_model(dag, gaussian_template(dag), table, request, missing))
