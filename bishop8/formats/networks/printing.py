"""Tables as text, in the fewest digits that read back as the same floats."""

import orjson

from ...runtime.arrays import Floats
from .. import files

_LONGEST_NUMBER = 25
_NUMBERS_AT_A_TIME = 1 << 16
_ROUND_BRACKETS = bytes.maketrans(b"[]", b"()")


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
