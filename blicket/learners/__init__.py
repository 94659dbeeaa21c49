"""Examples and a concept graph to a new embedding, and the training that makes this work."""
