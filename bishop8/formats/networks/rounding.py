"""Telling a row of probabilities that was rounded for printing from one that is wrong."""

import operator
import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import compress

import numpy as np

from ...model.checks import ROUNDING
from ...model.flat.model import NORMALISED
from ...runtime.arrays import Floats, Integers

_NEVER_ROUNDING = 0.03
# One minus the rest of a row, in single precision, may fall this far below zero.
_NEARLY_ZERO = 1e-6
# 0.5 and 0.4 could have been 0.55 and 0.45, but are far more likely a mistake.
_FEWEST_DIGITS = 2
_KEPT = NORMALISED / 10
_BITS_OF_ONE = np.float64(1).view(np.uint64).item()
_NONZERO = re.compile(r"[-+0.]*+[1-9]")


def first_wrong_row(rows: Floats, printed: Iterable[str]) -> int | None:
    """The first row that misses 1 by more than rounding explains. `printed` has the numbers as the file wrote them."""
    with np.errstate(over="ignore"):
        misses = rows.sum(axis=1) - 1
    is_suspect = np.abs(misses) > ROUNDING
    if not is_suspect.any():
        return None
    is_suspect[1:] &= (rows[1:] != rows[:-1]).any(axis=1)  # one `default` may fill millions of rows
    # A float takes a zero with any exponent, but a Decimal does not.
    longest = {float(word): word if float(word) or len(word) < 19 else "0" for word in sorted(printed, key=len)}
    for row in np.flatnonzero(is_suspect).tolist():
        if abs(misses[row]) > _NEVER_ROUNDING:
            return row
        # Halves are rounded up, so the bound can be reached only from above.
        numbers = [Decimal(longest.get(value, "0")) for value in rows[row].tolist()]
        unpadded = [number.normalize() for number in numbers]  # 0.333300 is no more precise than 0.3333
        error = max(_rounding_error(each, misses[row] < 0) for each in (numbers, unpadded))
        if abs(misses[row]) > error * (1 + np.sign(misses[row]) * 1e-9):
            return row
    return None


def without_tiny_negatives(rows: Floats) -> Floats:
    """Zero for each entry that is below it only by rounding, as a share of its row's largest."""
    if not rows.min(initial=0.0) < 0:
        return rows
    return np.where((rows < 0) & (rows >= -_NEARLY_ZERO * rows.max(axis=1, keepdims=True)), 0.0, rows)


def first_weightless_row(rows: Floats) -> int | None:
    """The first row of weights that cannot be normalised."""
    with np.errstate(over="ignore"):
        totals = rows.sum(axis=1)
    return next(iter(np.flatnonzero((totals == 0) | (totals == np.inf)).tolist()), None)


def first_vanished(numbers: Iterable[float], printed: Iterable[str]) -> str | None:
    """A number so small that it was read as zero, which would make a rare state impossible."""
    zeros = dict.fromkeys(compress(printed, map(operator.not_, numbers)))
    return next(filter(_NONZERO.match, zeros), None)


def if_faultless(values: Floats, widths: Integers) -> Floats | None:
    """Rows that lie end to end, normalised, if one look shows that none needs a closer one, as in nearly every file."""
    bits = values.view(np.uint64)  # as which NaN and negative numbers lie above 1
    if bits.item(bits.argmax()) > _BITS_OF_ONE:  # `max` takes microseconds to start
        return None
    misses = np.abs((totals := np.add.reduceat(values, np.add.accumulate(widths) - widths)) - 1.0)
    if (miss := misses.item(misses.argmax())) <= _KEPT:
        return values
    totals[misses <= _KEPT] = 1.0
    return values / totals.repeat(widths) if miss <= ROUNDING else None


def normalised(rows: Floats) -> Floats:
    """Rows divided by their sums. One that already sums to 1 keeps every digit."""
    totals = rows.sum(axis=1, keepdims=True)
    return rows / np.where(np.abs(totals - 1) > _KEPT, totals, 1.0)


def _rounding_error(numbers: list[Decimal], is_short: bool) -> float:
    """Half a unit in each entry's last place, be it printed to fixed decimals or to significant digits."""
    positive = [number for number in numbers if number]
    digits = max(_FEWEST_DIGITS, *(len(number.as_tuple().digits) for number in positive))
    last_place = min(-_FEWEST_DIGITS, *(int(number.as_tuple().exponent) for number in positive))
    places = [max(last_place, min(number.adjusted(), -1) + 1 - digits) for number in positive]
    # 0.00 may have lost something, where a bare 0 or 0.0 is meant as zero.
    places += [last_place for number in numbers if is_short and not number and number.adjusted() <= -_FEWEST_DIGITS]
    return sum(0.5 * 10.0**place for place in places)
