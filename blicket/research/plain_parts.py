"""The baselines of `eval coco`, `domains` and `colours`: DETR, SigLIP 2 and DINOv2-small, untuned and in float32.

They share no code with the models that they are set against, beyond loading. Their outputs are cached.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from torchvision.transforms import functional

from blicket.common.streams import read_json
from blicket.perception.detectors.choice import DETR
from blicket.perception.encoders.backbones import DINOV2_SMALL
from blicket.perception.encoders.tiles import SIGLIP
from blicket.perception.pictures import read_picture
from blicket.perception.pretrained import IMAGENET_MEAN, IMAGENET_STD, fetch, load_network
from blicket.research.datasets.tabletop.wording import article
from blicket.research.features import _digest, cached

PROMPT = "this is a photo of {}."
DETR_SIDE, SIDE, TOKENS, SIGLIP_DIM = 576, 224, 64, 768

Box = tuple[float, float, float, float]
Shown = Path | tuple[Path, Box]
"""A whole picture, or a box in one."""


class Detections(NamedTuple):
    """DETR's 100 queries on one picture."""

    probabilities: dict[str, np.ndarray]
    """For each class, that each query is of it."""
    centres: np.ndarray
    """The x of each box's centre, as a share of the width."""


def detr(pictures: Sequence[Path]) -> list[Detections]:
    """At a longer side of 576 px."""

    def encode(image: Image.Image) -> torch.Tensor:
        width, height = (max(32, round(side * DETR_SIDE / max(image.size))) for side in image.size)
        pixels = _pixels(image.resize((width, height), Image.Resampling.BILINEAR), IMAGENET_MEAN, IMAGENET_STD)
        output = _network("DetrForObjectDetection", DETR)(pixels)
        return torch.cat([output.pred_boxes[0], output.logits[0].softmax(-1)], 1)

    config = read_json(fetch(DETR) / "config.json")
    tables = _encoded(DETR, pictures, encode).reshape(len(pictures), config["num_queries"], -1)
    return [
        Detections({name: table[:, 4 + int(label)] for label, name in config["id2label"].items()}, table[:, 0])
        for table in tables
    ]


def dinov2(pictures: Sequence[Shown]) -> np.ndarray:
    """Unit class tokens, of the middle 224 px at a shorter side of 256, as its own processor takes them."""

    def encode(image: Image.Image) -> torch.Tensor:
        middle = functional.center_crop(functional.resize(image, 256, functional.InterpolationMode.BICUBIC), SIDE)
        return _network("Dinov2Model", DINOV2_SMALL)(_pixels(middle, IMAGENET_MEAN, IMAGENET_STD)).pooler_output

    return unit(_encoded(DINOV2_SMALL, pictures, encode))


def siglip(pictures: Sequence[Shown]) -> np.ndarray:
    """Unit embeddings, whose product with those of `siglip_texts` is the score."""

    def encode(image: Image.Image) -> torch.Tensor:
        pixels = _pixels(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR), [0.5] * 3, [0.5] * 3)
        return _network("SiglipModel", SIGLIP).vision_model(pixels).pooler_output

    return unit(_encoded(SIGLIP, pictures, encode))


def siglip_texts(texts: Sequence[str]) -> np.ndarray:
    """Unit embeddings of the texts in lower case, padded to 64 tokens, as the model was trained."""

    @torch.inference_mode()
    def encode(batch: Sequence[str]) -> np.ndarray:
        tokens = torch.tensor([encoding.ids for encoding in _tokenizer().encode_batch([t.lower() for t in batch])])
        return _network("SiglipModel", SIGLIP).text_model(tokens).pooler_output.numpy()

    if not texts:
        return np.zeros((0, SIGLIP_DIM), np.float32)
    rows = cached({text: repr(("plain text", SIGLIP, text)) for text in texts}, encode)
    return unit(np.stack([rows[text] for text in texts]))


def siglip_names(names: Sequence[str]) -> np.ndarray:
    return siglip_texts([PROMPT.format(article(name)) for name in names])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _encoded(checkpoint: str, pictures: Sequence[Shown], encode: Callable[[Image.Image], torch.Tensor]) -> np.ndarray:
    digest = cache(_digest)
    places = [(shown, None) if isinstance(shown, Path) else shown for shown in pictures]

    def encode_all(batch: Sequence[tuple[Path, Box | None]]) -> Iterator[np.ndarray]:
        for file, box in batch:
            with torch.inference_mode():
                features = encode(read_picture(file).crop(box))
            yield features.flatten().numpy()

    rows = cached({(file, box): repr(("plain", checkpoint, digest(file), box)) for file, box in places}, encode_all)
    return np.stack([rows[place] for place in places])


def _pixels(image: Image.Image, mean: list[float], std: list[float]) -> torch.Tensor:
    return functional.normalize(functional.to_tensor(image), mean, std)[None]


_network = cache(load_network)


@cache
def _tokenizer() -> Any:
    from tokenizers import Tokenizer

    name, revision = SIGLIP.split("@")
    fetch(SIGLIP)  # says what is wrong if the hub cannot be reached
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json", revision=revision))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS)
    return tokenizer
