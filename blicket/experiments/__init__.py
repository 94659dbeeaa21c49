"""What the `demo`, `train`, `eval` and `bench` commands do."""
