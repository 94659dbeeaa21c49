"""How the kernels are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

# Kernels allocate nothing, so they need no reference counts, whose atomic updates would cost more than the
# arithmetic. Of fast math they take only fused multiply-adds: NaN must stay visible, and the order of sums stand.
OPTIONS = {"_nrt": False, "fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
inlined = njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)
pasted = njit(inline="always", **OPTIONS)  # without reference counts, only so can a function give an array
called = njit(forceinline=False, no_cpython_wrapper=True, **OPTIONS)

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))


def entry(function: Callable[..., Any]) -> Any:
    """A kernel that Python calls, cached on disk.

    numba notices a change to the function's own file alone, so its name carries a hash of the whole engine.
    """
    function.__qualname__ += f"_{hashlib.sha256(_SOURCES).hexdigest()[:12]}"
    return njit(cache=True, nogil=True, **OPTIONS)(function)
