"""From the cells of an estimator's table to the answers of `WholeRows`, a part of the rows at a time."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...model.scales import Scale
from ...model.variables import Variables
from ...runtime import memory, progress
from ...runtime.arrays import Flags, Floats
from ...tabular.numbered import Columns
from ..columns.lines import FLAT, Line, follow, packed
from ..columns.new_cells import new_codes
from .whole_rows import Arrays, WholeRows

_CELLS_AT_ONCE, _FEWEST_ROWS, _WORTH_CHECKING = 1 << 16, 256, 1 << 23


def _is_plain(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


class Predictor(Arrays):
    """For tables with these `columns`, among which the target is not. `known` has the columns with states.

    The variables of `rows` are those, then the heaps of the numbers in `heaped`, then all the numbers in `scales`.
    """

    def __init__(
        self, rows: WholeRows, columns: Sequence[Hashable], known: Variables, declared: Collection[int | None],
        scales: Mapping[Hashable, Scale], heaped: Sequence[Hashable],
    ) -> None:  # fmt: skip
        places = {name: at for at, name in enumerate(columns)}
        self._rows, self._known, self._declared, self._columns = rows, known, declared, columns
        names = [*known.names, *heaped, *scales]
        lines = [Line.of_states(known.state_matcher(at), at in declared) for at in range(len(known))]
        for heap in (scales[name].heap or 0.0 for name in heaped):
            lines.append(Line(np.array([0, heap, np.nextafter(heap, np.inf)]), np.array([0.0, 1, 0]), np.zeros(3)))
        lines += map(Line.of_scale, scales.values())
        # By variable, its column; or -1 for the target.
        self._sources = np.array([places.get(name, -1) for name in names])
        lines = [FLAT if source < 0 else line for source, line in zip(self._sources, lines, strict=True)]
        self._has_line = np.array([line is not None for line in lines])
        self._starts, self._lines = packed([line or FLAT for line in lines])
        self._is_read = self._sources >= 0
        self._step = max(_CELLS_AT_ONCE // max(len(names), rows.size * (1 + len(scales)) // 4), _FEWEST_ROWS)

    def __call__(self, table: Any, width: int) -> tuple[Floats, Flags]:
        """For a DataFrame, or an array of numbers.

        The answers as [row, `width`], and the rows for which they mean nothing, since some cell needs more care.
        """
        count, sources, is_array = len(table), self._sources, isinstance(table, np.ndarray)
        if count * width > _WORTH_CHECKING:
            memory.require(8.0 * count * width, "The predictions")
        found, is_odd = np.empty((count, width)), np.ones(count, bool)
        kinds = [True] * table.shape[1] if is_array else list(map(_is_plain, table.dtypes.tolist()))
        is_plain, is_direct = np.array(kinds, bool), np.array([*kinds, False])[sources] & self._has_line
        others = (self._is_read & ~is_direct).nonzero()[0].tolist()
        if others and others[-1] >= len(self._known):  # numbers as text
            return found, is_odd
        if is_array and others:
            table = pd.DataFrame(table, columns=self._columns, copy=False)
        codes = {
            at: new_codes(Columns(table, False)[table.columns[sources[at]]], self._known, at, at in self._declared)
            for at in others
        }
        if not is_plain.all():
            table, sources = table.iloc[:, is_plain], is_plain.cumsum()[sources] - 1
        values = table if isinstance(table, np.ndarray) else table.to_numpy(np.float64)
        sources, room = sources[is_direct], self._rows.room(count)
        for start in range(0, count, self._step):
            progress.report("Predicting", start / count)
            part = slice(start, start + self._step)
            cells = np.zeros((len(is_direct), len(own := values[part])))
            cells[is_direct] = own.T[sources]
            is_odd[part] = follow(cells, self._starts, self._lines)
            for at, states in codes.items():
                cells[at] = np.maximum(states[part], 0)
                is_odd[part] |= states[part] < 0
            found[part] = self._rows.answers(cells, room).T
        return found, is_odd
