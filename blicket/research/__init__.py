"""Data sets, training, and the papers' tables and baselines. No everyday command imports this."""
