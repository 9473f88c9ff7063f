"""JSON Schemas, made from the types. `outputs` says which type each command prints, `shapes` holds those that only
the command line has, and `catalogue` makes the documents that are published.

A command imports these for type checking only, so they cost its start-up nothing.
"""
