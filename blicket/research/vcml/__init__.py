"""VCML's experiments and baselines."""
