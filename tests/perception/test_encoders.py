"""The contract that every encoder keeps, on every kind of backbone."""

import numpy as np
import pytest
import torch
from PIL import Image

from blicket.cli.demo import PICTURES
from blicket.perception.encoders.backbones import find_checkpoint, shared_backbone
from blicket.perception.encoders.context import ContextEncoder, context_fingerprint
from blicket.perception.encoders.crops import CropEncoder
from blicket.perception.encoders.region_features import TRAITS
from blicket.perception.encoders.tiles import SIGLIP, TileEncoder
from blicket.research.tabletop.recipe import detector_of

CPU = torch.device("cpu")
BOXES = [(85, 170, 178, 232), (193, 55, 260, 130), (478, 0, 480, 2)]


def in_context(checkpoint):
    backbone = shared_backbone(checkpoint, CPU, torch.float32)
    return ContextEncoder(backbone, detector_of("tabletop"), context_fingerprint(checkpoint))


@pytest.mark.parametrize("backbone", ["dinov2", "resnet18"])
@pytest.mark.parametrize("make", [lambda checkpoint: CropEncoder(checkpoint, CPU), in_context], ids=["crop", "context"])
def test_the_contract(make, backbone):
    encoder, image = make(find_checkpoint(backbone)), Image.open(PICTURES / "shape.png")
    features = encoder(image, BOXES)
    assert find_checkpoint(backbone) in encoder.fingerprint
    assert (len(features), features.dtype) == (3, np.float32)
    assert np.isfinite(features).all()
    assert encoder(image, []).shape == (0, features.shape[1])
    gaps = np.linalg.norm(features - encoder(image, BOXES[1:2]), axis=1)
    assert gaps[1] < gaps[0] / 10  # an object's features do not depend on the other boxes


def test_a_box_in_a_mosaic_is_most_like_itself_alone():
    encoder = TileEncoder(SIGLIP, find_checkpoint("dinov2"), False, CPU)
    image = Image.open(PICTURES / "shape.png").convert("RGB")
    features, alone = encoder(image, BOXES), encoder(image, BOXES[1:2])
    assert (len(features), features.dtype, np.isfinite(features).all()) == (3, np.float32, True)
    assert encoder(image, []).shape == (0, features.shape[1])
    assert np.linalg.norm((features - alone)[:, :-TRAITS], axis=1).argmin() == 1


def test_only_the_context_encoder_sees_past_the_box():
    checkpoint, image = find_checkpoint("dinov2"), Image.open(PICTURES / "shape.png")
    shaded = image.copy()
    shaded.paste("black", (193, 132, 260, 140))
    for encoder, sees in ((CropEncoder(checkpoint, CPU), False), (in_context(checkpoint), True)):
        assert np.array_equal(encoder(image, BOXES[1:2]), encoder(shaded, BOXES[1:2])) != sees
