"""Tables as text and back, by way of JSON. Numbers are printed in the fewest digits that give the same floats."""

import numpy as np
from msgspec import DecodeError
from msgspec.json import Decoder, encode

from ...runtime.arrays import Floats
from .. import files
from .rounding import first_vanished

# msgspec converts floats exactly, as `repr` and `float` do, and many times as fast.
_decode = Decoder(list[float]).decode
_NUMBERS_AT_A_TIME = 1 << 16
_ROUND_BRACKETS = bytes.maketrans(b"[]", b"()")


def floats_of(words: list[str]) -> Floats | None:
    """None if a word is no number, or is too small for a float."""
    try:
        numbers = _decode(f"[{','.join(words)}]")
    except (DecodeError, UnicodeEncodeError):
        numbers = []
    if len(numbers) != len(words):  # JSON lacks such spellings as .5 and +1
        try:
            numbers = list(map(float, words))
        except ValueError:
            return None
    values = np.fromiter(numbers, float, len(numbers))
    return None if np.count_nonzero(values) < len(values) and first_vanished(numbers, words) else values


def _as_json(table: Floats) -> bytes:
    """Its entries are finite. A large one is printed in parts, so that one past the limit is never held whole."""
    if table.size <= _NUMBERS_AT_A_TIME:
        return encode(table.tolist())
    parts, size, step = [], 0, _NUMBERS_AT_A_TIME * len(table) // table.size
    for start in range(0, len(table), step or 1):
        parts.append(_as_json(table[start : start + step])[1:-1] if step else _as_json(table[start]))
        files.check_written(size := size + len(parts[-1]))
    return b"[%b]" % b",".join(parts)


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
