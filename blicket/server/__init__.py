"""One warm `Reasoner` for other programs: over HTTP with a page, and over MCP."""
