"""Copies and erasure: backup, sync, the wiki and forgetting."""
