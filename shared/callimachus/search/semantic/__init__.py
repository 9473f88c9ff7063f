"""Search by meaning. `chunks` cuts threads up, `model` embeds text, and `meaning` finds what is close to a query.

`store/vectors.py` keeps the vectors and `indexing/embed.py` makes them. Nothing here is imported until it is used,
and a model is downloaded only when the user asks for it.
"""
