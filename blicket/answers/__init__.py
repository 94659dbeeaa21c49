"""An answer, its trace and its presumptions, as text, JSON and a page."""
