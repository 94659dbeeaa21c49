"""The `tabletop` model: its recipe, and its figures."""
