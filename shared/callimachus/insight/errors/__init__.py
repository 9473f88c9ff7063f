"""Errors that come back, and commands that work. `lines` and `commands` read a call; the rest reads the cache.

A hook imports `lines` before anything else, so this file and that one must import nothing of ours.
"""
