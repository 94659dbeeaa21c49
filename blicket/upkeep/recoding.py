"""Examples that one encoder saw, in the features of another."""

import hashlib
import io
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from PIL import Image

from blicket.errors import BlicketError, attempt
from blicket.models.model import Model
from blicket.ontology.examples import Example
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.views.provenance import Taught
from blicket.perception.encoders.checked import CheckedEncoder
from blicket.perception.encoders.crops import CropEncoder
from blicket.perception.encoders.tiles import TileEncoder
from blicket.perception.pictures import read_picture
from blicket.perception.scenes import picture_hash


class Recoder:
    """It remembers what it has encoded, so that this can be done before a write transaction makes others wait."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._features: dict[bytes, np.ndarray] = {}

    def is_needed_for(self, knowledge: KnowledgeBase) -> bool:
        return bool(knowledge.model.settings().get("features") != self.model.fingerprint)

    def prepare(self, knowledge: KnowledgeBase) -> None:
        """Encode all its examples and counter-examples, if they are another encoder's."""
        with knowledge.transaction():
            crops = knowledge.examples.crops() if self.is_needed_for(knowledge) else []
        if crops and isinstance(self.model.perception.encoder(), CheckedEncoder):
            self._encode_in_pictures(knowledge)
        self._encode(crops)

    def features(self, crop: bytes) -> np.ndarray:
        self._encode([crop])
        return self._features[_digest(crop)]

    def _encode_in_pictures(self, knowledge: KnowledgeBase) -> None:
        """A user's encoder may look at an object's place and size, so it gets whole pictures where they remain."""
        by_file: defaultdict[str, list[Example]] = defaultdict(list)
        with knowledge.transaction():
            for holds in (True, False):
                for _, _, example, _ in Taught(knowledge).examples(holds):
                    if file := knowledge.examples.file_of(example.picture_hash):
                        by_file[file].append(example)
        for file, examples in by_file.items():
            if isinstance(image := attempt(read_picture, file), BlicketError):
                continue
            wanted = picture_hash(image)
            examples = [example for example in examples if example.picture_hash == wanted and example.crop]
            features = self.model.perception.encoder()(image, [example.box for example in examples])
            self._features.update(zip((_digest(example.crop) for example in examples), features, strict=True))

    def _encode(self, crops: Iterable[bytes]) -> None:
        new = {key: crop for crop in crops if (key := _digest(crop)) not in self._features}
        if not new:
            return
        encoder, images = self.model.perception.encoder(), map(_decoded, new.values())
        if isinstance(encoder, CropEncoder | TileEncoder):
            features = encoder.encode(images)
        elif isinstance(encoder, CheckedEncoder):
            features = encoder.encode_pictures((image, [(0, 0, *image.size)]) for image in images)
        else:
            raise BlicketError(
                "The examples were seen with another encoder, and only their crops are stored. A model such as "
                "tabletop needs whole pictures, so teach it from those. Nothing was changed."
            )
        self._features.update(zip(new, features, strict=True))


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
