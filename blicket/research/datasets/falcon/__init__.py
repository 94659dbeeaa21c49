"""FALCON's episodes of CUB, CLEVR and GQA."""
