"""Array types and constants."""

from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray


class Array(NamedTuple):
    """The arrays that a kernel is built for, as in `Annotated[Integers, Array(np.int32, 2)]`."""

    dtype: Any
    dimensions: int = 1
    is_contiguous: bool = True


# To mypy these are all one loose type: kernels index them with numba's rules, which numpy's stubs do not describe.
# Only in a kernel's arguments, and in the named tuples among those, are they exact.
Floats: TypeAlias = Annotated[NDArray[Any], Array(np.float64)]
Integers: TypeAlias = Annotated[NDArray[Any], Array(np.int64)]
Flags: TypeAlias = Annotated[NDArray[Any], Array(np.bool_)]
Wides: TypeAlias = Annotated[NDArray[Any], Array(np.complex128)]
Floats2D: TypeAlias = Annotated[NDArray[Any], Array(np.float64, 2)]
Integers2D: TypeAlias = Annotated[NDArray[Any], Array(np.int64, 2)]
Floats3D: TypeAlias = Annotated[NDArray[Any], Array(np.float64, 3)]
Floats4D: TypeAlias = Annotated[NDArray[Any], Array(np.float64, 4)]
Flags2D: TypeAlias = Annotated[NDArray[Any], Array(np.bool_, 2)]
Flags3D: TypeAlias = Annotated[NDArray[Any], Array(np.bool_, 3)]
Wides2D: TypeAlias = Annotated[NDArray[Any], Array(np.complex128, 2)]
Int32s: TypeAlias = Annotated[NDArray[Any], Array(np.int32)]
Int32s2D: TypeAlias = Annotated[NDArray[Any], Array(np.int32, 2)]
# The two kinds of number in `arithmetic`.
NarrowOrWide: TypeAlias = Floats | Wides
NarrowOrWide2D: TypeAlias = Floats2D | Wides2D
# A kernel's argument names its fields too, as in `Annotated[Records, Array(STEP)]`.
Records: TypeAlias = NDArray[Any]

# Up to this logarithm, a binary exponent is a whole number that a float holds exactly.
LARGEST_EXACT_LOG = 1e15


def filled(count: int, value: Any, kind: type = np.int64) -> NDArray[Any]:
    """`np.full`, in a third of its time, which shows in a query of some microseconds."""
    array: NDArray[Any] = np.empty(count, kind)
    array[...] = value
    return array
