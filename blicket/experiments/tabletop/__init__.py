"""The `tabletop` model: its recipe, and its figures."""

from blicket.experiments.tabletop.words import tabletop

__all__ = ["tabletop"]
