"""Readers of public data sets in their official layouts, and pictures that the project draws itself."""
