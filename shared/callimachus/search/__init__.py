"""Rank threads, by their words and by their meaning.

`finding` runs a search. For that, `query` reads the words, `postings` looks them up, `signals` and `rank` order the
threads, and `snippets` quotes them.
"""
