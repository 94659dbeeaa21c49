"""The way of a question and of a lesson, from a sentence and a picture to an answer or a stored word."""
