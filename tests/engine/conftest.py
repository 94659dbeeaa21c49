"""These tests run on the device that `--device` names, but for those marked `cpu`."""

from contextlib import nullcontext

import pytest
import torch

from blicket.engine import backends


@pytest.fixture(autouse=True)
def device(request):
    device = torch.device("cpu" if request.node.get_closest_marker("cpu") else request.config.getoption("--device"))
    with nullcontext() if device.type == "cpu" else device:
        yield device


@pytest.fixture
def backend(request, device, monkeypatch):
    """The name to give an executor. "triton" is "fused" with the GPU's kernels: without a GPU, in an interpreter."""
    if request.param != "triton":
        return request.param
    pytest.importorskip("triton")
    if device.type == "cpu":
        if torch.cuda.is_available():
            pytest.skip("give --device=cuda to run the GPU's kernels")
        monkeypatch.setattr(backends, "has_triton", lambda device: True)
    assert backends.has_triton(device)
    return "fused"
