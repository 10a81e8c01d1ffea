"""Series and frames made from pandas' own parts. Its public constructors each take longer than a small query."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas._libs.internals import BlockPlacement
from pandas.arrays import ArrowExtensionArray
from pandas.core.internals import BlockManager, SingleBlockManager
from pandas.core.internals.blocks import ExtensionBlock, ensure_block_shape, new_block_2d

_HELD_ALONE = ArrowExtensionArray, pd.Categorical
_MOST_BLOCKS = 50  # pandas warns of a frame that has over 100, when a column is added


def series(values: Any, index: pd.Index, name: Hashable) -> pd.Series:
    made = pd.Series._from_mgr(SingleBlockManager.from_array(values, index), [index])
    vars(made)["_name"] = name
    return made


def frame(columns: Sequence[Any], names: pd.Index, index: pd.Index) -> pd.DataFrame:
    blocks, first, may_merge = [], 0, 0
    for cells in columns:
        if isinstance(cells, _HELD_ALONE):
            blocks.append(ExtensionBlock(cells, BlockPlacement(slice(first, first := first + 1)), 2))
            continue
        place = slice(first, first := first + (len(cells) if cells.ndim == 2 else 1))
        if isinstance(cells, np.ndarray) and not cells.flags.writeable:
            cells = cells.copy()
        if place.start < first:
            blocks.append(new_block_2d(ensure_block_shape(cells, 2), BlockPlacement(place)))
            may_merge += 1
    manager = BlockManager(tuple(blocks), [names, index], verify_integrity=False)
    if may_merge > _MOST_BLOCKS:
        manager = manager.consolidate()
    return pd.DataFrame._from_mgr(manager, manager.axes)


def text_frame(columns: Iterable[Any], names: pd.Index, labels: Any, name: str) -> pd.DataFrame:
    kind, index, arrays = pd.api.types.pandas_dtype(str), pd.Index._simple_new(labels, name), list[Any]()
    for texts in columns:
        if not isinstance(kind, pd.StringDtype):  # before pandas 3, objects
            cells = np.where(texts.is_null(), np.nan, texts.to_numpy())
        elif arrays and kind.storage == "pyarrow":  # it differs from the first only in its cells
            cells = object.__new__(type(arrays[0]))
            vars(cells).update(vars(arrays[0]), _pa_array=texts, _cache={})
        else:
            cells = kind.__from_arrow__(texts)
        arrays.append(cells)
    return frame(arrays, names, index)
