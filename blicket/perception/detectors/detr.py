"""The detector for photographs of everyday things."""

import torch
from PIL import Image
from torchvision.ops import box_convert, nms

from blicket.perception.detectors.protocol import Detection
from blicket.perception.pretrained import as_batch, fastest_dtype, full_precision, load_network

MIN_CONFIDENCE = 0.7
DUPLICATE_OVERLAP = 0.6
# A picture is doubled, within these limits for its longer side. Below the first, DETR splits one
# object into several; above the second, it is slower and no better.
SIDE_LIMITS = (448, 800)
STRIDE = 32


class Detr:
    """DETR, asked only whether something is there: a thing that COCO lacks is torn between its classes."""

    def __init__(self, checkpoint: str, device: torch.device) -> None:
        self._device, self._dtype = device, fastest_dtype(device)
        self._network = load_network("DetrForObjectDetection", checkpoint).to(device)

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> list[Detection]:
        longer = max(image.size)
        scale = min(max(2 * longer, SIDE_LIMITS[0]), SIDE_LIMITS[1]) / longer
        width, height = (max(STRIDE, round(side * scale)) for side in image.size)
        pixels = as_batch([image], (width, height)).to(self._device, memory_format=torch.channels_last)
        with full_precision(self._device), torch.autocast("cpu", torch.bfloat16, enabled=self._dtype == torch.bfloat16):
            output = self._network(pixels)

        classes = output.logits[0].float().softmax(-1)[:, :-1].cpu()  # the last class is "nothing"
        confidences, labels = classes.sum(-1), classes.argmax(-1)
        corners = box_convert(output.pred_boxes[0].float().cpu(), "cxcywh", "xyxy").clamp(0, 1)
        boxes = corners * torch.tensor(image.size * 2)
        names = self._network.config.id2label
        return [
            Detection(tuple(boxes[i].tolist()), float(confidences[i]), names[int(labels[i])])
            for i in nms(boxes, confidences, DUPLICATE_OVERLAP)
            if confidences[i] >= MIN_CONFIDENCE
        ]
