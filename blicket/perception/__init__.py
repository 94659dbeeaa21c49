"""Pictures to scenes: reading them, finding their objects, and encoding each object."""

from blicket.perception.detectors.protocol import Detection, Detector

__all__ = ["Detection", "Detector"]
