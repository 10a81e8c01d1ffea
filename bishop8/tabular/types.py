"""Puts states and numbers back into the type that their column had."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd


def as_type(cells: pd.Series, dtype: Any) -> pd.Series:
    """Whole numbers are rounded, and kept in range. Cells that the type cannot hold are left as they are."""
    with suppress(TypeError, ValueError, NotImplementedError):  # the last for Arrow's type of an empty column
        own = pd.api.types.pandas_dtype(dtype)
        if isinstance(own, pd.CategoricalDtype):
            return cells.astype(own)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            cells = cells.astype(object)
        elif own.kind in "iu":
            limits = np.iinfo(getattr(own, "numpy_dtype", own))
            cells = cells.round().clip(limits.min, np.nextafter(float(limits.max), 0)).round()
        return cells.astype(own)
    return cells
