"""Examples that one encoder saw, in the features of another."""

import hashlib
import io
from collections.abc import Iterable

import numpy as np
from PIL import Image

from blicket.errors import BlicketError
from blicket.models.model import Model, PhotoModel
from blicket.ontology.knowledge import KnowledgeBase
from blicket.perception.encoders.crops import CropEncoder


class Recoder:
    """It remembers what it has encoded, so that this can be done before a write transaction makes others wait."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._features: dict[bytes, np.ndarray] = {}

    def is_needed_for(self, knowledge: KnowledgeBase) -> bool:
        return bool(knowledge.settings().get("features") != self.model.fingerprint)

    def prepare(self, knowledge: KnowledgeBase) -> None:
        """Encode all its examples and counter-examples, if they are another encoder's."""
        with knowledge.transaction():
            crops = knowledge.examples.crops() if self.is_needed_for(knowledge) else []
        self._encode(crops)

    def features(self, crop: bytes) -> np.ndarray:
        self._encode([crop])
        return self._features[_digest(crop)]

    def _encode(self, crops: Iterable[bytes]) -> None:
        new = {key: crop for crop in crops if (key := _digest(crop)) not in self._features}
        if not new:
            return
        encoder = self.model.perception.encoder() if isinstance(self.model, PhotoModel) else None
        if not isinstance(encoder, CropEncoder):
            raise BlicketError(
                "The examples were seen with another encoder, and only their crops are stored. A model such as "
                "tabletop needs whole pictures, so teach it from those. Nothing was changed."
            )
        self._features.update(zip(new, encoder.encode(map(_decoded, new.values())), strict=True))


def _digest(crop: bytes) -> bytes:
    return hashlib.sha256(crop).digest()


def _decoded(crop: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(crop), formats=["JPEG"]).convert("RGB")
    except OSError:
        raise BlicketError(
            "An example was seen with another encoder, and has no crop that this one could see. "
            "Forget it, or teach it again from its picture. Nothing was changed."
        ) from None
