"""The detector that a setting names."""

from functools import cache

import torch

from blicket.perception.detectors.detr import Detr
from blicket.perception.detectors.protocol import Detector


@cache
def load_detector(setting: str, device: torch.device) -> Detector:
    return Detr(setting, device)
