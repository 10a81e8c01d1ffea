"""Telling a note or a total under a table from a case. Spreadsheets pad both, so only their looks tell."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

from ...errors import FormatError
from ...model.names import GAP_WORDS
from ...runtime.arrays import Integers
from .cells import Cells
from .headers import FIGURES, admits_no_new_text, values_of

ROWS_BESIDE_FOOTER = 200
_LONGEST_FOOTER, _CELLS_JUDGED, _AMOUNTS_FIRST_SEEN = 10, 50, 8
_CAPTION_WORD = r"((grand |sub-?)?totals?|sum|mean|average|avg|median|overall|sources?|notes?)\b(?![-_])"
_CAPTION = re.compile(rf"{_CAPTION_WORD}( ?[^\w\s].*)?|[^:]+:", re.IGNORECASE)
_STARTS_AS_CAPTION = re.compile(_CAPTION_WORD, re.IGNORECASE)  # as the name Total Recall does too
_TOTALS = frozenset(start + end for start in ("", "grand ", "sub", "sub-") for end in ("total", "totals", "total:"))
_LEAST_TELLING_SUM = 100  # one smaller number among several can be its column's sum by chance


Row = list[tuple[int, str]]  # the filled cells, each after its column


def _amounts(texts: Iterable[str]) -> list[float]:
    found = []
    for text in filter(None, texts):
        try:  # noqa: SIM105 - this runs for every cell
            found.append(float(text.replace(",", ".")))
        except ValueError:
            pass
    return list(filter(math.isfinite, found))


def _is_total(total: float, cells: Cells, column: int, rows: range) -> bool:
    """The whole column is added up only if the last few amounts leave that possible."""
    latest = _amounts(cells.texts(column, (rows[-_AMOUNTS_FIRST_SEEN:] or rows).start, rows.stop))
    if latest and (total <= max(latest) or _is_passed(total, latest, cells, column)):
        return False
    recent = _amounts(cells.texts(column, (rows[-ROWS_BESIDE_FOOTER:] or rows).start, rows.stop))
    if len(recent) - recent.count(0) < 3 or total <= max(recent):
        return False
    return math.isclose(total, math.fsum(_amounts(cells.texts(column, rows.start, rows.stop))), rel_tol=1e-6)


def _is_passed(total: float, latest: list[float], cells: Cells, column: int) -> bool:
    """Whether these amounts are already more than the total, in a column with none below 0."""
    starts = cells.first[column * cells.count : (column + 1) * cells.count]
    return sum(latest) > total * (1 + 2e-6) and not (starts == ord("-")).any()


def _has_totals(row: Row, cells: Cells, rows: range) -> bool:
    figures = [(column, cell) for column, cell in row[:_CELLS_JUDGED] if FIGURES.fullmatch(cell)]
    sums = [total for column, cell in figures for total in _amounts([cell]) if _is_total(total, cells, column, rows)]
    return len(sums) >= min(max(len(figures), 1), 2) or any(total >= _LEAST_TELLING_SUM for total in sums)


def _row(cells: Cells, named: Integers, row: int) -> Row:
    return [(column, cells.text(column, row)) for column in named[~cells.is_empty[named, row]].tolist()]


def _is_note(cells: Cells, named: Integers, at: int, recent: Integers, is_set_apart: bool) -> bool:
    """`recent` has the cases just above. A word such as NA marks a case too, unless the row has a caption."""

    def above(column: int) -> list[str]:
        return cells.texts(column, int(recent[0]), at)

    is_lacking = cells.is_empty[named, at]
    label = cells.text(first := int(named[is_lacking.argmin()]), at)
    if FIGURES.fullmatch(label) and not (label.endswith(":") or is_lacking.any()):
        return False
    if label in (texts := above(first)) or label.casefold() in GAP_WORDS:
        return False
    row, seen = _row(cells, named, at), values_of(texts)
    if _CAPTION.fullmatch(label) and not any(map(_CAPTION.fullmatch, seen)):
        return True
    if not seen or any(cell.casefold() in GAP_WORDS for _, cell in row):
        return False
    is_text = not FIGURES.fullmatch(label)
    is_odd = is_text and admits_no_new_text(seen)
    is_odd |= bool(_STARTS_AS_CAPTION.match(label)) and not any(map(_STARTS_AS_CAPTION.match, seen))
    is_short = len(row) < len(named) and not cells.is_empty[named[is_lacking, None], recent].any(axis=1).all()
    if (is_text or is_short) and _has_totals(row, cells, range(at)):
        return True
    if len(row) == 1 < len(named):
        is_wordy = len(label.split()) > max(len(text.split()) for text in seen)
        return is_odd or is_wordy or (is_set_apart and (is_text or len(recent) > 2))
    signs = is_odd + is_short + (is_set_apart and is_text)
    if signs != 1:
        return signs > 1
    texts_in = (values_of(above(column)) for column, cell in row[1:_CELLS_JUDGED] if not FIGURES.fullmatch(cell))
    return any(values and all(map(FIGURES.fullmatch, values)) for values in texts_in)  # text among numbers


def check_for_inner_totals(path: Path, cells: Cells, named: Integers) -> None:
    """Refuse the first row that is called a total, if it adds up all the rows above it, or all those below."""
    for column in named[:2].tolist():
        if not (found := cells.find(_TOTALS, column)):
            continue
        at = min(int(places[0]) for places in found.values()) - column * cells.count
        # A total for each year, say, is a category like the others.
        others = [label for label in cells.texts(column) if label and label not in found]
        if sum(map(len, found.values())) > 1 and len(set(others)) < len(others):
            continue
        if any(_has_totals(_row(cells, named, at), cells, rows) for rows in (range(at), range(at + 1, cells.count))):
            raise FormatError(
                f"{path}, row {cells.numbers[at]}: {cells.text(column, at)!r} adds up other rows, so it is no case. "
                "Delete the rows of totals."
            )


def check_for_footer(path: Path, cells: Cells, named: Integers) -> None:
    """Judge the last row, and those just above it that have fewer cells than the fullest."""
    start = max(cells.count - 2 * ROWS_BESIDE_FOOTER, 0)
    filled = len(named) - cells.is_empty[named, start:].sum(axis=0)
    cases = filled.nonzero()[0] + start
    rows = cases[cases >= cells.count - ROWS_BESIDE_FOOTER]
    if len(counts := filled[rows - start].tolist()) < 2:
        return
    first, numbers = len(counts) - 1, cells.numbers[rows]
    while first > max(len(counts) - _LONGEST_FOOTER, 1) and counts[first - 1] < max(counts[:first]):
        first -= 1
    for at in range(first, len(counts)):
        is_set_apart = bool(numbers[at - 1] - numbers[0] < at and numbers[at] > numbers[at - 1] + 1)
        if _is_note(cells, named, row := int(rows[at]), cases[cases < row][-ROWS_BESIDE_FOOTER:], is_set_apart):
            what = "is a lone cell" if counts[at] == 1 else "starts a row"
            raise FormatError(
                f"{path}, row {numbers[at]}: {_row(cells, named, row)[0][1][:40]!r} {what} under the table, unlike "
                "those above it. Delete the row if it is a note or a total. If it is a case, write NA in an empty "
                "cell, or move it up."
            )
