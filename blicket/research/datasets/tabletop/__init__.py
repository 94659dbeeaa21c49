"""Tabletop scenes in CLEVR's layout: their pictures, from a ray tracer, and questions about them."""
