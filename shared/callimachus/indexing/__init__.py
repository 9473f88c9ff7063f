"""From the agents' history to the archive, and from the archive to the cache.

`refresh` finds the history and decides whether a pass is needed, and `one_pass` runs it. In a pass, `items` knows what
was read before. `ingest` reads the rest and plans each change without writing, so that `pool` can run it in other
processes; `rows` turns a message into what the cache holds of it. `store` writes, and `settle` then derives what
depends on more than one thread.
"""
