"""A project's decisions, gotchas and TODOs.

`gather` collects the lines that bear on a project, `model` derives each fact's status from them, `view` caches
the result, and `record`, `curate` and `share` add lines. docs/memory.md gives the rules and the formats.
"""
