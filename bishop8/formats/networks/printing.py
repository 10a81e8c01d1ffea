"""Tables as text and back, by way of JSON. Numbers are printed in the fewest digits that give the same floats."""

import numpy as np
from msgspec import DecodeError
from msgspec.json import Decoder, Encoder, encode

from ...runtime.arrays import Floats
from .. import files
from .rounding import first_vanished

# msgspec converts floats exactly, as `repr` and `float` do, and many times as fast.
_decode, _encode_lines = Decoder(list[float]).decode, Encoder().encode_lines
_NUMBERS_AT_A_TIME = 1 << 16
_SPACES, _AS_BRACKETS = bytes.maketrans(b",", b" "), bytes.maketrans(b"[],", b"() ")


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


def printed_rows(table: Floats) -> str:
    """A line for each run of the last axis, with spaces between its numbers."""
    rows = table.reshape(-1, table.shape[-1] if table.ndim else 1)
    is_large = rows.size > _NUMBERS_AT_A_TIME
    text = _as_json(rows).replace(b"],", b"\n") if is_large else _encode_lines(rows.tolist())[:-1]
    return text.translate(_SPACES, b"[]").decode()


def listed_rows(rows: Floats) -> list[str]:
    """With commas between the numbers of each."""
    return _as_json(rows)[2:-2].decode().replace(",", ", ").split("], [")


def nested_rows(table: Floats) -> str:
    """A line for each run of the last axis, with spaces between its numbers and a pair of brackets for every axis."""
    return _as_json(table).replace(b"],", b"]\n").translate(_AS_BRACKETS).decode()
