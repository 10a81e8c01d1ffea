"""A table as discrete variables and coded cells, on this machine or spread over a Dask cluster."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial, reduce
from itertools import chain, compress
from operator import add
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ...errors import EvidenceError, ModelError
from ...model.documentation import UNDOCUMENTED, Documentation
from ...model.names import UNOBSERVED
from ...model.variables import States, Variables
from ...runtime.arrays import Flags, Floats, Integers
from ...runtime.wording import listing
from ...tabular.cells import Encoder, numbers_at
from ...tabular.columns import checked_table, is_dask, match_columns
from ...tabular.numbered import Columns, labels_in
from ...tabular.weights import Part, all_weights, split_weights, weight_columns
from .judging import MOST_STATES, Survey, states_of, survey_of

Result = TypeVar("Result")
Missing = Literal["refuse", "drop"]

_ADVICE = "Drop it, or cut it into a few bins, as learn does. If those really are its states, make it a categorical."
# A table is read and counted in parts of so many cells, which bounds the memory that takes.
_CELLS_AT_ONCE = 1 << 20


def drops_gaps(missing: str) -> bool:
    if missing not in ("refuse", "drop"):
        raise ModelError(f"missing is 'refuse' or 'drop', not {missing!r}.")
    return missing == "drop"


class Rows(NamedTuple):
    """Some rows as positions of states, [variable, row]. Without `weights`, each counts once.

    Real variables have their `numbers`, [component, row], with NaN for a gap.
    """

    codes: Integers
    weights: Floats | None = None
    numbers: Floats | None = None

    def where(self, rows: Any) -> "Rows":
        return Rows(*(None if each is None else each[..., rows] for each in self))  # type: ignore[arg-type]

    @property
    def has_gaps(self) -> Flags:
        lacks_state = self.codes.min(axis=0, initial=0) < 0
        return lacks_state if self.numbers is None else lacks_state | np.isnan(self.numbers).any(axis=0)

    @property
    def total(self) -> float:
        return float(self.codes.shape[1] if self.weights is None else self.weights.sum())


def _spans(rows: int, columns: int) -> Iterator[slice]:
    step = max(_CELLS_AT_ONCE // max(columns, 1), 1 << 12)
    return (slice(start, start + step) for start in range(0, max(rows, 1), step))


def _counted_rows(count: int, width: int, weights: Floats | None) -> Iterator[tuple[Any, Floats | None]]:
    """Those of each part, or None for all, and their weights. Leaving out rows of weight zero makes a copy."""
    if weights is not None and not weights.all():
        counted = np.flatnonzero(weights)
        for rows in map(counted.__getitem__, _spans(len(counted), width)):
            yield rows, weights[rows]
    elif count * width <= _CELLS_AT_ONCE:
        yield None, weights
    else:
        for span in _spans(count, width):
            yield span, None if weights is None else weights[span]


def parts_of(table: pd.DataFrame, weights: Floats | None) -> Iterator[Part]:
    """The rows that count, a part at a time."""
    for rows, own in _counted_rows(len(table.index), len(table.columns), weights):
        if isinstance(rows, np.ndarray):
            yield table.iloc[rows[0] : rows[-1] + 1].iloc[rows - rows[0]], own
        else:
            yield table if rows is None else table.iloc[rows], own


_Part = tuple[Columns, Floats | None]


def columns_of(table: pd.DataFrame) -> Columns:
    """Their numbering is kept only where that takes little memory."""
    return Columns(table, len(table.index) * len(table.columns) <= _CELLS_AT_ONCE)


def _parts(whole: Columns, weights: Floats | None) -> Iterator[_Part]:
    for part, own in parts_of(whole.table, weights):
        yield whole if part is whole.table else Columns(part, False), own


def _spread_part(table: pd.DataFrame, weights: Any, variables: list[Hashable]) -> _Part:
    part, own = split_weights(table, weights, variables)
    return Columns(part, False), own


def _surveys(part: _Part, names: Sequence[Hashable]) -> list[Survey]:
    columns, weights = part
    return [survey_of(columns[name], weights, columns.table, 10 * MOST_STATES) for name in names]


def every_state(
    columns: Columns, weights: Floats | None, name: Hashable, keep_case: bool
) -> tuple[States, dict[str, str]]:
    """A column's values as states, however many there are; and the spellings that are read as others."""
    whole = columns[name]
    surveys = [
        survey_of(whole if rows is None else whole.taken(rows), own, columns.table, None)
        for rows, own in _counted_rows(columns.count, 1, weights)
    ]
    return states_of(name, surveys, None, keep_case=keep_case)


def code_type(known: Variables) -> Any:
    """The narrowest type that holds any state's position, or a gap."""
    return np.int8 if max(known.cardinalities.tolist(), default=0) < 128 else np.int32


def _coded(part: _Part, known: Variables, encode: Encoder, reals: Sequence[Hashable | None], drop_gaps: bool) -> Rows:
    """`reals` has the column of each real component, if it has one."""
    (table, weights), count = part, part[0].count
    codes = found = encode(table, code_type(known))
    if len(found) < len(known):
        codes = np.full((len(known), count), UNOBSERVED, found.dtype)
        codes[list(encode.columns)] = found
    numbers = [np.full(count, np.nan) if name is None else numbers_at(table.table, name) for name in reals]
    rows = Rows(codes, weights, np.array(numbers) if reals else None)
    return rows.where(~rows.has_gaps) if drop_gaps else rows


def _gathered(parts: Iterator[Rows], count: int) -> Rows:
    """Parts of at most `count` rows in all, copied one at a time, so that the codes are never held twice."""
    if (rows := next(parts)).codes.shape[1] < count:
        whole, end = Rows(*(None if a is None else np.empty((*a.shape[:-1], count), a.dtype) for a in rows)), 0  # type: ignore[arg-type]
        for part in chain([rows], parts):
            place = slice(end, end := end + part.codes.shape[1])
            for into, own in zip(whole, part, strict=True):
                if into is not None:
                    into[..., place] = own
        rows = whole.where(slice(end))
    return Rows(np.ascontiguousarray(rows.codes), *rows[1:])


def _tally(rows: Rows) -> tuple[Integers, Any, int, float]:
    lacking_numbers = np.zeros(0, np.int64) if rows.numbers is None else np.isnan(rows.numbers).sum(axis=1)
    is_gap = rows.codes < 0
    lacking = is_gap.sum(axis=1) if np.count_nonzero(is_gap) else np.zeros(len(is_gap), np.int64)
    return lacking, lacking_numbers, rows.codes.shape[1], rows.total


class Data:
    """Cells as positions of states, a row for each variable. A variable without a column is missing throughout.

    `names` are the variables, by default all columns. `declared` gives the states of some; the others' are found.
    Beside spare columns, which may be misnamed, only the variables in `hidden` may lack a column.
    `reals` labels the components of the real variables. `total` is the sum of the weights of the `row_count` rows.
    With `only_states` it has its `variables`, and no rows. The `table` may be `Columns` that have been read before.
    """

    def __init__(
        self,
        table: Any,
        names: Iterable[Hashable] | None = None,
        declared: Mapping[Any, States] | None = None,
        drop_gaps: bool = False,
        advice: str = _ADVICE,
        hidden: Collection[Hashable] = (),
        weights: Any = None,
        documentation: Documentation = UNDOCUMENTED,
        reals: Sequence[Hashable] = (),
        only_states: bool = False,
    ) -> None:
        whole = table if isinstance(table, Columns) else None
        table, names = checked_table(table) if whole is None else whole.table, None if names is None else list(names)
        asked, self.reals = [*(names or ()), *reals], reals
        unused = weight_columns(table, weights, asked)
        present = [column for column in labels_in(table.columns) if column not in unused]
        names, states = present if names is None else names, dict(declared or {})
        if not (names or reals):
            raise EvidenceError("The table has no columns.")
        everyone = [*names, *reals]
        columns = match_columns(Variables(everyone, [()] * len(everyone), documentation=documentation), present)
        if lacking := [name for at, name in enumerate(names) if at not in columns and name not in states]:
            raise EvidenceError(
                f"The table has no column for {listing(lacking)}. To learn a hidden variable, give its states=."
            )
        self.hidden = [name for at, name in enumerate(everyone) if at not in columns]
        used = set(columns.values())
        spare = [column for column in present if column not in used]
        if spare and (unmatched := [name for name in self.hidden if name not in hidden]):
            raise EvidenceError(
                f"The table has no column for {listing(unmatched)}, and the graph no node for {listing(spare)}. "
                "Rename a column that is misnamed. To learn hidden variables, drop the spare columns."
            )
        self.is_spread = is_dask(table)
        if self.is_spread:
            import dask

            split = dask.delayed(partial(_spread_part, weights=weights, variables=asked))
            self._parts: Iterable[Any] = list(map(split, table.to_delayed()))
        else:
            table, weights = all_weights(table, weights, asked)
            whole = whole if whole is not None and whole.table is table else columns_of(table)
            self._parts = _parts(whole, weights)
        columns, real_columns = dict(each for each in columns.items() if each[0] < len(names)), columns
        if unknown := [at for at in columns if names[at] not in states]:
            surveys = self.each(partial(_surveys, names=[columns[at] for at in unknown]))
            for at, found in zip(unknown, zip(*surveys, strict=True), strict=True):
                states[names[at]] = states_of(names[at], found, advice, self.is_spread)[0]
        self.variables = Variables(names, [states[name] for name in names], documentation=documentation)
        if only_states:
            return
        encode = partial(
            _coded, known=self.variables, encode=Encoder(self.variables, columns.values()), drop_gaps=drop_gaps,
            reals=list(map(real_columns.get, range(len(names), len(everyone)))),
        )  # fmt: skip
        if self.is_spread:
            self._count(list(dask.persist(*map(dask.delayed(encode), self._parts))))
        else:
            assert whole is not None
            count = len(table) if weights is None else np.count_nonzero(weights)
            self._hold(_gathered(map(encode, _parts(whole, weights)), int(count)))

    def _hold(self, rows: Rows) -> None:
        self._rows, spans = rows, list(_spans(*rows.codes.shape[::-1]))
        self._count(list(map(rows.where, spans)) if spans[1:] else [rows])

    def _count(self, parts: list[Any]) -> None:
        self._parts = parts
        totals = (reduce(add, each) for each in zip(*self.each(_tally), strict=True))
        self.gaps, self.number_gaps, self.row_count, self.total = totals
        self.has_gaps = bool(np.count_nonzero(self.gaps) or np.count_nonzero(self.number_gaps))

    def require_whole_numbers(self) -> None:
        if self.hidden:
            raise EvidenceError(f"The table has no column for {listing(self.hidden)}.")
        if gappy := list(compress(self.reals, self.number_gaps)):
            raise EvidenceError(
                f"There are missing cells in {listing(gappy)}. Pass missing='drop' to leave out those rows, or give "
                "a Gaussian network to fit, which keeps them."
            )

    def with_rows(self, rows: Rows) -> "Data":
        """Other rows on the same variables."""
        data = copy(self)
        data._hold(rows)
        return data

    @classmethod
    def complete(
        cls, table: Any, missing: str, declared: Mapping[Any, States] | None = None, weights: Any = None
    ) -> "Data":
        """Data for scoring structures, all of which must be judged on the same rows."""
        data = cls(table, None, declared, drops_gaps(missing), weights=weights)
        if data.has_gaps:
            columns = (
                f"{name!r} ({count:,})" for name, count in zip(data.variables.names, data.gaps, strict=True) if count
            )
            raise EvidenceError(
                f"There are missing cells in {listing(columns, 20, quote=False)}. The evidence for a structure needs "
                "complete rows: pass missing='drop' (--drop-incomplete) to leave out the others. "
                "learn_structure keeps them with missing='em'."
            )
        if missing == "drop" and data.row_count == 0:
            raise EvidenceError("No row is complete, so dropping the others would leave nothing.")
        return data

    def each(self, job: Callable[[Any], Result]) -> list[Result]:
        """Run a job on every partition, wherever that is."""
        if not self.is_spread:
            return [job(part) for part in self._parts]
        import dask

        return list(dask.compute(*map(dask.delayed(job), self._parts)))

    @property
    def rows(self) -> Rows:
        if self.is_spread:
            raise EvidenceError(
                "Searching over structures needs a pandas DataFrame. Use compute(), on a sample if need be."
            )
        return self._rows


def cell_keys(codes: Integers, variables: Sequence[int], shape: Sequence[int]) -> Integers:
    """Each row's place in a table over some variables, the last changing fastest. It must fit in 62 bits."""
    keys = np.zeros(codes.shape[1], np.int64)
    for variable, count in zip(variables, shape, strict=True):
        keys *= count
        keys += codes[variable]
    return keys
