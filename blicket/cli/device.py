"""`--device`, which every command takes."""

import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Annotated, Any

from typer import Option

from blicket.common.devices import DEVICE_VARIABLE

HELP = "cpu, cuda, cuda:1 or another torch device. The default is a GPU if one works, and for bench the CPU."
Device = Annotated[str | None, Option(envvar=DEVICE_VARIABLE, help=HELP, show_default=False)]


def with_device(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command with one more option. It reaches `find_device` through the environment, as do child processes."""

    @wraps(command)
    def run(*, device: str | None = None, **arguments: Any) -> Any:
        variables = {DEVICE_VARIABLE: device} if device else {}
        if device == "cpu" and "torch" not in sys.modules:
            variables["CUDA_VISIBLE_DEVICES"] = ""  # torch's optimisers would start CUDA even for weights on the CPU
        with _environment(variables):
            return command(**arguments)

    signature = inspect.signature(command)
    option = inspect.Parameter("device", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Device)
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), option])  # type: ignore[attr-defined]
    run.__annotations__ = {**command.__annotations__, "device": Device}
    return run


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
