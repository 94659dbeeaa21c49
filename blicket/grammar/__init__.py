"""Sentences to typed programs: the program type, its notation, the vocabulary and English."""
