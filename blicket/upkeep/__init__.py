"""Looking after a knowledge base."""
