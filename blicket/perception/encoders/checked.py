"""A user's own encoder, with its output validated, so that a mistake gives an error and not a wrong answer."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from PIL import Image

from blicket.errors import BlicketError
from blicket.perception.encoders.protocol import Boxed, Encoder, EncoderLike

LARGEST = 1e15  # the square of a larger feature could overflow in single precision


class CheckedEncoder(Encoder):
    """`dim` is the number of features, if any are stored already. Otherwise the first ones set it."""

    def __init__(self, encoder: EncoderLike, fingerprint: str, dim: int | None) -> None:
        self._encoder, self.fingerprint, self._dim = encoder, fingerprint, dim

    def encode_pictures(self, pictures: Iterable[Boxed]) -> np.ndarray:
        parts = []
        for image, boxes in pictures:
            if boxes:
                parts.append(self._checked(self._encode(image, boxes)))
            elif self._dim is None:  # even an empty scene has so many columns
                self._dim = self._encode(image, [(0.0, 0.0, float(image.width), float(image.height))]).shape[1]
        return np.concatenate([np.empty((0, self._dim or 0), np.float32), *parts])

    def check_dim(self, dim: int) -> None:
        """All features must be as many as the first that were seen, whether new or stored."""
        self._dim = self._dim or dim
        if dim != self._dim:
            raise BlicketError(
                f'The encoder "{self._encoder.name}" has given {self._dim} features for an object, and also {dim}. '
                "If you changed it, give it another name, and call `relearn()`."
            )

    def _encode(self, image: Image.Image, boxes: Sequence[Sequence[float]]) -> np.ndarray:
        with torch.no_grad():
            output = self._encoder(image.copy(), [tuple(box) for box in boxes])  # it may draw on the picture
        problem = f'The encoder "{self._encoder.name}" must give real numbers of the shape [{len(boxes)}, dim]'
        try:
            if isinstance(output, torch.Tensor) and output.is_floating_point():
                output = output.cpu().double()  # numpy has no bfloat16
            features = output.numpy(force=True) if isinstance(output, torch.Tensor) else np.asarray(output)
        except (TypeError, ValueError, RuntimeError):
            features = None
        if features is None or features.dtype.kind not in "biuf":
            raise BlicketError(f"{problem}, not {output!r:.200}")
        if features.ndim != 2 or len(features) != len(boxes) or not features.size:
            raise BlicketError(f"{problem}, not {[*features.shape]}.")
        return features.astype(np.float64)

    def _checked(self, features: np.ndarray) -> np.ndarray:
        if not (np.abs(features) <= LARGEST).all():
            raise BlicketError(f'The encoder "{self._encoder.name}" gave NaN, or a number beyond {LARGEST:g}.')
        self.check_dim(features.shape[1])
        return features.astype(np.float32)
