"""One compiled pass over all tables, for `FlatModel.potentials`."""

import math

import numpy as np
from numpy import uint64 as unsigned

from ...runtime.arithmetic import widen, widen_logs
from ...runtime.arrays import LARGEST_EXACT_LOG, Floats, Integers
from ...runtime.compiling.decorators import helper, kernel
from ..families.forms import HOLDS_LOGARITHMS, TABLE
from .arrays import NO_CHILD, Potentials, Shapes, Tables

# A range that no float has, which sends an engine to wide numbers.
_BEYOND_FLOATS = 1 << 20
_LARGEST_LOG = 700.0
_MAGNITUDE = unsigned((1 << 63) - 1)  # all bits but the sign, which a zero may have
_ROWS_TOGETHER = 256


@helper
def binary_range(values: Floats, start: int, stop: int) -> tuple[int, int]:
    """Exponents such that the positive entries lie in [2^low, 2^high). With none, low > high."""
    # Comparing bits vectorises where comparing floats does not. A zero wraps round to the top.
    below_smallest, largest = _MAGNITUDE, unsigned(0)
    for position in range(unsigned(start), unsigned(stop)):
        bits = np.float64(values[position]).view(np.uint64) & _MAGNITUDE
        below_smallest = bits - unsigned(1) if bits - unsigned(1) < below_smallest else below_smallest
        largest = bits if bits > largest else largest
    if largest == 0:
        return 1, 0
    smallest = unsigned(below_smallest + unsigned(1)).view(np.float64)
    return math.frexp(smallest)[1] - 1, math.frexp(unsigned(largest).view(np.float64))[1]


@helper
def _exponentiate(values: Floats, start: int, stop: int) -> tuple[float, bool]:
    """Replace logarithms by potentials, up to a scale. Returns its logarithm, and whether all fit a float."""
    # Subtracting the entry nearest to zero rounds away none of the differences between entries.
    log_scale = largest = -math.inf
    for position in range(start, stop):
        largest = values[position] if values[position] > largest else largest
        if abs(values[position]) < abs(log_scale):
            log_scale = values[position]
    if log_scale == -math.inf:
        log_scale = 0.0
    if largest - log_scale > LARGEST_EXACT_LOG:
        log_scale = largest  # so that no huge positive exponent can cancel a huge negative one
    fits = True
    for position in range(start, stop):
        difference = values[position] - log_scale
        if values[position] > -math.inf and abs(difference) > _LARGEST_LOG:
            fits, difference = False, 0.0
        values[position] = math.exp(difference)
    return log_scale, fits


@helper
def _worst_row(values: Floats, start: int, stop: int, child_states: int, child_stride: int, totals: Floats) -> float:
    """Rows whose entries lie side by side are added up together, as many as `totals` holds."""
    worst = 0.0
    for block in range(start, stop, child_states * child_stride):
        for first in range(block, block + child_stride, len(totals)):
            rows = unsigned(block + child_stride - first if block + child_stride - first < len(totals) else len(totals))
            for state in range(child_states):
                for row in range(rows):
                    totals[row] += values[unsigned(first + state * child_stride) + row]
            for row in range(rows):
                error, totals[row] = abs(totals[row] - 1.0), 0.0
                worst = error if error > worst else worst
    return worst


@kernel
def survey_tables(shapes: Shapes, tables: Tables, found: Potentials, surveyor: Integers, totals: Floats) -> None:
    """Fill `found`. The last two start at zero. `surveyor` gets one more than the first factor that has each table."""
    for factor in range(len(shapes.child)):
        table, child = tables.of_factor[factor], shapes.child[factor]
        start, stop, first = tables.bounds[table], tables.bounds[table + 1], surveyor[table] - 1
        if first >= 0:
            log_scale, low, high = found.log_scale[first], found.low[first], found.high[first]
        else:
            surveyor[table], log_scale, fits = factor + 1, 0.0, True
            if HOLDS_LOGARITHMS[tables.form[table]]:
                log_scale, fits = _exponentiate(found.values, start, stop)
            low, high = binary_range(found.values, start, stop) if fits else (-_BEYOND_FLOATS, _BEYOND_FLOATS)
        found.table_start[factor], found.log_scale[factor] = start, log_scale
        found.low[factor], found.high[factor] = low, high

        # A conditional in any other form than a plain table is normalised by construction.
        found.row_error[factor] = math.inf if child == NO_CHILD else 0.0
        if child != NO_CHILD and tables.form[table] == TABLE:
            stride, link = 1, shapes.scope_start[factor + 1] - 1
            while shapes.scope[link] != child:
                stride, link = stride * shapes.cardinalities[shapes.scope[link]], link - 1
            found.row_error[factor] = _worst_row(found.values, start, stop, shapes.cardinalities[child], stride, totals)


def survey(shapes: Shapes, tables: Tables, has_logarithms: bool) -> Potentials:
    values = tables.values.copy() if has_logarithms else tables.values
    count = len(shapes.child)
    start, low, high = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    found = Potentials(values, start, np.empty(count), low, high, np.empty(count))
    survey_tables(shapes, tables, found, np.zeros(len(tables.form), np.int64), np.zeros(_ROWS_TOGETHER))
    return found


def wide_potentials(tables: Tables, potentials: Potentials) -> Floats:
    """`potentials.values` as wide numbers, which also hold the tables that floats cannot."""
    wide, log_scale, sizes = widen(potentials.values), np.zeros(len(tables.form)), np.diff(tables.bounds)
    log_scale[tables.of_factor] = potentials.log_scale
    is_log = tables.is_log()
    wide[is_log] = widen_logs(tables.values[is_log], log_scale.repeat(sizes)[is_log])
    return wide
