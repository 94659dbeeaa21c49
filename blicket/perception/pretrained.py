"""Frozen networks from the Hugging Face hub, and the input that they expect."""

import errno
import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from blicket.common.lazy import lazy_imports
from blicket.errors import HubError

with lazy_imports(__name__):
    from torchvision.transforms import functional

IMAGENET_MEAN, IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]

_loading = threading.Lock()  # transformers patches itself and torch while it loads, for every thread


def load_network(architecture: str, checkpoint: str) -> Any:
    """The network that `checkpoint` ("name@revision") holds, as an instance of a transformers class."""
    with _loading:
        folder = fetch(checkpoint)
        import transformers  # takes seconds, so not before the download is known to work

        with _quiet(transformers.logging), _without_bars(transformers.logging):
            network = getattr(transformers, architecture).from_pretrained(folder, use_safetensors=True)
    return network.eval().requires_grad_(False)


def fetch(checkpoint: str, files: Sequence[str] = ("config.json", "model.safetensors")) -> Path:
    """The checkpoint's folder in the hub's cache. Only the first use needs the network."""
    from huggingface_hub import hf_hub_download, logging

    name, revision = checkpoint.split("@")
    try:
        with _quiet(logging):
            paths = [hf_hub_download(name, file, revision=revision) for file in files]
    except Exception as error:  # the client passes on those of its HTTP library, which share no base
        cause = str(error).strip().split("\n")[0]
        advice = "Check the connection, HF_ENDPOINT and HF_HUB_OFFLINE"
        if getattr(error, "errno", None) in (errno.EACCES, errno.EROFS, errno.ENOSPC):
            advice = "Set HF_HOME to a folder that can be written"
        raise HubError(
            f"Cannot download {name} from the Hugging Face hub. It is needed once and then kept. "
            f"{advice}, and try again. ({cause})"
        ) from error
    return Path(paths[0]).parent


def digest(network: torch.nn.Module) -> str:
    """Of its weights."""
    parts = (tensor.cpu().contiguous().numpy().tobytes() for tensor in network.state_dict().values())
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the CPU has instructions for it; elsewhere it is emulated, and slow."""
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Features are stored and compared across machines, so they must not depend on a host's autocast, or on TF32.

    cuDNN's convolutions use TF32 by default, which keeps three digits.
    """
    with torch.autocast(device.type, enabled=False), _exact_convolutions if device.type == "cuda" else nullcontext():
        yield


class _ExactConvolutions:
    """The setting is the whole process's, so the last thread to leave gives the host its own back."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._backend = torch.backends.cudnn.conv  # type: ignore[attr-defined]

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._setting = self._backend.fp32_precision
                self._backend.fp32_precision = "ieee"
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._backend.fp32_precision = self._setting


_exact_convolutions = _ExactConvolutions()


def as_batch(images: Sequence[Image.Image], size: tuple[int, int]) -> torch.Tensor:
    """[images, 3, height, width], resized and normalised."""
    resized = [image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3) for image in images]
    pixels = torch.stack([functional.pil_to_tensor(image) for image in resized])
    return functional.normalize(pixels / 255, IMAGENET_MEAN, IMAGENET_STD)


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Hide a library's reports of retries and unused buffers, then give the host its setting back."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


@contextmanager
def _without_bars(logging: Any) -> Iterator[None]:
    """Loading from the disk is too quick to need one."""
    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()
