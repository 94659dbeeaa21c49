"""Pictures to boxes: the protocol, the detectors that follow it, and the choice among them."""
