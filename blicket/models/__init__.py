"""The bundled models, the folder format that they share with a user's own, and a model at work."""
