"""A project's facts and TODOs. docs/memory.md gives the rules and the formats.

`kinds` lists the kinds of fact. `gather` collects the records that bear on a project, `model` derives each fact's
status from them, `view` caches the result and `scoring` matches it against text. `record`, `curate` and `share` add
records, and `layout` sees that git takes them.
"""
