"""Pictures to scenes: reading them, finding their objects, and encoding each object."""
