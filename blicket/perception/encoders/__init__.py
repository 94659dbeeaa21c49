"""Objects to feature vectors: the protocol, the encoders that follow it, and the networks that they stand on."""
