"""What history implies: commits, provenance, errors and spend."""
