"""How the kernels are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

from blicket.engine.instructions import VERSION

# Kernels allocate nothing, so they need no reference counts, whose atomic updates would cost more than the
# arithmetic. Of fast math they take only fused multiply-adds: NaN must stay visible, and the order of sums stand.
OPTIONS = {"_nrt": False, "fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
inlined = njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)
pasted = njit(inline="always", **OPTIONS)  # without reference counts, only so can a function give an array
called = njit(forceinline=False, no_cpython_wrapper=True, **OPTIONS)


def entry(function: Callable[..., Any]) -> Any:
    """A kernel that Python calls, cached on disk."""
    function.__qualname__ += f"_{VERSION}"
    return njit(cache=True, nogil=True, **OPTIONS)(function)
