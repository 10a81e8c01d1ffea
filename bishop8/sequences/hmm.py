"""A hidden Markov model for a table: which columns are real-valued, and where EM starts."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import EvidenceError
from ..learning.data import FEW_VALUES, MOST_STATES, Data
from ..model.numerals import is_number
from ..model.variables import States, Variables, as_names
from ..runtime import memory
from ..runtime.arrays import Floats
from ..tabular.cells import distinct_cells, encode_column
from .network import Conditional, DynamicNetwork, Emissions, Role
from .table import column_named, grouped, is_gap, real_numbers

_ROWS_SURVEYED = 100_000  # of a Dask table
_FEWEST_TICKS = 8
_LARGEST_READING = 1e140  # its square is summed over the rows
_USUAL_SHARE = 0.75  # of a clock's ticks; a calendar of working days has four in five
_DATE = r"\s*\d{4}-\d\d-\d\d"


def _is_real(column: pd.Series) -> bool:
    """Numbers are measurements if some have decimals, or if few repeat. Otherwise they are symbols."""
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
        return False
    if column.dtype.kind == "m":
        return True
    cells = [cell for cell in distinct_cells(column)[1][: 10 * MOST_STATES] if not is_gap(cell)]
    is_many = len(cells) > min(MOST_STATES, max(FEW_VALUES, column.count() / 2))
    if column.dtype.kind != "f" and sum(map(is_number, cells)) < len(cells) * (0.8 if is_many else 1):
        return False
    return is_many or bool((real_numbers(column) % 1 > 0).any())


def _is_clock(column: pd.Series, sequences: Any) -> bool:
    """Whether a column holds times, or goes up at every step and nearly always by the same amount."""
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    first = column.iloc[:_FEWEST_TICKS]
    if column.dtype.kind == "m":
        return bool(column.groupby(sequences).is_monotonic_increasing.all())  # elapsed time, and not durations
    if not all(map(is_number, first.tolist())):
        return bool(first.astype(str).str.match(_DATE, na=False).all())
    ticks = pd.to_numeric(column, errors="coerce").astype(float).groupby(sequences).diff().dropna()
    is_usual = (ticks - ticks.median()).abs() < 0.001 * ticks.median()
    return len(ticks) >= _FEWEST_TICKS and ticks.min() > 0 and is_usual.mean() >= _USUAL_SHARE


def _least_variance(name: Hashable, values: Floats) -> float:
    """That of rounding to the column's finest step, or to a millionth of a spread that no outlier can widen."""
    if len(steps := np.diff(distinct := np.unique(values))) == 0:
        raise EvidenceError(f"The column {name!r} has fewer than two different numbers, so it has no spread. Drop it.")
    if np.abs(distinct).max() > _LARGEST_READING or distinct[-1] - distinct[0] < 1 / _LARGEST_READING:
        raise EvidenceError(
            f"The column {name!r} runs from {distinct[0]:g} to {distinct[-1]:g}, so floats cannot hold its variance. "
            "Change its unit. If a number stands for a missing one, make it a gap."
        )
    return max(steps.min() ** 2 / 12, 1e-12 * np.median(np.abs(distinct - np.median(distinct))) ** 2, 1e-300)


def _spread_out(readings: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Some rows as first means, each drawn in proportion to its squared distance from those before (k-means++)."""
    centre, scale = np.nanmean(readings, axis=0), np.nanstd(readings, axis=0)
    points = np.nan_to_num((readings - centre) / scale)
    chosen, distances = [], np.full(len(points), 1e6)
    for _ in range(count):
        chosen.append(points[rng.choice(len(points), p=(distances + 1e-12) / (distances + 1e-12).sum())])
        distances = np.minimum(distances, ((points - chosen[-1]) ** 2).sum(axis=1))
    return centre + scale * (chosen + rng.normal(0, 0.01, np.shape(chosen)))


def starts_for(
    table: Any, states: States, by: Hashable, real: Any, count: int, rng: np.random.Generator
) -> list[DynamicNetwork]:
    """Networks with random tables. The hidden variable is the first, and the columns depend on it."""
    rows = table if isinstance(table, pd.DataFrame) else table.head(_ROWS_SURVEYED, -1, compute=False).compute()
    sequences, names = grouped(rows, by)
    columns, size = [name for name in table.columns if name != names.name], len(states)
    named = {column_named(table, each) for each in as_names(() if real is None else real, columns)}
    columns = [name for name in columns if name in named or not _is_clock(rows[name], sequences)]
    if not columns or len(rows) == 0:
        raise EvidenceError(
            f"The table has no {'columns, other than names and times,' if len(rows) else 'rows'} to learn from."
        )
    real = [name for name in columns if (_is_real(rows[name]) if real is None else name in named)]
    symbols = [name for name in columns if name not in real]
    found = Data(table[symbols]).variables if symbols else Variables([], [])
    hidden = "state"
    while hidden in [str(name).strip().casefold() for name in table.columns]:
        hidden = f"hidden {hidden}"
    known = Variables([hidden, *found.names], [states, *found.states])
    memory.require(8.0 * (count + 8) * size * known.cardinalities.sum(), "The tables")
    frequencies = [
        np.bincount(encode_column(rows[name], found, at) + 1, minlength=len(found.states[at]) + 1)[1:] + 1.0
        for at, name in enumerate(found.names)
    ]
    readings = np.array([real_numbers(rows[name]) for name in real]).T
    least = np.array([_least_variance(name, v[~np.isnan(v)]) for name, v in zip(real, readings.T, strict=True)])

    def start(stickiness: float) -> DynamicNetwork:
        def normalised(weights: Floats) -> Floats:
            return weights / weights.sum(axis=-1, keepdims=True)

        moves = (1 - stickiness) * normalised(rng.uniform(0.2, 1, (size, size))) + stickiness * np.eye(size)
        conditionals = [Conditional(0, (), np.full(size, 1 / size)), Conditional(0, ((0, 1),), moves, 1)]
        for at, usual in enumerate(frequencies, 1):
            conditionals.append(
                Conditional(at, ((0, 0),), normalised(usual * rng.exponential(size=(size, len(usual)))))
            )
        emissions = None
        if real:
            variances = np.tile(np.maximum(np.nanvar(readings, axis=0) / size, least), (size, 1))
            emissions = Emissions(0, tuple(real), _spread_out(readings, size, rng), variances, least)
        return DynamicNetwork(known, (Role.PLATE,) * len(known), tuple(conditionals), emissions)

    # States mostly persist, but a start that assumes so can miss those that alternate.
    return [start(0.0 if at % 3 == 2 else 0.8) for at in range(count)]


def in_order(network: DynamicNetwork) -> DynamicNetwork:
    """With the hidden states sorted by their mean in the first real-valued column, or else by their typical symbol."""
    (first, moves, *rest), emissions = network.conditionals, network.emissions
    keys: Sequence[float] | Floats = (
        rest[0].table @ np.arange(rest[0].table.shape[1]) if emissions is None else emissions.means[:, 0]
    )
    order = np.argsort(keys, kind="stable")
    conditionals = [
        each._replace(table=each.table[order]) for each in (first, moves._replace(table=moves.table[:, order]), *rest)
    ]
    emissions = emissions and emissions._replace(means=emissions.means[order], variances=emissions.variances[order])
    return replace(network, conditionals=tuple(conditionals), emissions=emissions)
