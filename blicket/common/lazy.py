"""Imports that wait until they are used, so that reading a knowledge base does not load torch, rdflib or a parser.

A module lists what it may not need in one block at its top:

    with lazy_imports(__name__):
        from blicket.models import model

`model` is then imported when one of its attributes is first read. Type checkers and import-linter see an ordinary
import. Only modules can be imported in this way, and not the names in them.
"""

import builtins
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from typing import Any

_lock = threading.RLock()  # two threads must not replace `__import__` at once

importing = threading.RLock()
"""Held for an import, within a function, that may be the first of torch or of the engine.

If one thread imports a package while another imports a module of it, Python hands one of them a half-made module.
"""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=importing.acquire, after_in_parent=importing.release, after_in_child=importing.release)


class LazyModule:
    def __init__(self, name: str) -> None:
        self.__name = name
        self.__module: ModuleType | None = None

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # doctest, copy and debuggers probe for these, which must not cause an import
            raise AttributeError(attribute)
        if self.__module is None:
            with importing:
                __import__(self.__name)  # unlike `import_module`, it shows in `python -X importtime`
            self.__module = sys.modules[self.__name]
        return getattr(self.__module, attribute)


@contextmanager
def lazy_imports(importer: str) -> Iterator[None]:
    """Defer the block's `import package` and `from package import module`. `importer` is the caller's `__name__`."""

    def deferred(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if not globals or globals.get("__name__") != importer:  # another thread is importing meanwhile
            return original(name, globals, locals, fromlist, level)
        if fromlist:
            return SimpleNamespace(**{module: LazyModule(f"{name}.{module}") for module in fromlist})
        assert "." not in name, "write `from package import module`"
        return LazyModule(name)

    with _lock:
        original = builtins.__import__
        builtins.__import__ = deferred
        try:
            yield
        finally:
            builtins.__import__ = original
