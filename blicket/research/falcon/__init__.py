"""FALCON's experiments: its three stages, its baselines, and its tables."""
