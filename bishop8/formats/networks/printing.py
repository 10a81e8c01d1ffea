"""Tables as text and back, by way of JSON. Numbers are printed in the fewest digits that give the same floats."""

import struct
from contextlib import suppress

import numpy as np
import orjson

from ...runtime.arrays import Floats
from .. import files
from .rounding import first_vanished

_LONGEST_NUMBER = 25
_NUMBERS_AT_A_TIME = 1 << 16
_ROUND_BRACKETS = bytes.maketrans(b"[]", b"()")
_IN_NUMBERS = b"0123456789.eE+-,"


def floats_of(words: list[str]) -> Floats | None:
    """None if a word is no number, or is too small for a float."""
    text, numbers = ",".join(words), []
    # orjson gives the same floats as `float`, several times as fast, but JSON lacks such spellings as .5 and +1.
    if text.isascii() and not text.encode().translate(None, _IN_NUMBERS):
        with suppress(orjson.JSONDecodeError):
            numbers = orjson.loads(f"[{text}]")
    if len(numbers) != len(words):
        try:
            numbers = list(map(float, words))
        except ValueError:
            return None
    struct.pack_into(f"{len(numbers)}d", values := np.empty(len(numbers)), 0, *numbers)
    return None if np.count_nonzero(values) < len(values) and first_vanished(numbers, words) else values


def _as_json(table: Floats) -> bytes:
    """orjson prints a float some 40 times as fast as `repr`. The table is contiguous, and its entries are finite."""
    if table.size * _LONGEST_NUMBER > files.MOST_BYTES:  # so that a text past the limit is never held whole
        entries, size = table.ravel(), 0
        for start in range(0, table.size, _NUMBERS_AT_A_TIME):
            size += len(orjson.dumps(entries[start : start + _NUMBERS_AT_A_TIME], None, orjson.OPT_SERIALIZE_NUMPY))
            files.check_written(size)
    return orjson.dumps(table, None, orjson.OPT_SERIALIZE_NUMPY)


def printed(table: Floats) -> str:
    """On one line."""
    return _as_json(table.ravel())[1:-1].replace(b",", b" ").decode()


def printed_rows(table: Floats, between: str = "\n") -> str:
    """Each run of the last axis, with spaces between its numbers."""
    rows = _as_json(table.reshape(-1, table.shape[-1] if table.ndim else 1))
    return between.join(rows[2:-2].replace(b",", b" ").decode().split("] ["))


def nested_rows(table: Floats, separator: str, between: str) -> str:
    """With a pair of brackets for every axis."""
    text = _as_json(table).translate(_ROUND_BRACKETS).decode().replace(",", separator)
    return f"){between}".join(text.split(f"){separator}"))
