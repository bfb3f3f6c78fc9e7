"""Numba's decorator, with this project's options and with the function's type kept."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(function, nogil=True, cache=True))
    except RuntimeError:  # a read-only installation has nowhere to cache compiled code
        return cast(Function, numba.njit(function, nogil=True))
