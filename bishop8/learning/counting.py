"""The counts of every variable's states in each cell of a table over some others, from one pass over the rows."""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import uint64 as unsigned

from ..model.variables import Variables
from ..runtime import memory
from ..runtime.arrays import Floats, Integers
from ..runtime.compiling import kernel
from .data import Rows

_WORTH_CHECKING = 1 << 26
_ROWS_PER_CALL = (1 << 16) - 1  # so that a tally fits 16 bits
# The most bytes spent on counting rows the quick way. Further rows are counted a cell at a time.
_INDICATOR_BYTES = 1 << 24
_WORD = 64
_ROWS_SAMPLED = 128


@intrinsic
def _add_bits(_typing: Any, tallies: Any, _place: Any, _word: Any) -> Any:
    """Add each bit of a word to one of the 64 tallies from a place on, in a few vector instructions."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        array, place, word = arguments
        lanes = ir.VectorType(context.get_data_type(tallies.dtype), _WORD)
        first = builder.gep(context.make_array(tallies)(context, builder, array).data, [place])
        address = builder.bitcast(first, lanes.as_pointer())
        bits = builder.zext(builder.bitcast(word, ir.VectorType(ir.IntType(1), _WORD)), lanes)
        builder.store(builder.add(builder.load(address, align=1), bits), address, align=1)

    return types.void(tallies, types.int64, types.int64), generate


@kernel
def _set_indicators(codes: Integers, state_start: Integers, first_row: int, bits: Integers) -> None:
    for variable in range(len(codes)):
        first, column = state_start[variable], codes[variable, first_row:]
        for row in range(unsigned(bits.shape[1])):
            state = first + column[row]
            bits[unsigned(state >> 6), row] |= 1 << (state & 63)


@kernel
def _count_by_cell(
    cells: Integers, bits: Integers, common: int, totals: Integers, rows: Integers, tallies: Integers
) -> None:
    """Adding whole rows of indicators counts every other variable at once.

    The rows of the `common` cell are passed over: it gets what the other cells leave of the `totals`.
    """
    count, width = 0, tallies.shape[1]
    for row in range(unsigned(len(cells))):
        rows[unsigned(count)] = row
        count += cells[row] != common
    for word in range(len(bits)):
        for at in range(unsigned(count)):
            _add_bits(tallies, cells[rows[at]] * width + _WORD * word, bits[word, rows[at]])
    for cell in range(len(tallies)):
        for state in range(unsigned(width)):
            totals[state] -= tallies[cell, state]
    for state in range(unsigned(width)):
        tallies[common, state] = totals[state]


@kernel
def _count_weighted(cells: Integers, codes: Integers, weights: Floats, first_state: int, counts: Floats) -> None:
    for row in range(len(cells)):
        counts[unsigned(cells[row]), unsigned(first_state + codes[row])] += weights[row]


@kernel
def _extend_cells(cells: Integers, count: int, codes: Integers) -> None:
    for row in range(len(cells)):
        cells[row] = cells[row] * count + codes[row]


def _renumbered(cells: Integers, cell_count: int) -> Integers:
    if cell_count > 100 * len(cells):
        return np.unique(cells, return_inverse=True)[1]
    return (np.cumsum(np.bincount(cells, minlength=1) > 0) - 1)[cells]


def _without_lone_rows(cells: Integers) -> tuple[Integers, int, int]:
    """The cells renumbered without the empty ones, their number, and how many rows are alone. Those share cell 0."""
    sizes = np.bincount(cells)
    lone_rows, is_shared = int(np.count_nonzero(sizes == 1)), sizes > 1
    numbers = is_shared.cumsum() - (lone_rows == 0)
    return (numbers * is_shared).take(cells), int(numbers[-1]) + 1, lone_rows


def _aligned_zeros(rows: int, width: int) -> Integers:
    """Tallies whose vectors do not straddle the processor's cache lines."""
    spare = np.zeros(rows * width + 32, np.uint16)
    start = -spare.ctypes.data % 64 // 2
    return spare[start : start + rows * width].reshape(rows, width)


class Counts(NamedTuple):
    """`table[cell, first_state:]` has the states of the variables asked for, one after another.

    Empty cells may be left out. So may those of one row, each of which has a count of one for every variable.
    """

    table: Floats
    first_state: int
    lone_rows: int = 0


class Counter:
    """Counts complete rows. Equal weights are left out of the counts, which are then to be multiplied by `scale`."""

    def __init__(self, known: Variables, rows: Rows) -> None:
        self._known, self._codes, weights = known, np.ascontiguousarray(rows.codes), rows.weights
        is_even = weights is None or not len(weights) or weights.min() == weights.max()
        self._weights = None if is_even else weights
        self.scale = float(weights[0]) if is_even and weights is not None and len(weights) else 1.0
        self._words = -(-int(known.state_start[-1]) // _WORD)
        self._quick_rows = min(self._codes.shape[1], _INDICATOR_BYTES // (8 * self._words)) if is_even else 0
        self._blocks = [
            self._indicators(slice(row, min(row + _ROWS_PER_CALL, self._quick_rows)))
            for row in range(0, self._quick_rows, _ROWS_PER_CALL)
        ]

    def _indicators(self, rows: slice) -> tuple[slice, Integers, Integers]:
        """Some rows, a bit for each state of theirs as [word, row], and each state's total."""
        bits = np.zeros((self._words, rows.stop - rows.start), np.int64)
        _set_indicators(self._codes, self._known.state_start, rows.start, bits)
        tallies, cells = _aligned_zeros(2, _WORD * self._words), np.zeros(bits.shape[1], np.int64)
        _count_by_cell(cells, bits, 1, np.zeros_like(tallies[0]), np.empty(len(cells), np.uint16), tallies)
        return rows, bits, tallies[0]

    def _cells(self, variables: tuple[int, ...], rows: slice) -> tuple[Integers, int]:
        """Some rows' cells in a table over the variables, and the number of cells."""
        codes = self._codes[:, rows]
        cells, cell_count = np.zeros(codes.shape[1], np.int64), 1
        for variable in variables:
            count = int(self._known.cardinalities[variable])
            _extend_cells(cells, count, codes[variable])
            cell_count *= count
            if cell_count > self._codes.shape[1]:  # most cells are empty, so number only those that are not
                cells = _renumbered(cells, cell_count)
                cell_count = int(cells.max(initial=0)) + 1
        return cells, cell_count

    def cell_count(self, variables: tuple[int, ...]) -> int:
        return math.prod(self._known.cardinalities[list(variables)].tolist())

    def counts(self, variables: tuple[int, ...], first: int, end: int) -> Counts:
        """The counts of the variables from `first` to before `end`, in the cells of a table over `variables`."""
        cell_count, row_count, start = self.cell_count(variables), self._codes.shape[1], self._known.state_start
        words = slice(int(start[first]) // _WORD, -(-int(start[end]) // _WORD))
        states, width = slice(_WORD * words.start, _WORD * words.stop), _WORD * (words.stop - words.start)
        is_one_block = len(self._blocks) == 1 and self._quick_rows == row_count
        numbered, lone_rows = None, 0
        if cell_count > row_count or (is_one_block and cell_count * width > 4 * row_count):
            numbered, cell_count = self._cells(variables, slice(None))
            if is_one_block and self.scale == 1:
                numbered, cell_count, lone_rows = _without_lone_rows(numbered)
        if (size := 10.0 * cell_count * width) > _WORTH_CHECKING:
            memory.require(size, "The counts of columns with so many states")

        def cells(rows: slice) -> Integers:
            """Only renumbering needs the cells of all rows at once."""
            return self._cells(variables, rows)[0] if numbered is None else numbered[rows]

        def tallied(rows: slice, bits: Integers, totals: Integers) -> Integers:
            own, tallies = cells(rows), _aligned_zeros(cell_count, width)
            common = np.bincount(own[:: len(own) // _ROWS_SAMPLED + 1]).argmax()
            _count_by_cell(own, bits[words], common, totals[states].copy(), np.empty(len(own), np.uint16), tallies)
            return tallies

        if is_one_block:
            return Counts(tallied(*self._blocks[0])[int(lone_rows > 0) :], start[first] - states.start, lone_rows)
        counts = np.zeros((cell_count, width))
        for block in self._blocks:
            counts += tallied(*block)
        for row in range(self._quick_rows, row_count, _ROWS_PER_CALL):
            rows = slice(row, row + _ROWS_PER_CALL)
            own = cells(rows)
            weights = np.ones(len(own)) if self._weights is None else self._weights[rows]
            for column, first_state in zip(self._codes[first:end, rows], start[first:end] - states.start, strict=True):
                _count_weighted(own, column, weights, first_state, counts)
        return Counts(counts, start[first] - states.start)
