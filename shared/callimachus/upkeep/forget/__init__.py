"""Erase threads or a fact from every store of ours. `request` is the way in."""
