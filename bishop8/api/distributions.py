"""Checks against the numbers. A `joint` is a pgmpy DiscreteFactor or any discrete model; it need not be normalised."""

from collections.abc import Hashable, Sequence
from typing import Any, overload

import networkx as nx
import numpy as np
import pandas as pd

from ..errors import ModelError
from ..graphs.directed import without_parameters
from ..graphs.names import Statement, Verdict
from ..graphs.views import view_of
from ..independence import conversions, factorization, log_odds, properties
from ..independence.joint import Independence, Joint
from ..inference.gaussian.joint import Gaussian
from ..inference.snapshots import flat_model
from ..model.base import as_given
from ..model.documentation import attach
from ..model.evidence import Evidence, resolve
from ..model.factor_graph import FactorGraph
from ..model.flat.model import FlatModel
from ..model.gaussian_network import GaussianNetwork
from ..model.kinds import own_model
from ..model.table_algebra import ScopedTable
from ..runtime.wording import listing
from ..tabular.frames import product_index, series_of, state_index
from .gaussians import gaussian


@overload
def independent(joint: FactorGraph, a: Any, b: Any, given: Any = ..., tolerance: float = ...) -> Independence: ...
@overload
def independent(joint: object, a: Any, b: Any, given: Any = ..., tolerance: float = ...) -> Independence | Verdict: ...
def independent(joint: Any, a: Any, b: Any, given: Any = (), tolerance: float = 1e-9) -> Independence | Verdict:
    """Whether p(a, b | given) = p(a | given) p(b | given) (8.21), to a relative `tolerance`, and where it fails most.

    Only the variables named need to be few: the rest of a model is summed out exactly. The result is an
    `Independence`; for a linear-Gaussian model, it is the verdict of `Gaussian.independent`.

    >>> import bishop8 as b8
    >>> b8.independent(b8.book.table_8_2(), "a", "b", given="c")
    a is independent of b given c.
    >>> round(b8.independent(b8.book.table_8_2(), "a", "b").violation, 4)
    0.0192
    >>> b8.independent(b8.book.gaussian_chain(), "x1", "x3", given="x2")
    Yes: x1 is independent of x3 given x2.
    """
    joint = joint if isinstance(joint, Gaussian) else own_model(as_given(joint))
    if isinstance(joint, Gaussian | GaussianNetwork):
        return gaussian(joint).independent(a, b, given, tolerance)
    flat = flat_model(joint)
    statement = Statement.about(flat.variables.index, a, b, given)
    return Joint(flat, statement.a + statement.b + statement.given, tolerance).check(statement)


def _on_graph(joint: Any, graph: Any, tolerance: float) -> tuple[Joint, nx.Graph]:
    flat, found = flat_model(joint), without_parameters(view_of(graph).graph)
    if different := set(flat.variables.names) ^ set(found):
        raise ModelError(
            f"The joint and the graph must have the same variables, but only one has {listing(different)}."
        )
    return _whole(flat, tolerance), found


def _whole(flat: FlatModel, tolerance: float) -> Joint:
    if not len(flat.variables):
        raise ModelError("The joint has no variables.")
    return Joint(flat, flat.variables.names, tolerance)


def markov_properties(joint: Any, graph: Any, tolerance: float = 1e-9) -> properties.MarkovProperties:
    """The `pairwise` (8.38), `local` and `global_` (8.37) Markov properties, which can differ if there are zeros.

    >>> import bishop8 as b8, networkx as nx
    >>> found = markov_properties(b8.book.three_copies(), nx.empty_graph(["x1", "x2", "x3"]))
    >>> bool(found.pairwise), bool(found.local), bool(found.global_)
    (True, False, False)
    """
    checks = properties.pairwise_property, properties.local_property, properties.global_property
    table, found = _on_graph(joint, graph, tolerance)
    return properties.MarkovProperties(*(check(table, found) for check in checks))


def check_factorization(joint: Any, graph: Any, tolerance: float = 1e-9) -> factorization.Factorization:
    """Decide whether a joint factorises over a DAG (8.5) or an undirected graph (8.39), zeros or not.

    >>> import bishop8 as b8
    >>> found = b8.check_factorization(b8.book.moussouris(), b8.book.four_cycle())
    >>> found.markov, found.factorizes, found.witness
    (True, False, {'x1': 0, 'x2': 0, 'x3': 1, 'x4': 0})
    """
    table, found = _on_graph(joint, graph, tolerance)

    def export(tables: Sequence[ScopedTable]) -> list[Any]:
        from ..interop.exporting import discrete_factor

        potentials = FactorGraph()
        for scope, logs in tables:
            potentials.add_factor(table.variables.named(scope), logs, log=True)
        flat = potentials.flat()
        return [discrete_factor(table.variables, scope, flat.table(at)) for at, (scope, _) in enumerate(tables)]

    return factorization.check_factorization(table, found, export)


def check_map(joint: Any, graph: Any, tolerance: float = 1e-9) -> properties.MapCheck:
    """Whether a graph is an I map, a D map or a perfect map of a joint on up to 12 variables (8.3.4).

    >>> import bishop8 as b8
    >>> found = b8.check_map(b8.book.fuel_gauge(), b8.moralize(b8.book.fuel_gauge()))
    >>> found.i_map, found.d_counterexample
    (True, B is independent of F given nothing.)
    """
    return properties.check_map(*_on_graph(joint, graph, tolerance))


def perfect_map(joint: Any, directed: bool = True, tolerance: float = 1e-9) -> nx.Graph | None:
    """A DAG, or an undirected graph, with exactly the independences of a joint on up to 12 variables; or None.

    >>> import bishop8 as b8
    >>> print(perfect_map(b8.book.figure_8_36()), perfect_map(b8.book.figure_8_35(), directed=False))
    None None
    """
    if (graph := properties.perfect_map(_whole(flat := flat_model(joint), tolerance), directed)) is not None:
        attach(flat.variables.documentation.among(graph), graph.graph, graph.nodes)
    return graph


def blanket_conditional(model: Any, variable: Hashable, evidence: Evidence | None = None) -> pd.Series | pd.DataFrame:
    """p(variable | all the others), from its own factors alone. Evidence outside its blanket has no effect.

    With the whole blanket observed this is a Series. Otherwise it is a DataFrame, with a row for each
    combination of the remaining members' states that the factors allow.

    >>> import bishop8 as b8
    >>> blanket_conditional(b8.book.fuel_gauge(), "F", {"G": 0, "B": 0}).round(3).tolist()
    [0.111, 0.889]
    """
    flat = flat_model(model)
    known = flat.variables
    members, rows, occurs = conversions.given_blanket(flat, known.position(variable), resolve(flat, evidence))
    states = state_index(known.states[known.position(variable)], variable)
    if not members:
        return series_of(rows, states, variable)
    table = pd.DataFrame(rows.reshape(-1, len(states)), product_index(known, members), states)
    return table.iloc[np.flatnonzero(occurs)]


def log_odds_expansion(table: Any) -> dict[tuple[Hashable, ...], float]:
    """The weight of each product of parents in the log-odds of a binary conditional; (8.10) keeps those of degree <= 1.

    `table` is a CPD, or p(child is 1 | parents) with an axis for each parent, named 0, 1, ... A variable counts as
    1 in its second state, or in the state 1 or True if its states are those and 0 or False.

    >>> {term: round(weight, 3) for term, weight in log_odds_expansion([[0.5, 0.5], [0.5, 0.9]]).items()}
    {(): 0.0, (0,): 0.0, (1,): 0.0, (0, 1): 2.197}
    """
    return log_odds.expansion(table)
