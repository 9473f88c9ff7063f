"""Errors that come back, what fixed them, and the commands that work."""
