"""Intervals that are finer than the rows can fill. Links are then learnt between groups of neighbouring intervals."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...model.flat.model import FlatModel
from ...model.variables import Variables
from ...runtime.arrays import Floats, Integers
from ..parameters.priors import Prior
from .data import Data, cell_keys

# {variable: the group of each of its intervals}, in rising order from 0.
Groups = Mapping[int, Integers]

ROWS_PER_NUMBER = 40  # that it takes to tell a number of a table from chance


def coarsened(data: Data, groups: Groups) -> Data:
    """The same rows, with each group as one state."""
    if not groups:
        return data
    known, codes = data.variables, data.rows.codes.copy()
    for variable, group in groups.items():
        codes[variable] = np.append(group, -1)[codes[variable]]
    states = [range(groups[at][-1] + 1) if at in groups else own for at, own in enumerate(known.states)]
    merged = data.with_rows(data.rows._replace(codes=codes))
    merged.variables = Variables(known.names, states)
    return merged


class PooledPrior(Prior):
    """BDeu's prior, with each row of a table that has fine intervals drawn towards the row of their groups."""

    def __init__(self, data: Data, groups: Groups, sample_size: float) -> None:
        super().__init__(data.variables, sample_size)
        self._fine, self._coarse, self._groups = data, coarsened(data, groups), groups

    def _shares(self, data: Data, scope: Sequence[int]) -> Floats:
        """A family's table, from the rows in which it is complete."""
        shape = data.variables.cardinalities[list(scope)].tolist()
        keys, weights = cell_keys(data.rows.codes, scope, shape), data.rows.weights
        is_whole = data.rows.codes[list(scope)].min(axis=0) >= 0
        counts = np.bincount(keys[is_whole], None if weights is None else weights[is_whole], int(np.prod(shape)))
        table = counts.reshape(shape) + 0.5
        return table / table.sum(axis=-1, keepdims=True)

    def borrowed(self, model: FlatModel) -> Floats | None:
        if not self._groups:
            return None
        factors = range(model.factor_count)
        return np.concatenate([self._borrowed(model.scope_of(at)) + 0 * model.parameters(at) for at in factors])

    def _borrowed(self, scope: Sequence[int]) -> Floats | float:
        if len(scope) == 1 or self._groups.keys().isdisjoint(scope):
            return 0.0
        groups = [self._groups.get(at, np.arange(self._known.cardinalities[at])) for at in scope]
        alone = self._shares(self._fine, scope[-1:])
        within_group = alone / np.bincount(groups[-1], alone)[groups[-1]]
        table = self._shares(self._coarse, scope)[np.ix_(*groups)] * within_group
        return ROWS_PER_NUMBER * table.ravel()
