"""Series and frames made from pandas' own parts. Its public constructors each take longer than a small query."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas._libs.internals import BlockPlacement
from pandas.core.internals import BlockManager, SingleBlockManager
from pandas.core.internals.blocks import ensure_block_shape, new_block_2d

_MOST_BLOCKS = 50  # pandas warns of a frame that has over 100, when a column is added


def series(values: Any, index: pd.Index, name: Hashable) -> pd.Series:
    made = pd.Series._from_mgr(SingleBlockManager.from_array(values, index), [index])
    vars(made)["_name"] = name
    return made


def frame(columns: Sequence[Any], names: pd.Index, index: pd.Index) -> pd.DataFrame:
    blocks, first = [], 0
    for cells in columns:
        place = slice(first, first := first + (len(cells) if cells.ndim == 2 else 1))
        if isinstance(cells, np.ndarray) and not cells.flags.writeable:
            cells = cells.copy()
        if place.start < first:
            blocks.append(new_block_2d(ensure_block_shape(cells, 2), BlockPlacement(place)))
    manager = BlockManager(tuple(blocks), [names, index], verify_integrity=False)
    if len(blocks) > _MOST_BLOCKS:
        manager = manager.consolidate()
    return pd.DataFrame._from_mgr(manager, manager.axes)
