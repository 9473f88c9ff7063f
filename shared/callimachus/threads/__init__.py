"""Find, list and read threads and projects."""
