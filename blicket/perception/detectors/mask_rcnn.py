"""torchvision's Mask R-CNN with a ResNet-50 FPN, from a file of weights."""

import json
import pickle
from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
import torch
from PIL import Image
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.ops import nms
from torchvision.transforms.functional import pil_to_tensor

from blicket.engine.scene_input import MAX_IN_PICTURE
from blicket.errors import BlicketError
from blicket.perception.detectors.protocol import Detection
from blicket.perception.pretrained import full_precision

SHORTER_SIDE, LONGER_SIDE = 800, 1333  # torchvision's own
STRIDE = 32
MIN_CONFIDENCE = 0.5
DUPLICATE_OVERLAP = 0.6
CLASSES_KEY = "roi_heads.box_predictor.cls_score.weight"
V2_KEY = "rpn.head.conv.1.0.weight"
COCO_NAMES = detection.MaskRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"]


class MaskRcnn:
    """A detector from the state dict of `maskrcnn_resnet50_fpn` or its v2, with any number of classes.

    A .pth file is read with `weights_only`, so it cannot run code. Nothing is downloaded.
    """

    def __init__(self, file: Path, device: torch.device) -> None:
        try:
            weights, notes = _read(file)
            self._side = int(notes.get("shorter_side", SHORTER_SIDE))
            classes = len(weights[CLASSES_KEY])
            names = json.loads(notes.get("classes", "[]")) or (COCO_NAMES if classes == len(COCO_NAMES) else [])
            self._names = dict(enumerate(names))
            self._network, self._device = _network(weights, classes, self._side), device
        except OSError as error:
            raise BlicketError(f"Cannot read {file}: {error.strerror or error}.") from None
        except (
            pickle.UnpicklingError,
            SafetensorError,
            EOFError,
            RuntimeError,
            LookupError,
            ValueError,
            TypeError,
            AttributeError,
        ) as error:
            raise BlicketError(
                f"{file} does not hold the weights of torchvision's maskrcnn_resnet50_fpn or its v2. Save the model's "
                "state_dict() alone, as .pth or .safetensors, or make weights with `blicket train mask-rcnn`."
            ) from error
        self._network.to(device)

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> list[Detection]:
        pixels = as_input(image, self._side)
        with full_precision(self._device):
            (output,) = self._network([pixels.to(self._device)])
        corners = output["boxes"].cpu() / torch.tensor(pixels.shape[:0:-1] * 2)
        boxes, confidences = corners.clamp(0, 1) * torch.tensor(image.size * 2), output["scores"].cpu()
        labels = [self._names.get(label, str(label)) for label in output["labels"].tolist()]
        return [
            Detection(tuple(boxes[i].tolist()), float(confidences[i]), labels[i])
            for i in nms(boxes, confidences, DUPLICATE_OVERLAP)  # the network's own is within each class
        ]


def as_input(image: Image.Image, shorter_side: int) -> Tensor:
    """[3, height, width] from 0 to 1. The network would resize it too, but in floats, and a sliver to nothing."""
    scale = min(shorter_side / min(image.size), LONGER_SIDE / max(image.size))
    width, height = (max(STRIDE, round(side * scale)) for side in image.size)
    return pil_to_tensor(image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3)) / 255


def write_weights(network: nn.Module, names: Sequence[str], shorter_side: int, file: Path) -> None:
    """A plain state dict, with notes of its classes and of the size of picture that it was trained on."""
    notes = {"classes": json.dumps(["", *names]), "shorter_side": str(shorter_side)}
    try:
        safetensors.torch.save_file({name: tensor.cpu() for name, tensor in network.state_dict().items()}, file, notes)
    except (OSError, SafetensorError) as error:
        raise BlicketError(f"Cannot write {file}: {error}. Check the folder and its free space.") from None


def _read(file: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    if file.suffix.lower() == ".safetensors":
        with safe_open(file, "pt") as opened:
            weights, notes = safetensors.torch.load_file(file), opened.metadata() or {}
    else:
        saved = torch.load(file, map_location="cpu", weights_only=True)
        weights, notes = saved.get("model", saved.get("state_dict", saved)), {}
    return {key.removeprefix("module."): value for key, value in weights.items()}, notes


def _network(weights: dict[str, Tensor], classes: int, shorter_side: int) -> nn.Module:
    build = detection.maskrcnn_resnet50_fpn_v2 if V2_KEY in weights else detection.maskrcnn_resnet50_fpn
    with torch.device("meta"):  # no initialisation, which is slow and would draw on the host's random numbers
        network = build(
            weights_backbone=None,
            num_classes=classes,
            min_size=shorter_side,
            max_size=LONGER_SIDE,
            box_score_thresh=MIN_CONFIDENCE,
            box_detections_per_img=MAX_IN_PICTURE,
        )
    anchors = network.rpn.anchor_generator  # which are no weights, and so would stay without numbers
    network.rpn.anchor_generator = AnchorGenerator(anchors.sizes, anchors.aspect_ratios)
    network.load_state_dict(weights, assign=True)
    network.roi_heads.mask_head = None  # a scene holds boxes alone
    return network.float().eval().requires_grad_(False)
