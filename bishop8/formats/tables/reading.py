"""Reading tables as people save them. Cells of text files and workbooks stay text, so `01` and `NA` are not altered."""

import csv
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow

from ...errors import FormatError
from ...runtime import progress
from ...runtime.arrays import Integers
from ...runtime.wording import listing
from ..files import extension, faults_named
from .cases import Names, Numbering, cases_in, index_name
from .cells import TEXT, Block, Cells
from .decimal_marks import DecimalMarks
from .footers import ROWS_BESIDE_FOOTER, check_for_footer, check_for_inner_totals
from .gaps import Gaps
from .headers import Hints, find_header, find_separator, may_be_padded
from .merged_cells import spread
from .sheets import BOOK_FAULTS, SavedBook
from .splitting import Splitter, block_of, opened

_LINES_SAMPLED = 200
_CELLS_AT_ONCE = 1 << 20


class Piece(NamedTuple):
    """Some rows, indexed by their number in the file, and the share of the file that has been read.

    `typed()` gives the same rows with the file's own types, to be copied into another file.
    """

    rows: pd.DataFrame
    typed: Callable[[], pd.DataFrame]
    progress: float


def read_pieces(path: Path, hints: Hints) -> Iterator[Piece]:
    """The table a piece at a time, with at least one piece. Only its empty cells are missing."""
    return _pieces(path, hints, None)


def read_whole(path: Path, hints: Hints, gaps: Gaps) -> pd.DataFrame:
    (piece,) = _pieces(path, hints, gaps)
    piece.rows.attrs["gap_words"] = sorted(gaps.found)
    return piece.rows


def _pieces(path: Path, hints: Hints, gaps: Gaps | None) -> Iterator[Piece]:
    """A whole column shows which of its words are gaps, so with `gaps` there is one piece."""
    with faults_named(path, csv.Error, *BOOK_FAULTS):
        if (kind := extension(path)) in (".parquet", ".pq"):
            yield from _parquet(path) if gaps is None else [_joined(_parquet(path), gaps)]
        elif kind in (".xlsx", ".xlsm"):
            yield _workbook(path, hints, gaps)
        elif kind in (".xls", ".ods"):
            raise FormatError(f"Cannot read {path}: save it as .xlsx or .csv.")
        else:
            with opened(path, hints.encoding) as file:
                yield from _delimited(file, hints, gaps)


def _joined(pieces: Iterable[Piece], gaps: Gaps) -> Piece:
    parts = []
    for piece in pieces:
        progress.report("Reading the table", piece.progress)
        parts.append(piece.rows)
    return Piece(rows := gaps.in_frame(pd.concat(parts)), rows.copy, 1.0)


def _counts_rows(labels: Any) -> bool:
    """For an index that was saved in Parquet."""
    is_plain = pyarrow.types.is_integer(labels.type) or labels.type in (pyarrow.string(), TEXT)
    return not len(labels) or (is_plain and Numbering().goes_on(labels.combine_chunks().cast(TEXT)))


def _parquet(path: Path) -> Iterator[Piece]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        total, done = file.metadata.num_rows, 0
        saved = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        columns = [name for name in file.schema_arrow.names if name not in saved]
        index: dict[str, Any] = {}
        for level in saved:
            if isinstance(level, dict):  # pandas saves evenly spaced labels as a range, and no column
                name, steps = level["name"], range(level["start"], level["stop"], level["step"])
                labels = pyarrow.chunked_array([steps if len(steps) == total else []], pyarrow.int64())
            elif level in file.schema_arrow.names:
                name, labels = None if level.startswith("__index_level_") else level, file.read([level])[level]
            else:
                continue
            if len(labels) == total and (name is not None or len(saved) > 1 or not _counts_rows(labels)):
                index[index_name([*index, *columns]) if name in (None, *columns) else str(name)] = labels
        size = max(_CELLS_AT_ONCE // max(file.metadata.num_columns, 1), 1)
        for batch in file.iter_batches(size) if total else [file.read()]:
            count = len(batch)
            cells = pyarrow.table(
                [*(labels.slice(done, count) for labels in index.values()), *map(batch.column, columns)],
                [*index, *columns],
            )
            # With a gap, pandas would turn whole numbers into floats, and round long identifiers.
            rows = _frame(cells, done, lambda kind: pd.ArrowDtype(kind) if pyarrow.types.is_integer(kind) else None)
            yield Piece(rows, partial(_frame, cells, done, pd.ArrowDtype), (done := done + count) / max(total, 1))


def _frame(cells: Any, done: int, dtype_of: Callable[[Any], Any]) -> pd.DataFrame:
    return cells.to_pandas(types_mapper=dtype_of).set_axis(pd.RangeIndex(done + 1, done + 1 + len(cells), name="row"))


def _workbook(path: Path, hints: Hints, gaps: Gaps | None) -> Piece:
    sheets = (book := SavedBook(path)).written
    samples = {
        name: [list(map(_cell_text, row)) for row in rows[:_LINES_SAMPLED]] for name, (rows, _) in sheets.items()
    }
    names = [name for name, sample in samples.items() if any(map(any, sample)) and hints.sheet in (None, name)]
    names = [name for name in names if any(map(hints.names_in, samples[name]))] or names
    if len(names) != 1:
        raise FormatError(
            f"{path} has the sheets {listing(sheets)}. Name one that holds the table, with sheet= (--sheet)."
        )
    rows, blocks = book.cells(names[0], str(path)), sheets[names[0]][1]
    width = max(map(len, rows))
    grid = [[*map(_cell_text, row), *[""] * (width - len(row))] for row in rows]
    start, header = find_header(path, grid[:_LINES_SAMPLED], hints)
    values = [[*(cell.value for cell in row), *[None] * (width - len(row))] for row in rows]
    start = spread(path, blocks, start, header, grid, values)
    cells = Cells.trimmed([block := block_of(path, grid[start:], width, start)])
    columns = _names(header, [cells])
    cells, _ = cases_in(path, cells, block.lengths, columns, are_lines_gaps=True)
    is_text = np.array([[isinstance(value, str) for value in values[number - 1]] for number in cells.numbers], bool)
    cells = DecimalMarks(path, None, hints.decimal, columns).settled(cells, is_text.reshape(-1, width).T.copy())
    check_for_footer(path, cells, named := _named(columns))
    check_for_inner_totals(path, cells, named)
    table = _table(cells, columns, gaps)

    def typed() -> pd.DataFrame:
        kept = [at for at, name in enumerate(columns) if name]
        own = [[values[n][at] if grid[n][at] else None for at in kept] for n in table.index - 1]
        return pd.DataFrame(own, table.index, table.columns, dtype=object)

    return Piece(table, typed, 1.0)


def _cell_text(cell: Any) -> str:
    if isinstance(value := cell.value, bool):
        return str(value).upper()  # as the spreadsheet shows it
    return "" if value is None else str(int(value) if isinstance(value, float) and value.is_integer() else value)


class _Text(NamedTuple):
    """A text file whose top has been read. `parts` has its rows, some at a time, with each one's count of cells."""

    header: list[str]
    are_lines_gaps: bool
    parts: Iterator[tuple[Cells, Integers, bool]]  # and whether it is the last


def _text(file: Splitter, hints: Hints, most_cells: float) -> _Text:
    text = "".join(lines := file.lines(_LINES_SAMPLED))
    file.separator = find_separator(file.path, lines, text, hints)
    top, is_bare = file.rows(lines, least=_LINES_SAMPLED), not may_be_padded(text, file.separator)
    start, header = find_header(file.path, top[:_LINES_SAMPLED], hints, is_bare)
    width = max(len(top[start - 1]) if start else len(header), 1)
    short = (line for line, row in zip(lines, top, strict=True) if len(row) < width)
    if len(lines) > len(top) or ('"' in text and min(map(len, top)) < width and any('"' in line for line in short)):
        file.rows(lines, width)  # now that the width is known, a stray quote can show

    def parts() -> Iterator[tuple[Cells, Integers, bool]]:
        # Where more follows, Arrow splits plain rows again sooner than they are copied to it.
        is_plain = most_cells == math.inf and not file.has_ended and len(lines) == len(top)
        if is_plain and set(map(len, top[start:])) == {len(header)}:
            blocks, count, rest = [], 0, file.blocks(len(header), width, start, lines[start:])
        else:
            blocks, count = [block_of(file.path, top[start:], len(header), start)], len(top) - start
            rest = file.blocks(len(header), width, len(top))
        for block in chain(rest, [None]):
            if block is None or count >= max(most_cells / len(header), _LINES_SAMPLED):
                yield Cells.trimmed(blocks), np.concatenate([each.lengths for each in blocks]), block is None
                blocks, count = [], 0
            if block is not None:
                blocks.append(block)
                count += len(block.numbers)
                if most_cells == math.inf and not file.has_ended:
                    progress.report("Reading the table", file.progress)

    # With one column, a gap is saved as an empty line, unless such a line follows every row.
    return _Text(header, len(header) == 1 and any(top[start::2]), parts())


def _delimited(file: Splitter, hints: Hints, gaps: Gaps | None) -> Iterator[Piece]:
    is_whole = gaps is not None or not file.path.is_file()  # a pipe cannot be read again
    path, text = file.path, _text(file, hints, math.inf if is_whole else _CELLS_AT_ONCE)
    cells, lengths, is_last = next(text.parts)
    again = None if is_last else partial(_parts_again, path, hints)
    names = _names(text.header, again() if again else [cells])
    marks, named = DecimalMarks(path, file.separator, hints.decimal, names, again), _named(names)
    # A piece waits until another case turns up, since the last rows may be notes, or only padding.
    waiting: Cells | None = None
    before: list[Block] = []
    while True:
        cases, empty = cases_in(path, cells, lengths, names, text.are_lines_gaps)
        if cases.count or waiting is None:
            cases = marks.settled(cases)
            if waiting is not None and waiting.count:
                if not before:
                    check_for_inner_totals(path, waiting, named)
                yield Piece(rows := _table(waiting, names, gaps), rows.copy, file.progress)
                before = [waiting.tail(ROWS_BESIDE_FOOTER)]
            waiting = cases
        if is_last:
            break
        cells, lengths, is_last = next(text.parts)
        if len(empty):
            padding = Block.of([[""] * len(names)] * len(empty), len(names), empty)
            cells, lengths = Cells.trimmed([padding, cells.tail(cells.count)]), np.append(padding.lengths, lengths)
    check_for_footer(path, Cells.trimmed([*before, waiting.tail(waiting.count)]) if before else waiting, named)
    if not before:
        check_for_inner_totals(path, waiting, named)
    yield Piece(rows := _table(waiting, names, gaps), rows.copy, 1.0)


def _parts_again(path: Path, hints: Hints) -> Iterator[Cells]:
    with opened(path, hints.encoding) as file:
        yield from (cells for cells, _, _ in _text(file, hints, _CELLS_AT_ONCE).parts)


def _names(header: list[str], parts: Iterable[Cells]) -> Names:
    """The `parts` are read only if the first column has no name."""
    return [header[0] or (None if all(map(Numbering().goes_on_in, parts)) else index_name(header)), *header[1:]]


def _named(names: Names) -> Integers:
    return np.array([at for at, name in enumerate(names) if name], np.int64)


def _table(cells: Cells, names: Names, gaps: Gaps | None) -> pd.DataFrame:
    return cells.frame(names, cells.is_empty if gaps is None else gaps.in_cells(cells, names))
