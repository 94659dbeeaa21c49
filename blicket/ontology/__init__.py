"""The knowledge base: its SQLite store, inference over its facts, importing, exporting and SPARQL."""
