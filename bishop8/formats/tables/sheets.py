"""The cells of xlsx workbooks, in and out. No text becomes a formula or a date, and no number is rounded."""

import json
import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...errors import FormatError, TooLargeError
from ...runtime.termination import if_terminated
from ...runtime.wording import byte_size
from .merged_cells import Block, merged_blocks

MOST_SHEET_ROWS, MOST_SHEET_COLUMNS, MOST_CELL_CHARACTERS = 1_048_576, 16_384, 32_767
MOST_WORKBOOK_BYTES = 1_000_000_000  # once unzipped
BOOK_FAULTS = ValueError, KeyError, SyntaxError, zipfile.BadZipFile  # what openpyxl raises for a damaged file

_SHEET_DIGITS = 15
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

Sheets = dict[str, tuple[list[list[Any]], list[Block]]]  # by name: the rows of cells, and the merged blocks


class SavedBook:
    """`written` has each sheet with its formulas."""

    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_WORKBOOK_BYTES:
                raise TooLargeError(
                    f"{path} unzips to more than {byte_size(MOST_WORKBOOK_BYTES)}. Save it as CSV or Parquet."
                )
        self._path = path
        self.written = self._sheets(data_only=False)

    def _sheets(self, data_only: bool) -> Sheets:
        from openpyxl import load_workbook

        with closing(load_workbook(self._path, read_only=True, data_only=data_only)) as book:
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs write wrong ones
            return {sheet.title: ([*map(list, sheet.iter_rows())], merged_blocks(sheet)) for sheet in book.worksheets}

    @cached_property
    def _computed(self) -> Sheets:
        return self._sheets(data_only=True)

    def cells(self, name: str, place: str) -> list[list[Any]]:
        """A sheet with the saved values of its formulas. An error in a cell is refused, except for #N/A."""
        rows = written = self.written[name][0]
        if any(cell.data_type == "f" for row in written for cell in row):
            rows = self._computed[name][0]
        for source, cell in zip(chain(*written), chain(*rows), strict=True):
            if cell.data_type == "e" and cell.value != "#N/A":
                raise FormatError(f"{place}: the cell {source.coordinate} holds the error {cell.value}.")
            if source.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise FormatError(
                    f"{place}: the formula in {source.coordinate} has no value. Open the file and save it."
                )
        return rows


def as_text(value: object) -> str:
    """Lists and records become JSON, since the text of a long array leaves out its middle."""
    if isinstance(value, list | dict | np.ndarray):
        return json.dumps(
            value, ensure_ascii=False, default=lambda part: part.tolist() if isinstance(part, np.ndarray) else str(part)
        )
    return str(value)


def fits_a_sheet(value: Any) -> bool:
    """Whether a spreadsheet holds this as it is. It has 15 digits, milliseconds, no zones and no days before 1900."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= _SHEET_DIGITS
    if isinstance(value, timedelta):
        return not value % timedelta(milliseconds=1)
    if isinstance(value, date | time):
        is_finer = getattr(value, "microsecond", 0) % 1000 or getattr(value, "nanosecond", 0)
        return not (is_finer or getattr(value, "tzinfo", None) or getattr(value, "year", 1900) < 1900)
    return value is None


def new_cell(sheet: Any, value: Any) -> Any:
    """What a spreadsheet would alter is written as text."""
    from openpyxl.cell.cell import WriteOnlyCell

    is_text = not fits_a_sheet(value)
    if not (is_text or isinstance(value, float)):
        return WriteOnlyCell(sheet, value)
    text, stray = as_text(value), None
    if is_text and ((stray := _NOT_XML.search(text)) or len(text) > MOST_CELL_CHARACTERS):
        what = f"the character {stray[0]!r}" if stray else f"more than {MOST_CELL_CHARACTERS:,} characters"
        raise FormatError(f"a workbook cannot hold {what}.")
    written = WriteOnlyCell(sheet, text)
    # Left to itself, openpyxl takes text that starts with '=' for a formula, and drops a float's last digit.
    written.data_type = "s" if is_text else "n"
    return written


def _remove_sheet_files() -> None:
    """openpyxl holds a sheet's rows in a temporary file of its own until the book is saved."""
    from openpyxl.worksheet._writer import ALL_TEMP_FILES

    for name in ALL_TEMP_FILES:
        Path(name).unlink(missing_ok=True)


@contextmanager
def new_book(path: Path | BinaryIO) -> Iterator[Any]:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    with if_terminated(_remove_sheet_files):
        try:
            yield book
        except BaseException:
            with suppress(Exception):  # a sheet that failed fails again, which must not hide the cause
                book.save(path)  # closes the sheets' own temporary files
            raise
        book.save(path)
