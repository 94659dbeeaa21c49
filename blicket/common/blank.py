"""Building a network whose weights are about to be loaded."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class _NoRandomWeights(TorchFunctionMode):
    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function.__name__.endswith(("uniform_", "normal_")):  # the tensors' methods, and those of `nn.init`
            tensor = args[0] if args else kwargs["tensor"]
            tensor.detach().zero_()
            return tensor
        return function(*args, **kwargs or {})


@contextmanager
def blank_weights() -> Iterator[None]:
    """Layers that this thread makes are on the CPU, and have zeros for random weights.

    So they draw none of the host's random numbers. The meta device would do that too, but it imports torch's compiler,
    which takes about as long as torch itself.

    >>> with blank_weights():
    ...     torch.nn.Linear(2, 1).weight.tolist()
    [[0.0, 0.0]]
    """
    with torch.device("cpu"), _NoRandomWeights():
        yield
