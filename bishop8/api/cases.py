"""For `validate`: a table as a model reads it, and the predictions for its rows."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.metrics import LEVELS, judge_numbers, judge_states
from ..errors import EvidenceError, ModelError
from ..inference.snapshots import needs_cutting
from ..learning.columns.roles import INTERVALS
from ..model.flat.dynamic import DynamicNetwork
from ..model.flat.model import Snapshot
from ..model.variables import Variables, as_names
from ..results.quantiles import reader_of
from ..results.summary import Summary
from ..results.validation import Judged
from ..runtime.arrays import Floats, Integers
from ..runtime.wording import listing
from ..tabular.cells import encode_column, numbers_in, numbers_of
from ..tabular.columns import match_columns
from ..tabular.frames import state_column, state_index
from ..tabular.numbered import distinct_cells
from .discretising import network_for
from .engines import Settings, engine_for


def _everyone(model: Snapshot) -> Variables:
    """What can be a column: the discrete variables, and each component of a number."""
    if isinstance(model, DynamicNetwork):
        return model.columns
    known = model.variables
    if not model.reals:
        return known
    return Variables(
        names := [*known.names, *model.reals.labels()], [()] * len(names), documentation=known.documentation
    )


def _labels(model: Snapshot, name: Any) -> list[Hashable]:
    """Those that a name stands for: a variable, a vector's component, or all of them."""
    everyone = _everyone(model)
    if isinstance(model, DynamicNetwork):
        own = [model.labels[at] for at in model.components.get(model.reals.find(name), ())]
        return own or [everyone.names[everyone.position(model.label_for(name))]]
    own = [] if name in model.variables else model.reals.labels_named(name)
    return own or [everyone.names[everyone.position(name)]]


class Cases:
    """A table as a model reads it. `targets` has the column of each, and `actual` its states or numbers."""

    def __init__(self, model: Snapshot, table: pd.DataFrame, targets: Any, by: Hashable, limit: float | None) -> None:
        self.model, self.table, self._limit, self.is_exact = model, table, limit, True
        everyone = _everyone(model)
        if isinstance(model, DynamicNetwork):
            from ..sequences.habits import usual_by
            from ..sequences.rows import columns_of

            self.by = usual_by(model, table, by)
            self.columns = {everyone.names[at]: own for at, own in columns_of(model, table.columns, self.by).items()}
        elif by is not None:
            raise ModelError("by tells the sequences of a dynamic network apart, and this is not one.")
        else:
            parts = {own: model.reals.labels_named(own) for own in table.columns if isinstance(own, tuple)}
            spelt = {(parts[own][0] if len(parts.get(own, ())) == 1 else own): own for own in table.columns}
            self.by = None
            self.columns = {everyone.names[at]: spelt[own] for at, own in match_columns(everyone, spelt).items()}
        is_one = isinstance(targets, tuple) and model.reals.components_named(targets)
        names = [targets] if is_one else as_names(() if targets is None else targets, everyone)
        if not (labels := [label for name in names for label in _labels(model, name)]):
            raise ModelError("Name at least one target: a variable whose column is to be predicted.")
        if lacking := [label for label in labels if label not in self.columns]:
            raise EvidenceError(
                f"The table has no column for {listing(lacking)}, so there is nothing to score against."
            )
        self.targets = {label: self.columns[label] for label in labels}
        self.actual = {label: self._read(label) for label in self.targets}

    def _read(self, name: Hashable) -> Integers | Floats:
        known, column = self.model.variables, self.table[self.columns[name]]
        if name not in known:
            return numbers_in(column)
        if name in self.targets and len(known.states[known.index[name]]) < 2:
            raise ModelError(f"{name!r} has only one state, so there is nothing to predict.")
        return encode_column(column, known, known.index[name])

    def are_counted_by(self, weights: Floats) -> bool:
        """A survey's weights may be whole too, but its row is one case, which would leak if it were in two folds.

        Counts show themselves by a case that is alone, or by rows that cover many of the states' combinations.
        """
        if isinstance(self.model, DynamicNetwork) or weights.max(initial=0) <= 1 or (weights % 1).any():
            return False
        known, sizes = self.model.variables, {name: self.table[own].nunique() for name, own in self.columns.items()}
        are_states = all(name in known and size <= len(known.states[known.index[name]]) for name, size in sizes.items())
        return 1 in weights or (are_states and math.prod(sizes.values()) <= 4 * len(weights))

    def declared(self) -> pd.DataFrame:
        """The table with its states as categoricals, so that a model learnt from some rows knows them all."""
        known, table = self.model.variables, self.table.copy(deep=False)
        for name, column in self.columns.items():
            if name in known and not known.state_matcher(at := known.index[name]).intervals:
                table[column] = state_column(known.states[at], self._read(name))
        return table

    def as_learnt(self, summary: Summary) -> pd.DataFrame:
        """The columns that `learn` used, by the model's names: measurements as numbers, the rest as categoricals."""
        known, columns = self.model.variables, {}
        for name, treatment, *_ in (each for each in summary.columns if each.column in self.columns):
            columns[name] = self._read(name)
            if treatment == INTERVALS:  # unless the cells are names of intervals
                values = _measured(self.table[self.columns[name]])
                columns[name] = columns[name] if np.isnan(values[columns[name] >= 0]).any() else values
            if columns[name].dtype.kind != "f":
                columns[name] = state_column(known.states[known.index[name]], columns[name])
        table = pd.DataFrame(dict(enumerate(columns.values())), self.table.index)
        return table.set_axis(state_index(list(columns)), axis=1)

    def predicted(self, model: Snapshot, rows: pd.DataFrame) -> dict[Hashable, Floats]:
        """For each target and row: the probability of each state, or a number's mean and then its quantiles."""
        if not isinstance(model, DynamicNetwork) and needs_cutting(model.flat()):
            model, self.is_exact = network_for(model, None, None, self._limit), False
        known, names = model.variables, [_labels(model, name)[0] for name in self.targets]
        scores = engine_for(model, Settings(names, self._limit, by=self.by)).score(rows)
        found: dict[Hashable, Floats] = {}
        if discrete := [name for name in names if name in known]:
            chances = (frame := scores.probabilities()).to_numpy()
            owners = frame.columns.get_level_values(0).tolist()
            found |= {name: chances[:, [owner == name for owner in owners]] for name in discrete}
        if numbers := [name for name in names if name not in known]:
            means, quantiles = scores.states(), scores.quantiles(LEVELS, False)
            owners = quantiles.columns.get_level_values(0).tolist()
            for name in numbers:
                mean = means.iloc[:, means.columns.tolist().index(name)].to_numpy(float)
                found[name] = np.column_stack([mean, quantiles.to_numpy()[:, [owner == name for owner in owners]]])
        return {
            own: self._as_asked(own, known, name, found[name]) for own, name in zip(self.targets, names, strict=True)
        }

    def _as_asked(self, target: Hashable, known: Variables, name: Hashable, found: Floats) -> Floats:
        """Another model may have the states in another order, or intervals for a number."""
        own = self.model.variables
        if target not in own:
            if (numbers := _as_numbers(known, name, found) if name in known else found) is None:
                raise ModelError(f"{target!r} is a number, but the states of its prediction stand for none.")
            return numbers
        states, matcher = own.states[at := own.index[target]], own.state_matcher(at)
        if name in known and tuple(theirs := known.states[known.index[name]]) == tuple(states):
            return found
        places: list[Any] = [matcher.find(state) for state in theirs] if name in known else [None]
        if None in places:
            raise ModelError(
                f"The refitted model gives {target!r} other states than {listing(states)}. Fix them, with states= in "
                "fit or bins= in learn."
            )
        return found @ np.eye(len(states))[places]

    def judged(self, name: Hashable, found: Floats, weights: Floats | None) -> Judged:
        known, actual = self.model.variables, self.actual[name]
        is_known = (actual >= 0 if name in known else ~np.isnan(actual)) & (True if weights is None else weights > 0)
        if not (is_known & ~np.isnan(found[:, 0])).any():
            why = "the model finds impossible every row that has it" if is_known.any() else "no row that counts has it"
            raise EvidenceError(f"{name!r} cannot be scored: {why}.")
        if name not in known:
            return judge_numbers(actual, found[:, 0], found[:, 1:].T, weights)
        judged = judge_states(known.states[at := known.index[name]], actual, found, weights)
        if not known.state_matcher(at).intervals or (numbers := _as_numbers(known, name, found)) is None:
            return judged
        if np.isnan((values := _measured(self.table[self.targets[name]]))[is_known]).any():
            return judged
        more = judge_numbers(values, numbers[:, 0], numbers[:, 1:].T, weights)
        return judged._replace(
            scores={**judged.scores, **more.scores}, predictions=judged.predictions.join(more.predictions)
        )


def _measured(column: pd.Series) -> Floats:
    """NaN for the cells that are not numbers, such as the names of intervals."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    codes, cells = distinct_cells(column)
    return np.append(numbers_of(cells, lambda _: f"Column {column.name!r}"), np.nan)[codes]


def _as_numbers(known: Variables, name: Hashable, chances: Floats) -> Floats | None:
    """Each row's mean and quantiles, if the states are numbers or intervals."""
    if (read := reader_of(known, at := known.index[name])) is None:
        return None
    intervals = known.state_matcher(at).intervals
    # Each state alone has its own value for a median.
    centres = intervals.centres() if intervals else read(np.eye(chances.shape[1]), np.array([0.5]))[0]
    return np.column_stack([chances @ centres, read(chances.T, LEVELS).T])
