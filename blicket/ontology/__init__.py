"""What is known: the knowledge base, RDF import, and the concept graphs that learners read."""
