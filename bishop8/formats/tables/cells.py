"""A table's text as one Arrow array, so that a question about every cell is one pass, however wide the table is."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy import uint64 as unsigned

from ...runtime.arrays import Array, Flags, Integers, Integers2D
from ...runtime.compiling.decorators import inline_helper, kernel, rarely
from ...tabular.frames import text_frame

TEXT = pa.large_string()
Bytes: TypeAlias = Annotated[Integers, Array(np.uint8)]

_LONGEST_TOLD = 62  # sizes from here on share a bit
_COMMA = ord(",")
_FOLDED_TO = frozenset("fks")  # by the ligatures, the kelvin sign, the long s and the sharp s


class Block(NamedTuple):
    """Some rows as they were split: arrays for each column, and each row's number and its own count of cells."""

    columns: list[list[Any]]
    numbers: Integers
    lengths: Integers

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]], width: int, numbers: Integers) -> "Block":
        """Short rows are padded, and long ones cut."""
        lengths = list(map(len, rows))
        if lengths.count(width) < len(rows):
            rows = [row if len(row) == width else [*row[:width], *[""] * (width - len(row))] for row in rows]
        flat = pa.array(list(chain.from_iterable(zip(*rows, strict=True))), TEXT)
        columns = [[flat.slice(at * len(rows), len(rows))] for at in range(width)]
        return cls(columns, numbers, np.array(lengths, np.int64))


def is_empty_in(texts: Any) -> Flags:
    offsets = np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1, 8 * texts.offset)
    return offsets[1:] == offsets[:-1]


class _Letters(NamedTuple):
    """Whether any cell has a byte that may be of a space, and whether any has a comma."""

    has_odd: bool
    has_comma: bool


class Cells:
    """`flat` has the columns end to end. The cell at a place p is `data[offsets[p] : offsets[p + 1]]`, in UTF-8."""

    def __init__(self, flat: Any, width: int, numbers: Integers) -> None:
        self.flat, self.width, self.numbers, self.count = flat, width, numbers, len(numbers)
        _, offsets, data = flat.buffers()
        self.offsets = np.frombuffer(offsets, np.int64, len(flat) + 1)
        size = int(self.offsets[-1])
        self.data = np.frombuffer(data, np.uint8, size) if size else np.zeros(1, np.uint8)
        self.is_empty: Flags = is_empty_in(flat).reshape(width, self.count)

    @classmethod
    def trimmed(cls, blocks: Sequence[Block]) -> "Cells":
        columns = zip(*(block.columns for block in blocks), strict=True)
        flat = pa.concat_arrays([array for column in columns for arrays in column for array in arrays])
        cells = cls(flat, len(blocks[0].columns), np.concatenate([block.numbers for block in blocks]))
        is_padded = cells.letters.has_odd and _is_padded(cells.offsets, cells.data)
        return cells.holding(pc.utf8_trim_whitespace(flat)) if is_padded else cells

    @cached_property
    def letters(self) -> _Letters:
        return _Letters(*_letters(self.data))

    def holding(self, flat: Any) -> "Cells":
        return Cells(flat, self.width, self.numbers)

    def among(self, rows: Flags) -> "Cells":
        return Cells(self.flat.filter(np.tile(rows, self.width)), self.width, self.numbers[rows])

    def of_columns(self, columns: Sequence[Any]) -> "Cells":
        """The same rows with other columns."""
        return Cells(pa.concat_arrays(columns), len(columns), self.numbers)

    def columns_with(self, letter: str) -> Flags:
        bounds = self.offsets[np.arange(self.width + 1) * self.count].tolist()
        return np.array([(self.data[start:stop] == ord(letter)).any() for start, stop in pairwise(bounds)], bool)

    def tail(self, count: int) -> Block:
        start = max(self.count - count, 0)
        columns = [[self.column(at).slice(start)] for at in range(self.width)]
        return Block(columns, self.numbers[start:], np.full(self.count - start, self.width))

    @cached_property
    def first(self) -> Any:
        """Each cell's first byte. For an empty cell it means nothing."""
        return self.data.take(self.offsets[:-1], mode="clip")

    def column(self, at: int) -> Any:
        return self.flat.slice(at * self.count, self.count)

    def texts(self, column: int, start: int = 0, stop: int | None = None) -> list[str]:
        stop = self.count if stop is None else stop
        return self.flat.slice(column * self.count + start, stop - start).to_pylist()

    def text(self, column: int, row: int) -> str:
        place = column * self.count + row
        return self.data[self.offsets[place] : self.offsets[place + 1]].tobytes().decode()

    def find(self, words: frozenset[str], column: int | None = None) -> dict[str, Integers]:
        """The places of the cells that are one of these words in any letter case, by their own text.

        The words are case-folded. Only a cell that starts, ends and is as long as one of them is looked at.
        """
        start, stop = (0, len(self.flat)) if column is None else (column * self.count, (column + 1) * self.count)
        places = np.empty(stop - start, np.int64)
        if not len(places := places[: _candidates(self.offsets, self.data, start, _outlines(words), places)]):
            return {}
        coded = self.flat.take(places).dictionary_encode()
        codes, texts = coded.indices.to_numpy(), coded.dictionary.to_pylist()
        return {text: places[codes == at] for at, text in enumerate(texts) if text.casefold() in words}

    def frame(self, names: Sequence[str | None], is_missing: Flags) -> pd.DataFrame:
        """The columns that have a name, in pandas' own type for text."""
        is_valid = pa.py_buffer(np.packbits(~is_missing, axis=None, bitorder="little")) if is_missing.any() else None
        flat = pa.Array.from_buffers(TEXT, len(self.flat), [is_valid, *self.flat.buffers()[1:]])
        whole, count = pa.chunked_array([flat], TEXT), self.count
        columns = {name: whole.slice(at * count, count) for at, name in enumerate(names) if name}
        return text_frame(columns, self.numbers, "row")


@lru_cache(64)
def _outlines(words: frozenset[str]) -> Integers2D:
    """For each first byte, and each last byte, a bit for each size in bytes that one of the words can have with it."""
    sizes = np.zeros((2, 256), np.int64)
    for word in filter(None, words):
        # A letter that is not ASCII may fold to one that is, and then the cell is longer than its word.
        own = 1 << min(len(word), _LONGEST_TOLD) if word.isascii() and _FOLDED_TO.isdisjoint(word) else -1
        for table, letter in zip(sizes, (word[0], word[-1]), strict=True):
            table[list((letter + letter.upper()).encode(errors="replace"))] |= own
            table[128:] = -1
    return sizes


@inline_helper
def _is_odd(byte: int) -> bool:
    return (byte <= 32) | (byte >= 128)


@kernel
def _letters(data: Bytes) -> tuple[bool, bool]:
    odd = comma = np.uint8(0)
    for at in range(unsigned(len(data))):
        odd, comma = np.uint8(odd | np.uint8(_is_odd(data[at]))), np.uint8(comma | np.uint8(data[at] == _COMMA))
    return bool(odd), bool(comma)


@kernel
def _is_padded(offsets: Integers, data: Bytes) -> bool:
    """Whether some cell may start or end with a space."""
    for place in range(unsigned(len(offsets) - 1)):
        first, end = offsets[place], offsets[place + unsigned(1)]
        if end > first and (_is_odd(data[unsigned(first)]) | _is_odd(data[unsigned(end - 1)])):
            return True
    return False


@kernel
def _candidates(offsets: Integers, data: Bytes, start: int, outlines: Integers2D, places: Integers) -> int:
    """Of as many cells as there are `places`, put there those that start, end and are as long as one of the words."""
    count = 0
    for place in range(unsigned(start), unsigned(start + len(places))):
        first, end = offsets[place], offsets[place + unsigned(1)]
        if end > first:
            sizes = outlines[0, data[unsigned(first)]] & outlines[1, data[unsigned(end - 1)]]
            if rarely(sizes != 0) and sizes >> (end - first if end - first < _LONGEST_TOLD else _LONGEST_TOLD) & 1:
                places[unsigned(count)] = place
                count += 1
    return count
