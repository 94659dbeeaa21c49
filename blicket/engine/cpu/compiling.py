"""How the kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import config, njit
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.runtime import rtsys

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


class _Cache(FunctionCache):
    """numba's own prepares its compiler before it loads a kernel, which takes ten times as long as the loading."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # the allocator, which is all that a compiled kernel needs
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def _cached(kernel: Any, function: Callable[..., Any]) -> Any:
    """On disk, if the package or the user's home can be written.

    Otherwise each process compiles it. The cache holds code, so it must not go where another user could write.
    """
    with suppress(RuntimeError):
        if not config.CACHE_DIR:
            Path.home()  # raises for a user who has none, where numba would take "~" for a folder's name
        kernel._cache = _Cache(function)
    return kernel


def _versioned(function: Callable[..., Any]) -> Callable[..., Any]:
    """So that it is compiled anew when any of the kernels' sources changes."""
    function.__qualname__ = f"{function.__name__}_{VERSION}"
    return function


def cached(function: Callable[..., Any]) -> Any:
    """A kernel that Python calls."""
    return _cached(njit(function, nogil=True, **OPTIONS), function)


def entry(function: Callable[..., Any]) -> Any:
    return cached(_versioned(function))


def allocating_entry(function: Callable[..., Any]) -> Any:
    """One that makes arrays, for the kernels that it calls."""
    return _cached(njit(_versioned(function), nogil=True, **OPTIONS | {"_nrt": True}), function)


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """A kernel that others call by its `address`. It is compiled at once."""
    options = OPTIONS | {"no_cfunc_wrapper": False}
    kernel = _cached(CFunc(_versioned(function), (signature.args, signature.return_type), {}, options), function)
    kernel.compile()
    return kernel
