"""Training and evaluation of the `tabletop` model."""
