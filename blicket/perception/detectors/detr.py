"""The detector for photographs of everyday things."""

from itertools import pairwise

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torchvision.ops import batched_nms, box_convert, nms

from blicket.perception.detectors.protocol import Detection
from blicket.perception.pretrained import as_batch, fastest_dtype, full_precision, load_network

MIN_CONFIDENCE = 0.7
DUPLICATE_OVERLAP = 0.6
# A picture is doubled, within these limits for its longer side. Below the first, DETR splits one
# object into several; above the second, it is slower and no better.
SIDE_LIMITS = (448, 800)
STRIDE = 32
NORM_EPSILON = 1e-5

# For `candidates`, whose pictures also pass through two encoders.
QUICK_SIDE_LIMITS = (448, 608)
LEAST_CLASS_CHANCE = 0.02
SAME_BOX = 0.85  # intersection over union, above which two classes are two guesses about one thing


class Detr:
    def __init__(self, checkpoint: str, device: torch.device) -> None:
        self._device, self._dtype = device, fastest_dtype(device)
        network = load_network("DetrForObjectDetection", checkpoint)
        _fold_norms(network.model.backbone)
        self._network = network.to(device, memory_format=torch.channels_last)
        self._names: dict[int, str] = network.config.id2label

    def __call__(self, image: Image.Image) -> list[Detection]:
        """Asks only whether something is there: a thing that COCO lacks is torn between its classes."""
        boxes, classes = self.queries(image, SIDE_LIMITS)
        confidences = classes.sum(-1)
        kept = (i for i in nms(boxes, confidences, DUPLICATE_OVERLAP) if confidences[i] >= MIN_CONFIDENCE)
        return [self._detection(boxes[i], classes[i]) for i in kept]

    def candidates(self, image: Image.Image) -> tuple[list[tuple[Detection, Tensor]], Tensor]:
        """Each with its classes' probabilities, the surest first; and those of all the queries [100, classes].

        A rider and a horse are two, though their boxes overlap.
        """
        boxes, classes = self.queries(image, QUICK_SIDE_LIMITS)
        chances, labels = classes.max(-1)
        kept = batched_nms(boxes, chances, labels, DUPLICATE_OVERLAP)
        kept = kept[nms(boxes[kept], chances[kept], SAME_BOX)]
        kept = kept[chances[kept] >= LEAST_CLASS_CHANCE]
        return [(self._detection(boxes[i], classes[i]), classes[i]) for i in kept], classes

    @torch.inference_mode()
    def queries(self, image: Image.Image, limits: tuple[int, int]) -> tuple[Tensor, Tensor]:
        """The boxes [100, 4] in pixels, and their probabilities [100, classes]."""
        longer = max(image.size)
        scale = min(max(2 * longer, limits[0]), limits[1]) / longer
        width, height = (max(STRIDE, round(side * scale)) for side in image.size)
        pixels = as_batch([image], (width, height)).to(self._device, memory_format=torch.channels_last)
        with full_precision(self._device), torch.autocast("cpu", torch.bfloat16, enabled=self._dtype == torch.bfloat16):
            output = self._network(pixels)
        corners = box_convert(output.pred_boxes[0].float().cpu(), "cxcywh", "xyxy").clamp(0, 1)
        classes = output.logits[0].float().softmax(-1)[:, :-1].cpu()  # the last class is "nothing"
        return corners * torch.tensor(image.size * 2), classes

    def _detection(self, box: Tensor, classes: Tensor) -> Detection:
        return Detection(tuple(box.tolist()), float(classes.sum()), self._names[int(classes.argmax())])


def _fold_norms(backbone: nn.Module) -> None:
    """Put each frozen batch norm into the convolution before it, which spares two passes over its output."""
    for block in [*backbone.modules()]:
        for (_, conv), (name, norm) in pairwise(block.named_children()):
            if isinstance(conv, nn.Conv2d) and hasattr(norm, "running_var"):
                state = norm.state_dict()
                moments, affine = (state["running_mean"], state["running_var"]), (state["weight"], state["bias"])
                conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *moments, NORM_EPSILON, *affine)
                setattr(block, name, nn.Identity())
