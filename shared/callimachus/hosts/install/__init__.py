"""Wiring Callimachus into agents, and taking it out. install.py imports this before any dependency is there."""
