"""From the agents' history to the archive, and from the archive to the cache.

`refresh` decides what to read; `ingest` reads it and plans each change without writing, so that it can run
in other processes; `store` writes; `settle` derives what depends on more than one thread.
"""
