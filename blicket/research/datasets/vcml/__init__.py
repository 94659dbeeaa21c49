"""VCML's questions and splits of CLEVR, GQA and CUB."""
