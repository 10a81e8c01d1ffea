"""Which cells of a column, and which rows of a table, repeat an earlier one."""

from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy import uint64 as unsigned
from pandas.arrays import ArrowExtensionArray

from ..runtime.arrays import Array, Integers
from ..runtime.compiling.decorators import inline_helper, kernel, rarely

_FEWEST_OBJECTS = 2000  # pandas is quick enough for fewer
_MOST_GROUPS = 1024
_SLOT_BITS = 12
_MASKS = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
_ODD, _OTHER_ODD = unsigned(0x9E3779B97F4A7C15), unsigned(0xC2B2AE3D27D4EB4F)
_FIRST, _LENGTH, _HEAD, _TAIL = range(4)
_ROWS_SAMPLED = 2048
_NO_BITS = np.zeros(0, np.uint8)
_TEXT, _SHORT_TEXT = pa.large_string(), pa.string()

_Shorts: TypeAlias = Annotated[Integers, Array(np.int16)]


@inline_helper
def _word(words: Integers, at: int) -> Any:
    """The eight bytes from `at` on, or as many as there are."""
    last = len(words) - 1
    return words[unsigned(at)] if at <= last else words[last] >> unsigned(8 * (at - last) & 63)


@inline_helper
def _same_middles(words: Integers, start: int, other: int, length: int) -> bool:
    differences = unsigned(0)
    for at in range(8, length - 8, 8):
        differences |= words[start + at] ^ words[other + at]
    return bool(differences == 0)


@kernel
def _group(
    words: Annotated[Integers, Array(np.uint64, is_contiguous=False)],
    bounds: Integers,
    is_valid: Annotated[Integers, Array(np.uint8)],
    first_bit: int,
    slots: _Shorts,
    found: Annotated[Integers, Array(np.uint64, 2)],
    groups: _Shorts,
) -> int:
    """Number the runs of bytes between `bounds`. Returns how many differ, or -1 if they are too many.

    `words[at]` is the eight bytes from `at` on. `is_valid` is empty, or Arrow's bits, of which a gap's is 0.
    `slots` becomes a hash table of rows of `found`.
    """
    count = crowding = 0
    for each in range(len(slots)):
        slots[each] = -1
    for cell in range(len(groups)):
        bit = first_bit + cell
        if len(is_valid) and not is_valid[unsigned(bit >> 3)] >> (bit & 7) & 1:
            groups[unsigned(cell)] = -1
            continue
        start = bounds[unsigned(cell)]
        length = bounds[unsigned(cell + 1)] - start
        short = length if length < 8 else 8
        mask = _MASKS[unsigned(short)]
        head, tail = _word(words, start) & mask, _word(words, start + length - short) & mask
        slot = (head * _ODD + (tail + unsigned(length)) * _OTHER_ODD) >> unsigned(64 - _SLOT_BITS)
        while True:
            group = slots[slot]
            if rarely(group < 0):
                if count == len(found):
                    return -1
                group = slots[slot] = count
                found[count, _FIRST], found[count, _LENGTH] = cell, length
                found[count, _HEAD], found[count, _TAIL] = head, tail
                count += 1
            at = unsigned(group)
            unlike = (found[at, _HEAD] ^ head) | (found[at, _TAIL] ^ tail) | (found[at, _LENGTH] ^ unsigned(length))
            if not unlike and (length <= 16 or _same_middles(words, start, bounds[found[at, _FIRST]], length)):
                break
            slot, crowding = (slot + unsigned(1)) & unsigned((1 << _SLOT_BITS) - 1), crowding + 1
            if crowding > 4 * len(groups):  # many texts differ only in the middle
                return -1
        groups[unsigned(cell)] = group
    return count


def _grouped(
    content: Any, bounds: Integers, is_valid: Integers = _NO_BITS, first_bit: int = 0
) -> tuple[Integers, list[int]] | None:
    """Each cell's group, and the first cell of each; or None if there are too many."""
    content = content if len(content) >= 8 else bytes(content).ljust(8)
    words: Integers = np.ndarray(len(content) - 7, np.uint64, content, 0, 1)
    found, groups = np.empty((_MOST_GROUPS, 4), np.uint64), np.empty(len(bounds) - 1, np.int16)
    count = _group(words, bounds, is_valid, first_bit, np.empty(1 << _SLOT_BITS, np.int16), found, groups)
    return None if count < 0 else (groups, found[:count, _FIRST].tolist())


def _of_texts(texts: pa.LargeStringArray) -> tuple[Integers, list[Any]] | None:
    (bits, offsets, content), first = texts.buffers(), texts.offset
    bounds = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * first)
    found = _grouped(content or b"", bounds, np.frombuffer(bits, np.uint8) if texts.null_count else _NO_BITS, first)
    return found and (found[0], [texts[cell].as_py() for cell in found[1]])


def _of_objects(cells: Any) -> tuple[Integers, list[Any]] | None:
    """The bytes are addresses. Readers of files make few objects for each value, and pandas compares just those."""
    if not (found := _grouped(cells.tobytes(), np.arange(0, cells.nbytes + 1, cells.itemsize))):
        return None
    codes, values = pd.factorize(cells[found[1]])
    return codes.take(found[0]), values.tolist()


@kernel
def _group_numbers(
    cells: Annotated[Integers, Array(np.int64, is_contiguous=False)], slots: _Shorts, found: Integers, groups: _Shorts
) -> int:
    """As `_group`, where a number's last bits are its slot. It gives up if two numbers share one."""
    count = 0
    for each in range(len(slots)):
        slots[each] = -1
    for cell in range(len(groups)):
        slot = unsigned(cells[unsigned(cell)] & (_MOST_GROUPS - 1))
        if rarely(slots[slot] < 0):
            slots[slot], found[count] = count, cells[unsigned(cell)]
            count += 1
        if rarely(found[unsigned(slots[slot])] != cells[unsigned(cell)]):
            return -1
        groups[unsigned(cell)] = slots[slot]
    return count


def _of_integers(cells: Integers) -> tuple[Integers, list[Any]] | None:
    found, groups = np.empty(_MOST_GROUPS, np.int64), np.empty(len(cells), np.int16)
    count = _group_numbers(cells.astype(np.int64, copy=False), np.empty(_MOST_GROUPS, np.int16), found, groups)
    return None if count < 0 else (groups, found[:count].tolist())


def few_values(cells: Any) -> tuple[Integers, list[Any]] | None:
    """What `pd.factorize` finds, for texts, integers or many objects that have few values. Otherwise None.

    Comparing the cells' bytes is several times quicker.
    """
    if isinstance(cells, ArrowExtensionArray):
        if (kind := (texts := cells.__arrow_array__()).type.id) not in (_TEXT.id, _SHORT_TEXT.id) or not len(texts):
            return None
        texts = texts if kind == _TEXT.id else texts.cast(_TEXT)
        return _of_texts(texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks())
    if type(cells) is np.ndarray and cells.dtype.kind == "i":
        return _of_integers(cells)
    is_objects = len(cells) >= _FEWEST_OBJECTS and (cells.dtype == object or isinstance(cells.dtype, pd.StringDtype))
    return _of_objects(np.asarray(cells)) if is_objects else None


class Repeats(NamedTuple):
    """The first row of each group of equal rows, and every row's group."""

    firsts: Integers
    groups: Integers


def _row_groups(codes: Integers, lengths: Integers) -> Integers:
    """Equal rows get the same number, in order of appearance."""
    keys, bound = np.zeros(codes.shape[1], np.int64), 1
    for column, length in zip(codes, (lengths + 1).tolist(), strict=True):
        if bound * length >= 1 << 62:
            keys, bound = pd.factorize(keys)[0], len(keys)
        keys *= length
        keys += column  # a gap is the digit -1
        bound *= length
    return pd.factorize(keys)[0]


def repeated_rows(codes: Integers, lengths: Integers) -> Repeats | None:
    """The repeats in positions of states, [column, row], unless a sample shows that there are hardly any."""
    if (count := codes.shape[1]) > 2 * _ROWS_SAMPLED:
        sample = np.random.default_rng(0).choice(count, _ROWS_SAMPLED, replace=False)
        if _row_groups(codes.take(sample, axis=1), lengths).max() > 0.995 * _ROWS_SAMPLED:
            return None
    groups = _row_groups(codes, lengths)
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))
    return Repeats(firsts, groups) if len(firsts) < count else None
