"""Errors that come back, and what fixed them."""
