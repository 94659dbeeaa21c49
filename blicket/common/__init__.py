"""What any part may use: files, text tables, progress bars and the choice of a device."""
