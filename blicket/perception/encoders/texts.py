"""The embeddings of names. The text tower is loaded only for one that the user's cache does not have yet."""

from functools import lru_cache, partial

import numpy as np
import torch

from blicket.common.lazy import lazy_imports
from blicket.common.user_cache import cached_bytes

with lazy_imports(__name__):
    from blicket.perception import pretrained
    from blicket.perception.encoders import towers

MOST_KEPT = 20_000  # on disk, at 3 kB each


@lru_cache(4096)
def text_embedding(checkpoint: str, prompts: tuple[str, ...]) -> np.ndarray:
    """[NAMED]: the direction of the prompts' mean."""
    stored = cached_bytes("names", (checkpoint, prompts), partial(_embedded, checkpoint, prompts), MOST_KEPT)
    return np.frombuffer(stored, "<f4")


def _embedded(checkpoint: str, prompts: tuple[str, ...]) -> bytes:
    with torch.inference_mode(), pretrained.full_precision(torch.device("cpu")):
        total = towers.text_tower(checkpoint)(prompts).sum(0).numpy()
    return np.asarray(total / np.linalg.norm(total), "<f4").tobytes()
