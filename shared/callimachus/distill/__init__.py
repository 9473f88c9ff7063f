"""Everything that calls a model.

To distil a thread, `parts` cuts it up, `request` words each call, and `facts` checks and records the answer. `run` does
that for one thread and `queue` for many. `ask` answers a question, `conflicts` compares decisions, and `brief` writes a
project's purpose. `learning` finds the rules in a whole project. `engines` makes the calls.
"""
