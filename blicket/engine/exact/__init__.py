"""Exact inference over binary decision diagrams."""
