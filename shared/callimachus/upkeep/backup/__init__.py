"""Copies of what cannot be rebuilt: backups, and a sync between the user's own machines."""
