"""How the kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from numba import cfunc, config, njit

from blicket.engine.instructions import VERSION

# Kernels allocate nothing, so they need no reference counts, whose atomic updates would cost more than the
# arithmetic. Of fast math they take only fused multiply-adds: NaN must stay visible, and the order of sums stand.
OPTIONS = {"_nrt": False, "fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
inlined = njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)
# Without reference counts, only a pasted function can give an array. And each level of calls that is not pasted
# compiles all that lies below it once more.
pasted = njit(inline="always", **OPTIONS)
called = njit(forceinline=False, no_cpython_wrapper=True, **OPTIONS)
allocating = njit(no_cpython_wrapper=True, **OPTIONS | {"_nrt": True})


def _cached(compiler: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """On disk, if the package or the user's home can be written.

    Otherwise each process compiles it. The cache holds code, so it must not go where another user could write.
    """
    with suppress(RuntimeError):
        if not config.CACHE_DIR:
            Path.home()  # raises for a user who has none, where numba would take "~" for a folder's name
        return compiler(cache=True)(function)
    return compiler()(function)


def _versioned(function: Callable[..., Any]) -> Callable[..., Any]:
    """So that it is compiled anew when any of the kernels' sources changes."""
    function.__qualname__ = f"{function.__name__}_{VERSION}"
    return function


def cached(function: Callable[..., Any]) -> Any:
    """A kernel that Python calls."""
    return _cached(partial(njit, nogil=True, **OPTIONS), function)


def entry(function: Callable[..., Any]) -> Any:
    return cached(_versioned(function))


def allocating_entry(function: Callable[..., Any]) -> Any:
    """One that makes arrays, for the kernels that it calls."""
    return _cached(partial(njit, nogil=True, **OPTIONS | {"_nrt": True}), _versioned(function))


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """A kernel that others call by its `address`. It is compiled at once."""
    return _cached(partial(cfunc, signature, **OPTIONS | {"no_cfunc_wrapper": False}), _versioned(function))
