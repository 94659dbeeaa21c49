import pytest
import torch

from blicket.engine import batched


@pytest.fixture
def backend(request, monkeypatch):
    """The name to give an executor. For "triton" that is "torch", with Triton's kernels as its scorer."""
    if request.param != "triton":
        return request.param
    pytest.importorskip("triton")
    if torch.cuda.is_available():
        pytest.skip("test_gpu.py runs the kernels on the GPU itself")
    from blicket.engine import gpu

    run = batched.run
    monkeypatch.setattr(batched, "run", lambda *arguments: run(*arguments, gpu.score_rows))
    return "torch"
