"""Writing a Bayesian or decision network as a workbook."""

import io
import math
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import count, product
from typing import Any, BinaryIO

import numpy as np
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter, quote_sheetname
from openpyxl.worksheet.hyperlink import Hyperlink

from ...errors import FormatError, TooLargeError
from ...model.checks import ROUNDING
from ...model.evidence import Likelihood, OneOf
from ...model.intervals import Interval
from ..networks.outgoing import Family, Outgoing
from ..tables.sheets import MOST_SHEET_COLUMNS, MOST_SHEET_ROWS, fits_a_sheet, new_book, new_cell
from .layout import CASES, HEADERS, MODEL, NODES, STATES, parent_header, state_headers

MOST_CELLS = 5_000_000  # in all the tables

_SHEET_NAME_LENGTH, _WIDEST, _ROWS_MEASURED = 31, 45, 200
_NOT_IN_SHEET_NAME = re.compile(r"[][:*?/\\\x00-\x1f\U00010000-\U0010ffff]")
_ALTERED = re.compile(r"\A\s|\s\Z|\A\Z|\r|_x[0-9A-Fa-f]{4}_")  # the last is how Excel escapes a character
_BOLD, _LINK = Font("Calibri", 11, bold=True), Font("Calibri", 11, color="0563C1", underline="single")
_LEFT = Alignment(horizontal="left")
_HEADER_FILL, _WRONG_FILL = PatternFill("solid", fgColor="E8E8E8"), PatternFill(bgColor="FFC7CE")


def write_workbook(outgoing: Outgoing, stream: BinaryIO) -> None:
    writer = _Writer(outgoing)
    # openpyxl leaves its zip open after a fault, and would go back to a file that is closed by then.
    with new_book(held := io.BytesIO()) as book:
        writer.write(book)
    stream.write(held.getbuffer())


class _Writer:
    def __init__(self, outgoing: Outgoing) -> None:
        self.outgoing, self.families, self.known = outgoing, outgoing.families, outgoing.model.variables
        self._retyped: list[Hashable] = []
        self.names = [self._name(outgoing.own_name(node)) for node in range(len(outgoing.states))]
        self.states = [list(map(self._name, own)) for own in self.known.states]
        with_tables = [family for family in self.families if outgoing.kind(family.child) != "decision"]
        self._require_room(with_tables)
        self.sheets = dict(zip((each.child for each in with_tables), self._sheet_names(with_tables), strict=True))

    def _name(self, name: Any) -> Any:
        """As a cell holds it."""
        name = name.item() if isinstance(name, np.integer | np.floating | np.bool_) else name
        if isinstance(name, int | float) and fits_a_sheet(name):
            return name
        self._retyped += [name] * (not isinstance(name, str))
        if _ALTERED.search(text := str(name)):
            raise FormatError(f"a spreadsheet would alter the name {text!r}. Rename it.")
        return text

    def _require_room(self, families: list[Family]) -> None:
        counts, cells = [*map(len, self.states), *[1] * len(self.names)], 0
        for child, parents, _ in families:
            rows, width = math.prod(counts[parent] for parent in parents), len(parents) + counts[child]
            if (cells := cells + rows * width) > MOST_CELLS or rows + 3 > MOST_SHEET_ROWS or width > MOST_SHEET_COLUMNS:
                raise TooLargeError(
                    f"The table of {self.names[child]!r} does not fit. A workbook takes {MOST_CELLS:,} cells, and a "
                    f"sheet {MOST_SHEET_ROWS:,} rows and {MOST_SHEET_COLUMNS:,} columns. Write a .b8 file."
                )

    def _sheet_names(self, families: list[Family]) -> Iterator[str]:
        taken = {name.casefold() for name in (*HEADERS, "History")}  # Excel keeps the last for itself
        for family in families:
            base = _NOT_IN_SHEET_NAME.sub("_", str(self.names[family.child]))
            ends = (f" ({at})" if at > 1 else "" for at in count(1))
            names = ((base[: _SHEET_NAME_LENGTH - len(end)].strip("' ") or "_") + end for end in ends)
            taken.add((name := next(each for each in names if each.casefold() not in taken)).casefold())
            yield name

    def write(self, book: Any) -> None:
        outgoing, abouts = self.outgoing, [self.outgoing.about(family.child) for family in self.families]
        nodes = [
            [self.names[node], outgoing.kind(node), self.sheets.get(node), about.title, about.description,
             *(about.position or (None, None)), *(self.names[parent] for parent in parents)]
            for (node, parents, _), about in zip(self.families, abouts, strict=True)
        ]  # fmt: skip
        most = max(len(family.parents) for family in self.families)
        _add_sheet(book, NODES, [*HEADERS[NODES], *map(parent_header, range(max(most, 1)))], nodes, links=2)
        states = [
            [name, state, about.state_labels.get(text), _value(about.state_values.get(text))]
            for name, own, texts, about in zip(self.names, self.states, outgoing.states, abouts, strict=False)
            for state, text in zip(own, texts, strict=True)
        ]
        _add_sheet(book, STATES, HEADERS[STATES], states)
        if findings := self._findings():
            _add_sheet(book, CASES, HEADERS[CASES], findings)
        if any(whole := outgoing.documentation.network[:2]):
            _add_sheet(book, MODEL, HEADERS[MODEL], [list(whole)])
        for node, sheet in self.sheets.items():
            self._add_table(book, sheet, self.families[node])
        if self._retyped:
            name = self._retyped[0]
            outgoing.notes.append(f"A cell holds text or a number, so {name!r} will be read back as {str(name)!r}.")
        if outgoing.empty_rows:
            outgoing.notes.append("Rows that were left empty, and cannot be reached, are written with a filler.")

    def _findings(self) -> list[list[Any]]:
        """A row for each state of each finding. A case that does not fit the model is left for the notes."""
        rows = []
        for case, findings in self.outgoing.take_cases().items():
            rows += [[case]] * (not findings)
            for name, finding in findings.items():
                node = self.known.index[name]
                weights: Any = finding.weights if isinstance(finding, Likelihood) else {}
                for state in weights or (finding.states if isinstance(finding, OneOf) else [finding]):
                    cell = self.states[node][self.known.state_position(node, state)]
                    rows.append([case, self.names[node], cell, weights.get(state)])
        return rows

    def _add_table(self, book: Any, sheet: str, family: Family) -> None:
        child, parents = self.names[family.child], [self.names[parent] for parent in family.parents]
        is_utility, given = self.outgoing.kind(family.child) == "utility", ", ".join(map(str, parents))
        header = [*parents, *([child] if is_utility else state_headers(child, self.states[family.child], parents))]
        if len(set(header)) < len(header):
            raise FormatError(f"two columns in the table of {child!r} would have one name. Rename a parent.")
        table = self.outgoing.conditional(family).reshape(-1, len(header) - len(parents))
        keys = product(*(self.states[parent] for parent in family.parents))
        rows = [[*key, *row] for key, row in zip(keys, table.tolist(), strict=True)]
        title = f"The {'utility' if is_utility else 'probability of'} {child}" + f", given {given}" * bool(parents)
        _add_sheet(book, sheet, header, rows, title[:250], len(parents), not is_utility)


def _value(value: float | Interval | None) -> Any:
    return None if value is None else str(value) if isinstance(value, Interval) else float(value)


def _add_sheet(
    book: Any, name: str, header: Sequence[Any], rows: list[list[Any]], title: str = "", keys: int | None = None,
    are_chances: bool = False, links: int | None = None,
) -> None:  # fmt: skip
    """In a table, the columns after the `keys` hold numbers. The column `links` names other sheets."""
    sheet, top = book.create_sheet(name), 3 if title else 1
    for at in range(len(header)):
        texts = (str(row[at]) for row in (header, *rows[:_ROWS_MEASURED]) if at < len(row) and type(row[at]) is str)
        column = sheet.column_dimensions[get_column_letter(at + 1)]
        column.width = min(max([7, *map(len, texts)]) + 3, _WIDEST)
        if keys is None or at < keys:
            column.number_format = "@"  # so that 1/2, typed into a new row, does not become a date
    sheet.freeze_panes = f"A{top + 1}"
    if are_chances and keys is not None:
        first, last = get_column_letter(keys + 1), get_column_letter(len(header))
        row = f"${first}{top + 1}:${last}{top + 1}"
        rule = FormulaRule([f"AND(COUNT({row})>0,ABS(SUM({row})-1)>{ROUNDING:.3f})"], fill=_WRONG_FILL)
        sheet.conditional_formatting.add(f"{first}{top + 1}:{last}{top + len(rows)}", rule)

    def cells(values: Iterable[Any], number: int) -> Iterator[Any]:
        for at, value in enumerate(values):
            cell, is_entry = new_cell(sheet, None if value == "" else value), keys is not None and at >= keys
            if isinstance(value, str):
                cell.number_format = "@"
            elif not is_entry:
                cell.alignment = _LEFT
            if number <= top:
                cell.font = _BOLD
            if number == top:
                cell.fill, cell.alignment = _HEADER_FILL, Alignment(horizontal="right" if is_entry else "left")
            elif at == links and value:
                place = f"{get_column_letter(at + 1)}{number}"
                cell.font, cell.hyperlink = _LINK, Hyperlink(place, location=f"{quote_sheetname(value)}!A1")
                cell.hyperlink.ref = place
            yield cell

    for number, values in enumerate([*([[title], []] if title else []), header, *rows], 1):
        sheet.append(list(cells(values, number)))
    sheet.close()  # each open sheet holds a file
