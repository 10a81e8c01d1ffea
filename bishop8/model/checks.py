"""Checks on the names, scopes and tables that users pass in."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..errors import ModelError
from ..runtime.arrays import Floats, Integers
from .names import is_hashable
from .variables import as_names

# A row that misses 1 by at most this was rounded, in a file or in code. The excess allows for the error of its sum.
ROUNDING = 0.005 + 1e-12
# pgmpy's own check_model accepts this much, so its CPDs are normalised up to there.
PGMPY_ROUNDING = 0.01 + 1e-5
# A table whose rows are this near to 1 is kept as given, and so is never pruned.
SINGLE_PRECISION = 1e-6
# Read as unsigned integers, NaN and negative floats lie above infinity, so one pass finds all three.
_INFINITY_BITS = int(np.float64(np.inf).view(np.uint64))


def check_hashable(names: list[Any]) -> None:
    if not is_hashable(tuple(names)):
        name = next(name for name in names if not is_hashable(name))
        raise ModelError(f"A name must be hashable, such as a string, number or tuple; {name!r} is not.")


def flatten_scopes(scopes: Any) -> tuple[int, int, Any]:
    """The number of scopes, their arity, and all their names in a row."""
    if isinstance(scopes, np.ndarray) and scopes.ndim == 2:
        return (
            scopes.shape[0],
            scopes.shape[1],
            scopes.ravel() if scopes.dtype.kind in "iu" else scopes.ravel().tolist(),
        )
    rows = list(scopes) if isinstance(scopes, Iterable) else [scopes]
    if any(not isinstance(row, list | tuple | np.ndarray) or len(row) != len(rows[0]) for row in rows):
        raise ModelError("The scopes must have shape (m, arity): one row of equal length for each factor.")
    return len(rows), len(rows[0]) if rows else 0, [name for row in rows for name in as_names(row, ())]


def distinct_names(names: Any) -> tuple[list[Hashable], Integers]:
    """The names in order of first mention, and each mention as a position among them."""
    if isinstance(names, np.ndarray):  # millions of integers need not become Python objects
        is_dense = len(names) and names.min() >= 0 and names.max() < 4 * len(names)
        values, codes = (np.arange(int(names.max()) + 1), names) if is_dense else np.unique(names, return_inverse=True)
        first = np.full(len(values), len(names))
        np.minimum.at(first, codes, np.arange(len(names)))
        order = codes[np.sort(first[first < len(names)])]
        first[order] = np.arange(len(order))
        return values[order].tolist(), first[codes]
    check_hashable(names)
    seen: dict[Hashable, int] = {}
    positions = np.fromiter((seen.setdefault(name, len(seen)) for name in names), np.int64, len(names))
    return list(seen), positions


def first_bad_entry(values: Floats, log: Any = False) -> tuple[int, str] | None:
    """The flat position of the first entry that cannot be a potential, and its fault. `log` may be one flag each."""
    keys, limit = (values, np.inf) if log is True else (values.view(np.uint64), _INFINITY_BITS)
    if values.size == 0 or keys.item(keys.argmax()) < limit:  # `max` takes microseconds to start
        return None
    is_good = (values < np.inf) & ((values >= 0) | log)
    if is_good.all():
        return None
    value = values.flat[position := int(is_good.argmin())]
    if np.isnan(value):
        return position, "NaN"
    return position, "an infinite entry" if np.isinf(value) else f"a negative entry ({value:g})"


def unmasked(values: Any) -> Any:
    """As an array in which a masked cell is NaN. numpy's own conversions would use the number under the mask."""
    if isinstance(values, list | tuple) and _has_mask(values):
        return np.array([unmasked(each) for each in values])
    if not (hasattr(values, "recordmask") and values.mask.any()):
        return np.asarray(values)
    return np.where(values.mask, np.nan, values.data if values.dtype.kind in "biuf" else values.data.astype(object))


def _has_mask(items: Sequence[Any]) -> bool:
    kinds = set(map(type, items))
    if any(hasattr(kind, "recordmask") for kind in kinds):
        return True
    return not kinds.isdisjoint((list, tuple)) and any(_has_mask(each) for each in items if type(each) in (list, tuple))


def as_table(table: Any, log: bool, what: str, name_entry: Callable[[Any], str] | None = None) -> Floats:
    """A private, contiguous copy of a table whose entries are all valid potentials."""
    try:
        if np.iscomplexobj(table):
            raise TypeError
        values = np.array(unmasked(table), dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise ModelError(f"Cannot read {what}: a table is a rectangular array of real numbers.") from None
    if values.size == 0:
        raise ModelError(f"There are no entries in {what}: every variable needs at least one state.")
    if bad := first_bad_entry(values, log):
        index = [int(position) for position in np.unravel_index(bad[0], values.shape)]
        hint = " For logarithms, pass log=True." if values.flat[bad[0]] < 0 else ""
        raise ModelError(f"There is {bad[1]} at {f'({name_entry(index)})' if name_entry else index} in {what}.{hint}")
    return values


def normalised_rows(values: Floats, what: str, name_row: Callable[[Any], str] | None = None) -> Floats:
    """A conditional with its rounding taken out. A row that misses 1 by more is an error."""
    misses = abs(np.einsum("...i->...", values) - 1)  # unlike `sum`, it is silent on overflow
    if (miss := misses.item(misses.argmax())) <= ROUNDING:
        return values if miss <= SINGLE_PRECISION else values / values.sum(axis=-1, keepdims=True)
    with np.errstate(over="ignore"):
        totals = values.sum(axis=-1)
        worst = np.unravel_index(misses.argmax(), totals.shape)
        is_turned = any((np.abs(values.sum(axis=axis) - 1) <= ROUNDING).all() for axis in range(values.ndim - 1))
    name = name_row(worst) if name_row and worst else ""
    row = f"Row {[int(position) for position in worst]}{name and f' ({name})'}"
    hint = "The child belongs on the last axis." if is_turned else "Use add_factor for a table that is not normalised."
    raise ModelError(f"{row} of {what} sums to {totals[worst]:.8g}, not 1. {hint}")


def whole_number(value: Any, name: str, least: int) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise ModelError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def positive(value: Any, name: str) -> float:
    if not (isinstance(value, Real) and 1e-100 < float(value) < 1e12):
        raise ModelError(f"{name} must be a positive number below 1e12, not {value!r}.")
    return float(value)


def checked_tolerance(tolerance: Any) -> float:
    if not (isinstance(tolerance, Real) and 0 <= float(tolerance) < 1):
        raise ModelError(f"The tolerance must be at least 0 and less than 1, not {tolerance!r}.")
    return float(tolerance)


def generator(seed: Any) -> "np.random.Generator":
    """A source of randomness of our own, so that numpy's global state is never touched."""
    if isinstance(seed, np.random.RandomState):  # numpy 2.0 refuses one, and later ones cannot spawn from it
        seed = seed.randint(1 << 32, size=4, dtype=np.uint32)
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ModelError(
            f"A seed is a whole number, 0 or more, or a numpy Generator or RandomState; not {seed!r}."
        ) from None
