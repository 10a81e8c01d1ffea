"""Whether the point of 2.626 comes before decimals or between thousands. Only the rest of the file can tell."""

import re
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...errors import FormatError
from ...model.names import GAP_WORDS
from ...runtime.arrays import Flags, Integers
from .cells import TEXT, Cells

_OTHER = {".": ",", ",": "."}
_MOSTLY = 0.8
_SHAPE = bytes(ord("1") if chr(at) in "0123456789" else at if chr(at) in "+-.,eE" else ord("x") for at in range(256))
_STARTS_A_NUMBER = bytes(chr(at) in "0123456789+-.," for at in range(256))


def _number(mark: str) -> re.Pattern[str]:
    """A number with this decimal mark, and perhaps the other one between its thousands."""
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{_OTHER[mark]}]\d{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?")


_WITH_POINT, _WITH_COMMA = _number("."), _number(",")
# What a cell can be, as bits. It fits a mark if it has one of the two, and is a number with that as its decimal mark.
_FITS, _HAS, _WHOLE = {".": 1, ",": 2}, {".": 4, ",": 8}, 16
_EITHER = 3


def _kind(shape: str) -> int:
    if not (has := _HAS["."] * ("." in shape) + _HAS[","] * ("," in shape)):
        return _WHOLE * shape.lstrip("+-").isdecimal()
    return has + _FITS["."] * bool(_WITH_POINT.fullmatch(shape)) + _FITS[","] * bool(_WITH_COMMA.fullmatch(shape))


def _where(kinds: Any, bits: int, among: int = 0) -> Flags:
    return kinds & (bits | among) == bits


def _candidates(cells: Cells, is_text: Flags | None) -> tuple[Flags, Flags]:
    """The cells that start as a number does, and those that are filled."""
    is_filled = ~cells.is_empty if is_text is None else is_text & ~cells.is_empty
    starts = np.frombuffer(cells.first.tobytes().translate(_STARTS_A_NUMBER), bool).reshape(is_filled.shape)
    return starts & is_filled, is_filled


def _kinds(cells: Cells, starts: Flags) -> Any:
    """Of each chosen cell, from its shape: -0.75 is -0.11. However many numbers there are, the shapes are few."""
    chosen, shapes = starts.ravel(), np.frombuffer(bytearray(cells.data).translate(_SHAPE), np.uint8)
    signed = cells.offsets[:-1][chosen & (cells.first < ord("."))] + 1
    shapes[cells.offsets[:-1][chosen & (cells.first == ord("0"))]] = ord("0")
    shapes[signed[cells.data.take(signed, mode="clip") == ord("0")]] = ord("0")
    is_valid = pa.py_buffer(np.packbits(chosen, bitorder="little"))
    coded = pa.Array.from_buffers(TEXT, len(chosen), [is_valid, cells.flat.buffers()[1], pa.py_buffer(shapes)])
    coded = coded.dictionary_encode()
    kinds = np.array([*map(_kind, coded.dictionary.to_pylist()), 0], np.uint8)
    codes = np.frombuffer(coded.indices.buffers()[1], np.int32, len(chosen)).reshape(starts.shape)
    return kinds.take(codes, mode="clip") * starts


def _plain(cells: Cells, chosen: Flags, mark: str) -> Cells:
    """The chosen cells with a decimal point, and nothing between their thousands."""
    is_within = chosen.repeat(np.diff(offsets := cells.offsets))
    data = cells.data + np.uint8(ord(".") - ord(mark)) * (is_within & (cells.data == ord(mark)))
    if (is_dropped := is_within & (cells.data == ord(_OTHER[mark]))).any():
        data, offsets = data[~is_dropped], offsets - is_dropped.nonzero()[0].searchsorted(offsets)
    return cells.holding(pa.Array.from_buffers(TEXT, len(chosen), [None, pa.py_buffer(offsets), pa.py_buffer(data)]))


class _Signs(NamedTuple):
    """What some rows show, by column."""

    numbers: Integers
    filled: Integers
    shown: Flags  # for each mark, whether it comes before decimals beyond doubt
    misread: Flags  # whether a cell needs rewriting, under the mark that was given or else the comma


class DecimalMarks:
    """Rewrites the columns whose numbers could be misread.

    For a file that comes in pieces, `every_piece()` reads it again: the verdict is always that on the whole file.
    """

    def __init__(
        self, path: Path, separator: str | None, given: str | None, names: Sequence[str | None],
        every_piece: Callable[[], Iterable[Cells]] | None = None,
    ) -> None:  # fmt: skip
        self._path, self._given, self._names, self._every_piece = path, given, names, every_piece
        self._expects_commas = separator == ";"  # as spreadsheets save where the comma is decimal
        counts, flags = np.zeros((2, len(names)), np.int64), np.zeros((3, len(names)), bool)
        self._signs = _Signs(counts[0], counts[1], flags[:2], flags[2])
        self._doubts: dict[int, tuple[int, str]] = {}  # by column, the first row and cell such as 2.626
        self._verdict: tuple[str, Flags] | None = None

    def settled(self, cells: Cells, is_text: Flags | None = None) -> Cells:
        """`is_text` leaves out cells that are numbers already."""
        needs_comma = not (self._given or self._expects_commas)  # points alone then leave every cell as it is
        if (needs_comma and not cells.letters.has_comma) or (self._verdict and not self._verdict[1].any()):
            return cells
        starts, is_filled = _candidates(cells, is_text)
        may_be_numbers, has_comma = starts.any(axis=1), cells.columns_with(",")
        if needs_comma and not (may_be_numbers & has_comma).any():
            return cells
        if not len(judged := np.flatnonzero(may_be_numbers & (has_comma | cells.columns_with(".")))):
            return cells
        own = cells if len(judged) == cells.width else cells.of_columns([*map(cells.column, judged.tolist())])
        kinds = _kinds(own, starts[judged])
        if needs_comma and not _where(kinds, _FITS[","], _EITHER).any():
            return cells
        if self._verdict is None:
            if self._every_piece is None:
                self._note(own, judged, kinds, is_filled[judged])
            for piece in filter(attrgetter("count"), self._every_piece()) if self._every_piece else ():
                starts, is_filled = _candidates(piece, None)
                self._note(piece, np.arange(piece.width), _kinds(piece, starts), is_filled)
            self._verdict = self._judged()
        mark, is_rewritten = self._verdict
        if not is_rewritten[judged].any():
            return cells
        plain = _plain(own, (_where(kinds, _FITS[mark]) & is_rewritten[judged, None]).ravel(), mark)
        if own is cells:
            return plain
        new = {column: plain.column(at) for at, column in enumerate(judged.tolist())}
        return cells.of_columns([new[at] if at in new else cells.column(at) for at in range(cells.width)])

    def _note(self, cells: Cells, columns: Integers, kinds: Any, is_filled: Flags) -> None:
        """`cells` has just those `columns`."""
        for places in cells.find(GAP_WORDS).values():
            is_filled.ravel()[places] = False
        self._signs.numbers[columns] += [*map(np.count_nonzero, kinds & (_EITHER | _WHOLE))]
        self._signs.filled[columns] += [*map(np.count_nonzero, is_filled)]
        for at, (mark, other) in enumerate(_OTHER.items()):
            self._signs.shown[at, columns] |= _where(kinds, _FITS[mark], _EITHER).any(axis=1)
            if mark == (self._given or ","):  # a point that is only guessed leaves every cell as it is
                is_misread = _where(kinds, _FITS[mark] | _HAS[other]) | _where(kinds, _EITHER)
                self._signs.misread[columns] |= is_misread.any(axis=1)
        is_doubt = _where(kinds, _EITHER | _HAS["."])
        for at in np.flatnonzero(is_doubt.any(axis=1)).tolist():
            row = int(is_doubt[at].argmax())
            self._doubts.setdefault(int(columns[at]), (int(cells.numbers[row]), cells.text(at, row)))

    def _judged(self) -> tuple[str, Flags]:
        """The mark, and the columns to rewrite. It is the comma only if the separator and the numbers agree on that."""
        is_numeric = self._signs.numbers >= _MOSTLY * self._signs.filled
        (points, commas), misread = self._signs.shown & is_numeric, self._signs.misread & is_numeric
        if self._given or (self._expects_commas and commas.any() and not points.any()):
            return self._given or ",", misread
        is_unclear = commas.any() or (self._expects_commas and not points.any())
        for column, (row, cell) in sorted(self._doubts.items()):
            if is_unclear and is_numeric[column] and not points[column]:
                raise FormatError(
                    f"{self._path}, row {row}, column {self._names[column]!r}: {cell!r} could be "
                    f"{cell.replace('.', '')} or {float(cell):g}. Say which mark comes before decimals, with "
                    "decimal=',' or '.' (--decimal)."
                )
        return ".", np.zeros_like(misread)
