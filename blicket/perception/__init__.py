"""Pictures to scenes: reading them, finding their objects, and encoding each object.

The modules that a model imports load torchvision and `pretrained` only when they see a picture. That takes seconds,
which a search can do without.
"""

from blicket.perception.detectors.protocol import Detection, Detector
from blicket.perception.encoders.protocol import EncoderLike

__all__ = ["Detection", "Detector", "EncoderLike"]
