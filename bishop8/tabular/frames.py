"""Indexes, columns and frames of states. pandas is loaded on first use, since a query needs none."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ..model.variables import States, Variables
from ..runtime.arrays import Integers

if TYPE_CHECKING:
    import pandas as pd

Made = TypeVar("Made")

_MOST_KEPT, _MOST_LABELS_KEPT = 2048, 256
_EXACT_KINDS = {str, int, bool}  # equal values of one of these are the same value, which 0.0 and -0.0 are not


def _kept(make: Callable[..., Made], *levels: States) -> Made:
    """Making an index, and its first look-up, each take longer than a small query. Its views share both."""
    key, count = list[Any](), 1
    for states in levels:
        if (count := count * len(states)) > _MOST_LABELS_KEPT:
            return make(*levels)
        if len(kinds := set(map(type, states))) != 1 or (kind := kinds.pop()) not in _EXACT_KINDS:
            return make(*levels)
        key += tuple(states), kind
    return _made(make, *key)


@lru_cache(_MOST_KEPT)
def _made(make: Callable[..., Any], *states_and_kinds: Any) -> Any:
    return make(*states_and_kinds[::2])


@cache
def _guards_labels() -> bool:
    """Whether pandas refuses `frame.columns.values[0] = name`, as it does from 3.1 by handing out read-only views."""
    import pandas as pd

    return (index := pd.Index(["a"])).values is not index.values


def _read_only(index: "pd.Index") -> "pd.Index":
    """Even where pandas guards them, `np.asarray` hands out the numbers themselves."""
    import pandas as pd

    return pd.Index(index.values, copy=False) if index.dtype.kind in "biu" and _guards_labels() else index


def _index(states: States) -> "pd.Index":
    import pandas as pd

    kinds = set(map(type, states))
    is_plain = len(kinds) == 1 and kinds <= {*_EXACT_KINDS, float}
    try:
        return _read_only(pd.Index(list(states), dtype=None if is_plain else object, tupleize_cols=False))
    except UnicodeEncodeError:  # pandas keeps text in Arrow, which has no lone surrogates
        return pd.Index(list(states), dtype=object)


def _categories(states: States) -> "pd.CategoricalDtype | None":
    import pandas as pd

    return None if (index := _index(states)).hasnans else pd.CategoricalDtype(index)  # pandas allows no such category


def _names(names: States) -> "pd.Index":
    import pandas as pd

    return _read_only(pd.Index(list(names), tupleize_cols=False))


def state_index(states: States, name: Hashable = None) -> "pd.Index":
    """An index in which every state stays what it is, be it a tuple, None, or one integer among floats."""
    return own_index(_kept(_index, states), [name])


def name_index(names: Sequence[Hashable]) -> "pd.Index":
    """Labels of the type that pandas would give them, except that tuples stay whole.

    >>> name_index([("x", 0), ("x", 1)]).nlevels
    1
    """
    return own_index(_kept(_names, names))


def _product(*levels: States) -> "pd.MultiIndex":
    import pandas as pd

    # Levels and codes are given outright: from_product would sort them, and mistake None for a gap.
    shape = list(map(len, levels))
    codes = np.indices(shape, np.min_scalar_type(-max(shape))).reshape(len(levels), -1)
    return pd.MultiIndex([_kept(_index, states) for states in levels], list(codes), verify_integrity=False)


def product_index(variables: Variables, positions: list[int]) -> "pd.MultiIndex":
    """Every combination of some variables' states, the last changing fastest."""
    return own_index(_kept(_product, *[variables.states[at] for at in positions]), variables.named(positions))


def state_column(states: States, positions: Integers) -> Any:
    """States by position, as a categorical that declares them all. Position -1 is a missing cell."""
    import pandas as pd

    if (categories := _kept(_categories, states)) is None:
        return np.append(_index(states).to_numpy(object), np.nan)[positions]
    if not _guards_labels():
        categories = pd.CategoricalDtype(own_index(categories.categories))
    return pd.Categorical.from_codes(positions, dtype=categories, validate=False)


def state_frame(known: Variables, variables: list[int], codes: Any, index: "pd.Index") -> "pd.DataFrame":
    """A column of states for each variable, from its row of `codes`."""
    columns = list(map(state_column, (known.states[variable] for variable in variables), codes))
    return frame_of(columns, name_index(known.named(variables)), index)


# These are the only uses of what pandas keeps private. Each public equivalent outlasts a small query.


def own_index(kept: "pd.Index", names: list[Hashable] | None = None) -> "pd.Index":
    """One for a result, through which no change can reach the index that is kept. It may take other `names`."""
    if "_names" not in vars(kept):
        index = kept.view() if _guards_labels() else kept.copy(deep=True)
        if names:
            (index._name,) = names
        return index
    index, source = object.__new__(type(kept)), kept if _guards_labels() else kept.copy(deep=True)
    vars(index).update(vars(source), _cache={}, _names=names or list(kept._names), _id=object())
    return index


@cache
def _internals() -> Any:
    from . import internals

    return internals


def series_of(values: Any, index: "pd.Index", name: Hashable = None) -> "pd.Series":
    """From a one-dimensional array that is as long as the index. The Series takes both for its own."""
    return _internals().series(values, index, name)


def frame_of(columns: Sequence[Any], names: "pd.Index", index: "pd.Index") -> "pd.DataFrame":
    """From arrays of NumPy or pandas that are as long as the index, which the frame takes for its own.

    One with two axes has a row for each of several columns.
    """
    return _internals().frame(columns, names, index.view())


def text_frame(columns: dict[str, Any], labels: Integers, name: str) -> "pd.DataFrame":
    """In pandas' own type for text, from Arrow's chunked arrays of long strings. The `labels` become its index."""
    return _internals().text_frame(columns.values(), name_index(list(columns)), labels, name)


def cells_at(table: "pd.DataFrame", column: int) -> Any:
    """A column's own array, by position. It must not be changed."""
    return table._get_column_array(column)
