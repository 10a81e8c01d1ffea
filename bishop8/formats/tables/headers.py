"""Finding a table's separator and header. What is in doubt is an error that says how to settle it.

1. The separator is the one that splits most lines into the same number of cells.
2. The header is the first row that fills every column. Shorter rows above it are titles, and so is a full row that an
   empty row sets apart from a row of plain names.
3. That header is in doubt if it looks like data, or if the row above or below it could be the header too.

The names of a model's variables outrank these rules, and the user's choices outrank everything.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain, compress, islice, pairwise, product
from operator import countOf
from pathlib import Path
from typing import NamedTuple

from ...errors import FormatError, TooLargeError
from ...model.names import GAP_WORDS, Matcher, trimmed
from ..files import checked_encoding, extension

MOST_COLUMNS = 100_000

_SEPARATORS = "\t", ";", "|", ","  # a tie goes to the one less likely to occur inside a cell
FIGURES = re.compile(r"[-+]?[.,]?\d[-+.,:/%\d eE]*")  # the look of a number, a date or a time
_DIGIT = re.compile(r"\d")
_CAPTION = re.compile(r".*:|(table|figure|sheet) \d.*", re.IGNORECASE)
_RARELY = 0.1
_MOST_TITLES = 10
_GAP_SPELLINGS = {"".join(each) for word in GAP_WORDS for each in product(*zip(word, word.upper(), strict=True))}

Rows = Sequence[Sequence[str]]


class Hints:
    """What the caller knows: some column `names` to expect, and any choices that the user made."""

    def __init__(
        self, names: Iterable[Hashable] = (), sheet: str | None = None, separator: str | None = None,
        header: int | None = None, encoding: str | None = None, decimal: str | None = None,
    ) -> None:  # fmt: skip
        self._expected = Matcher(names)
        self._folded = {trimmed(str(name)).casefold() for name in self._expected.names}
        self._are_words = not any(name[:1] in "'+-.0123456789" for name in self._folded)
        self.has_names = bool(self._folded)
        self.sheet, self.header, self.encoding = sheet, header, checked_encoding(encoding)
        if decimal not in (None, ".", ","):
            raise FormatError(f"The decimal mark is '.' or ',', not {decimal!r}.")
        self.decimal = decimal
        self.separator = "\t" if separator == "tab" else separator
        if self.separator is not None and not (isinstance(self.separator, str) and len(self.separator) == 1):
            raise FormatError(f"The separator is one character, or 'tab', not {separator!r}.")

    def names_in(self, row: Sequence[str]) -> int:
        return len(set(map(self._expected.find, row)) - {None}) if self.has_names else 0

    def most_names_in(self, rows: Rows) -> int:
        if self.has_names and self._are_words:  # then plain text can match only by its letters
            cells = set(chain.from_iterable(rows))
            near = {cell for cell in cells if cell.strip().lstrip("'").lower() in self._folded or not cell.isascii()}
            rows = [row for row in rows if not near.isdisjoint(row)]
        return max(map(self.names_in, rows), default=0) if self.has_names else 0


class _Split(NamedTuple):
    """How well a separator does: the most expected names in a line, and how many lines share the commonest width."""

    names: int
    lines: int
    width: int


def _split(lines: Sequence[str], separator: str, hints: Hints) -> _Split:
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    widths = Counter(map(len, rows))
    count, width = max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))
    return _Split(hints.most_names_in(rows), count, width)


def find_separator(path: Path, lines: Sequence[str], text: str, hints: Hints) -> str:
    """`text` is the `lines` joined."""
    if hints.separator:
        return hints.separator
    absent = [separator for separator in _SEPARATORS if separator not in text]
    is_from_r = bool(lines[1:]) and lines[1].startswith('"1" ')
    if len(absent) == len(_SEPARATORS) - 1 and not (hints.has_names or is_from_r):
        (only,) = set(_SEPARATORS).difference(absent)
        if any(len(row) > 1 for row in csv.reader(lines, delimiter=only, skipinitialspace=True)):
            return only  # it has no rival, so its lines need not be counted
    unsplit = _split(lines, absent[0], hints) if absent and hints.has_names else _Split(0, 0, 0)
    splits = {each: unsplit if each in absent else _split(lines, each, hints) for each in _SEPARATORS}
    if extension(path) == ".tsv" and splits["\t"].lines > 1:
        return "\t"
    best = max(splits, key=lambda separator: (splits[separator].names, splits[separator].lines))
    if splits[best].lines and not is_from_r:
        return best
    # Cells often hold spaces, so a space must be the only candidate, and must split every line alike.
    spaced, filled = _split(lines, " ", hints), sum(bool(line.strip()) for line in lines)
    if is_from_r and spaced.lines == filled - 1:
        return " "  # R's write.table, whose header leaves out the column of row numbers
    if splits[best].lines or spaced.lines < max(filled, 2) or spaced.names < splits[best].names:
        return best
    if spaced.width == 2 and not spaced.names:
        raise FormatError(
            f"{path} may have one column, or two with a space between. Say which, with separator=',' or ' ' "
            "(--separator)."
        )
    return " "


def may_be_padded(text: str, separator: str) -> bool:
    """Whether a cell in these lines of text could start or end with a space of any kind."""
    return not text.isascii() or any(letter in text for letter in '" \t\v\f\x1c\x1d\x1e\x1f' if letter != separator)


def values_of(texts: Iterable[str]) -> Counter[str]:
    """How often each occurs, gaps apart."""
    values = Counter(texts)
    for gap in values.keys() & _GAP_SPELLINGS:
        del values[gap]
    return values


def admits_no_new_text(column: Counter[str]) -> bool:
    """Whether a column holds only numbers, or rarely has a new value."""
    return countOf(column.values(), 1) + 1 <= _RARELY * column.total() or all(map(FIGURES.fullmatch, column))


def _lacks_their_digits(cell: str, column: Counter[str]) -> bool:
    """As a name does above P001, $95 or 12 kg."""
    return len(column) > 2 and not _DIGIT.search(cell) and all(map(_DIGIT.search, column))


class _Look:
    """How many of a row's cells look like `data`, and whether some look like names. Identifiers, say, tell nothing.

    A number, or a cell that recurs below, is like data. Other text is like a name if it is out of place.
    """

    def __init__(self, columns: Rows, at: int) -> None:
        texts = [(column[at], column[at + 1 :]) for column in columns if column[at] not in _GAP_SPELLINGS]
        others = [(cell, below) for cell, below in texts if not (FIGURES.fullmatch(cell) or cell in below)]
        self.data, self._most, self._names = len(texts) - len(others), len(others), 0
        self._unjudged = iter(others)

    def has_names(self, count: int) -> bool:
        """Columns are judged only until that is settled."""
        while self._names < count <= self._most:
            cell, below = next(self._unjudged)
            is_name = (values := values_of(below)) and (_lacks_their_digits(cell, values) or admits_no_new_text(values))
            self._names, self._most = (self._names + 1, self._most) if is_name else (self._names, self._most - 1)
        return self._names >= count

    @property
    def is_data(self) -> bool:
        return self.data > 0 and not self.has_names(self.data + 1)

    @property
    def is_plain_names(self) -> bool:
        return self.data == 0 and self.has_names(1)


def _doubt(path: Path, reason: str) -> FormatError:
    return FormatError(
        f"{path}: cannot tell which row is the header, since {reason}. Give the header's row number with header= "
        "(--header), or header=False (--no-header) if there is none."
    )


def _rival(rows: Rows, look_of: Callable[[int], _Look], at: int, below: Sequence[int]) -> int | None:
    """A row that could be the header, if the one `at` is a title that happens to fill every column."""
    if not below:
        return None
    for before, row in pairwise(below[:_MOST_TITLES]):
        if row > before + 1 and look_of(row).is_plain_names and look_of(row).has_names(2):
            return row
    top, second = [cell for cell in rows[at] if cell], rows[below[0]]
    if look_of(below[0]).is_data:
        return None
    is_caption = len(top) > 1 and _CAPTION.fullmatch(top[0]) and not top[-1].endswith(":")
    columns = [(cell, Counter(rows[row][n] for row in below[1:])) for n, cell in enumerate(second) if cell]
    repeating = [cell not in seen for cell, seen in columns if seen.total() > 3 and len(seen) <= seen.total() / 2]
    is_all_new = len(repeating) == len(columns) > 1 and all(repeating)
    is_wordier = len(top) == 2 and len(top[0].split()) > 1 and any(repeating) and " " not in "".join(second)
    return below[0] if is_caption or is_all_new or is_wordier else None


def _header_row(path: Path, rows: Rows, hints: Hints) -> int:
    columns, looks = list(zip(*rows, strict=True)), dict[int, _Look]()

    def look_of(at: int) -> _Look:
        return looks.get(at) or looks.setdefault(at, _Look(columns, at))

    def cells_in(at: int) -> int:
        return len(columns) - rows[at].count("")

    filled = list(compress(range(len(rows)), map(any, rows)))
    # Those with two cells, or else with one.
    in_use = [at for at, column in enumerate(columns) if any(cells := iter(column)) and any(cells)]
    in_use = in_use or list(compress(range(len(columns)), map(any, columns)))
    needed = list(filter(None, in_use)) or in_use  # the first column may be a saved index, which has no name
    full = list(islice((at for at in filled if all(map(rows[at].__getitem__, needed))), 3))

    if hints.has_names:
        # A cell of data can spell a variable's name too: further down, or alone among other data.
        near_top = filled if len(in_use) == 1 or len(full) < 3 else filled[: filled.index(full[2]) + 1]
        named = max(near_top, key=lambda at: (hints.names_in(rows[at]), cells_in(at)))
        count = hints.names_in(rows[named])
        if count > cells_in(named) / 2 or (count and not look_of(named).is_data):
            return named
    if not full:
        raise _doubt(path, "no row names every column")

    at, *below = filled[filled.index(full[0]) :]
    while below:
        next_look = look_of(below[0])
        is_set_apart = below[0] > at + 1 and below[1:2] == [below[0] + 1]
        if is_set_apart and next_look.is_plain_names:
            at, *below = below
        elif next_look.is_plain_names or (is_set_apart and not next_look.is_data):
            raise _doubt(path, f"rows {at + 1} and {below[0] + 1} could both be names")
        else:
            break
    look = look_of(at)
    if look.is_data:
        raise _doubt(path, f"{f'row {at + 1}' if at else 'the first row'} looks like data")
    if (rival := _rival(rows, look_of, at, below)) is not None:
        raise _doubt(path, f"rows {at + 1} and {rival + 1} could both be names")
    wide_titles = [row for row in range(at) if cells_in(row) >= max(len(in_use) / 2, 2)]
    if wide_titles and not look.is_plain_names:
        raise _doubt(path, f"row {wide_titles[-1] + 1} could be a title, or a header that lacks a name")
    return at


def find_header(path: Path, sample: list[list[str]], hints: Hints, is_bare: bool = False) -> tuple[int, list[str]]:
    """How many of a table's first rows come before its data, and a name for each column, which may be empty.

    If the sample `is_bare`, no cell is padded.
    """
    rows = sample[:] if is_bare else [list(map(str.strip, row)) for row in sample]
    if (width := max(widths := set(map(len, rows)), default=0)) > MOST_COLUMNS:
        raise TooLargeError(f"{path} has more than {MOST_COLUMNS:,} columns.")
    if not any(map(any, rows)):
        raise FormatError(f"{path} is empty.")
    if hints.header is False:
        width = max(column for row in rows for column, cell in enumerate(row) if cell) + 1
        return 0, [str(column) for column in range(width)]
    if hints.header is not None and hints.header not in range(1, len(rows) + 1):
        raise FormatError(f"The header is a row's number, here from 1 to {len(rows)}, or False, not {hints.header!r}.")
    if len(widths) > 1:
        top, *below = filter(any, rows)
        if below and len(top) > 1 and all(len(row) == len(top) + 1 and row[0].isdigit() and row[-1] for row in below):
            rows[rows.index(top)] = ["", *top]  # R numbers its rows, and leaves their column out of the header
        rows = [row + [""] * (width - len(row)) for row in rows]
    at = _header_row(path, rows, hints) if hints.header is None else int(hints.header) - 1
    if len(set(names := list(map(trimmed, filter(None, rows[at]))))) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise FormatError(
            f"{path} has two columns named {repeated[0]!r}. If row {at + 1} is data, pass header=False (--no-header)."
        )
    return at + 1, rows[at]
