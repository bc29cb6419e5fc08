"""The one way to declare a Numba kernel."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on first use, release the GIL in it, and cache the machine code on disk.

    Numba's cache misses edits to a kernel in another file, so a kernel calls only those beside it.
    """
    return cast(Callable[P, R], numba.njit(nogil=True, cache=True, error_model="numpy")(function))
