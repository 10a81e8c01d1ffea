"""Dirichlet priors on tables: a sample size spread evenly or by a network, or one count in each cell."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import ModelError
from ...inference.exact.queries import Queries
from ...model.checks import positive
from ...model.families.forms import IS_FOLD
from ...model.flat.building import Factors, build
from ...model.flat.decisions import FlatDecisions
from ...model.flat.model import FlatModel
from ...model.table_algebra import aligned
from ...model.variables import Variables
from ...runtime.arrays import Floats, Integers, filled
from .numbers import Parameters, Statistics
from .plain_tables import plain_values, with_plain_values


def _deciding_at_random(network: FlatModel) -> FlatModel:
    """A prior is spread evenly over the options of any decisions."""
    if not isinstance(network, FlatDecisions):
        return network
    decisions = np.array(list(network.knows), np.int64)
    tables = [np.full(count, 1 / count) for count in network.variables.cardinalities[decisions]]
    choices = Factors.listed(decisions[:, None].tolist(), tables, child=decisions)
    return build(network.variables, Factors.of(network), choices)


class Prior:
    """The counts for the cells of any family."""

    def __init__(
        self, known: Variables, sample_size: float, network: FlatModel | None = None, pseudo_count: float | None = None
    ) -> None:
        if network is not None and pseudo_count is not None:
            raise ModelError("Give a prior network or a pseudo_count, not both.")
        self._known, self.sample_size = known, positive(sample_size, "equivalent_sample_size")
        self.pseudo_count = None if pseudo_count is None else positive(pseudo_count, "pseudo_count")
        self.network, self._plan = network, None if network is None else Queries(_deciding_at_random(network))

    def _evenly(self, cells: Any, child_states: int = 1) -> Any:
        """The count in each of so many cells, without a network."""
        return self.sample_size / cells if self.pseudo_count is None else self.pseudo_count * child_states

    def of_cells(self, variables: Sequence[int], keys: Integers, child_states: int = 1) -> Floats:
        """`child_states` is how many cells of the family each of these stands for."""
        if self._plan is None or not variables:
            cells = math.prod(self._known.cardinalities[list(variables)].tolist())
            return np.full(len(keys), self._evenly(cells, child_states))
        return self.sample_size * self._plan.joint(self._known.named(variables)).ravel()[keys]

    def of_family(self, scope: Sequence[int]) -> Floats:
        """The counts of a whole table, with the child last."""
        counts = self.of_cells(scope, np.arange(math.prod(self._known.cardinalities[list(scope)].tolist())))
        if (network := self.network) is None or counts.all():
            return counts
        # Where the network's own table has a row that it never reaches, that row stands until data do reach it.
        wanted = network.variables.positions(self._known.named(scope))
        for factor in np.flatnonzero(network.child == wanted[-1]).tolist():
            if set(own := network.scope_of(factor)) == set(wanted):
                counts += 1e-100 * aligned(np.exp(network.log_table(factor)), own, wanted).ravel()
        return counts

    def borrowed(self, model: FlatModel) -> Floats | None:
        """Any further counts for a network of plain tables. They come from the rows, and so make nothing surer."""
        return None

    def _of_fold(self, model: FlatModel, factor: int) -> Floats:
        """The counts of a noisy-OR or noisy-MAX: a row for the leak, and one for each state of each parent."""
        *parents, child = model.scope_of(factor)
        levels = self._known.cardinalities[child]
        rows = [self.of_cells([parent], np.arange(self._known.cardinalities[parent]), levels) for parent in parents]
        totals = np.concatenate([self.of_cells([], np.arange(1), levels), *rows]).repeat(levels)
        if (network := self.network) is None:
            return totals / levels
        own = network.child.tolist().index(network.variables.position(self._known.names[child]))
        return totals * network.parameters(own)

    def statistics(self, parameters: Parameters) -> Statistics:
        """For all of a model's free numbers. Factors that share a table share the mean of their priors."""
        model, sizes = parameters.model, parameters.sizes
        if parameters.has_potentials:  # so many cases, spread evenly over all that the model allows
            even = with_plain_values(model, 1.0 * (plain_values(model) > 0), parameters.is_free)
            return Statistics(self.sample_size * parameters.potentials.expected(even)[1], rows=self.sample_size)
        counts = filled(len(sizes), self._evenly(sizes), float).repeat(sizes)
        if self.network is not None or not model.is_tabular:
            is_uneven = parameters.is_free[model.table_start] & (IS_FOLD[model.form] | (self.network is not None))
            sharers = np.bincount(model.tables.of_factor)
            counts[np.isin(np.arange(len(sizes)), model.tables.of_factor[is_uneven]).repeat(sizes)] = 0
            for factor in np.flatnonzero(is_uneven).tolist():
                is_fold = model.kind(factor).is_fold
                own = self._of_fold(model, factor) if is_fold else self.of_family(model.scope_of(factor))
                counts[parameters.run(factor)] += own * (1 / sharers[model.tables.of_factor[factor]])
        counts *= parameters.is_free
        return Statistics(counts, rows=self.sample_size * bool(parameters.keys))
