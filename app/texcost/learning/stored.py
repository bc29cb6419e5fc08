"""Checks for arrays that come from a model file. The kernels test no bounds, so nothing here is trusted."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from texcost.errors import InvalidInput

Arrays = Mapping[str, NDArray[Any]]
Scalar = TypeVar("Scalar", bound=np.generic)

LARGEST = 1e100
"""Far beyond any trained value, and small enough that sums of products stay finite."""


def require(sound: bool | np.bool_, fault: str) -> None:
    if not sound:
        raise InvalidInput(f"The model's classifier is damaged: {fault}. Export the model again.")


def take(
    arrays: Arrays, name: str, dtype: type[Scalar], shape: tuple[int | None, ...], may_be_empty: bool = False
) -> NDArray[Scalar]:
    """A private copy of a finite array of this type and shape, where None stands for any length."""
    require(name in arrays, f"the array '{name}' is missing")
    array = np.array(arrays[name], order="C")
    require(array.dtype == dtype, f"'{name}' holds {array.dtype}, not {np.dtype(dtype)}")
    fits = array.ndim == len(shape) and all(want in (None, array.shape[i]) for i, want in enumerate(shape))
    require(fits and (may_be_empty or array.size > 0), f"'{name}' has the wrong shape, {array.shape}")
    require((np.abs(array, dtype=np.float64) <= LARGEST).all(), f"'{name}' holds NaN or too large a number")
    return array


def within(indices: NDArray[np.int64], start: int, stop: int) -> bool:
    """Whether every index lies in `range(start, stop)`."""
    return bool(start <= indices.min() and indices.max() < stop)
