"""The structure and the tables together, for data that `raw_tables` has prepared."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...errors import EvidenceError, ModelError
from ...graphs.directed import reversible_among
from ...graphs.given import check_node_names, checked_edge
from ...model.flat.model import FlatModel
from ...results.summary import SET_ASIDE, WEIGHTS, Summary, Treated
from ...runtime.arrays import Flags, Floats
from ...runtime.wording import listing
from ..columns.coarsening import Groups, PooledPrior, coarsened
from ..columns.data import Data, Rows
from ..columns.raw_tables import Prepared
from ..parameters.em import EmOptions
from ..parameters.fitting import fit_tables
from . import posterior, search
from .constraints import Constraints, sample_sizes
from .evidence import SetTerms
from .structural_em import TooWideError, best_edges, check_width, dag_for, links_in, tables_for


class Search(NamedTuple):
    """How to find the structure."""

    sample_size: float | None
    max_parents: int | None
    forbidden: Iterable[Any]
    required: Iterable[Any]
    missing: str
    exact: bool
    edge_prior: Any = None

    def checked(self, treated: tuple[Treated, ...]) -> "Search":
        """An edge may be forbidden, though not required, of a column that is set aside."""
        if self.missing not in ("em", "drop"):
            raise ModelError(f"missing is 'em' or 'drop', not {self.missing!r}.")
        aside = {each.column for each in treated if each.treatment in (SET_ASIDE, WEIGHTS)}
        forbidden, required = self.forbidden, self.required
        if isinstance(forbidden, Iterable):
            forbidden = [edge for edge in map(checked_edge, forbidden) if aside.isdisjoint(edge)]
        return self._replace(
            forbidden=forbidden, required=list(required) if isinstance(required, Iterable) else required
        )


def complete_rows(rows: Rows) -> Rows:
    codes, weights, numbers = rows.where(~rows.has_gaps)
    if not codes.shape[1]:
        raise EvidenceError("No row is complete, so dropping the others would leave nothing.")
    return Rows(np.ascontiguousarray(codes), weights, numbers)


def _most_probable(data: Data, constraints: Constraints, sample_size: float) -> tuple[Flags, Floats]:
    if data.gaps.any():
        raise EvidenceError("The exact search needs complete rows: pass missing='drop' (--drop-incomplete).")
    posterior.check_size(len(data.variables), constraints.max_parents, data.row_count)
    found = posterior.DagPosterior(SetTerms(data, sample_size), constraints, constraints.log_weights)
    return found.best()[0], found.edge_probabilities


def _best_found(
    data: Data, groups: Groups, constraints: Constraints, sample_size: float, rng: np.random.Generator
) -> Flags:
    """If the gaps cannot be summed out quickly, this lowers the constraints' `max_parents` until they can."""
    while True:
        try:
            edges = best_edges(coarsened(data, groups), constraints, sample_size, None, rng)[0]
            if groups and data.gaps.any():
                check_width(tables_for(data.variables, edges), data.gaps > 0)
            return edges
        except TooWideError:
            constraints.max_parents = min(constraints.max_parents - 1, 2)
            if constraints.max_parents < constraints.required.sum(axis=0).max():
                raise


def learned_network(prepared: Prepared, given: Search, rng: np.random.Generator) -> FlatModel:
    data, treated, groups, _ = prepared
    given = given.checked(treated)
    check_node_names((known := data.variables).names)
    search.check_size(len(known))
    judged = data.with_rows(complete_rows(data.rows)) if given.missing == "drop" and data.gaps.any() else data
    constraints = Constraints(known, given.max_parents, given.forbidden, given.required, given.edge_prior)
    most, (sample_size, search_size) = constraints.max_parents, sample_sizes(given.sample_size, given.edge_prior)
    chances = None
    if given.exact:
        edges, chances = _most_probable(coarsened(judged, groups), constraints, search_size)
    else:
        edges = _best_found(judged, groups, constraints, search_size, rng)
    dag, options = dag_for(known, edges), EmOptions(tolerance=1e-5, restarts=0)
    prior = PooledPrior(data, groups, sample_size)
    fitted, links = fit_tables(dag, data, prior, options), links_in(known, edges)
    reversible = set(reversible_among(dag, links))
    by_edge: dict[Any, dict[str, Any]] = {edge: {"reversible": edge in reversible} for edge in links}
    if chances is not None:
        for parent, child in np.argwhere(edges):
            by_edge[known.names[parent], known.names[child]]["probability"] = float(chances[parent, child])

    search_name = "structural EM" if judged.has_gaps else "local search"
    how = "The most probable DAG" if given.exact else f"The best DAG found by {search_name}"
    used = f"{data.row_count:,} row{'s' * (data.row_count != 1)}"
    if judged.row_count < data.row_count:
        used = f"{judged.row_count:,} complete rows. Its tables were fitted by EM, on all {used}"
    notes = [f"{how}, on {len(known):,} variable{'s' * (len(known) != 1)} and {used}."]
    if groups:
        notes.append(
            f"The rows are few for the intervals of {listing(known.named(groups))}, so neighbours were pooled."
        )
    if constraints.max_parents < most:
        notes.append(f"max_parents was lowered to {constraints.max_parents}, so that gaps can be summed out quickly.")
    return fitted.fitted(Summary(treated, tuple(notes), by_edge))
