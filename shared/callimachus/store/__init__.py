"""Our own files and databases, and the only definition of their layout."""
