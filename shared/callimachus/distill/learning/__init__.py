"""Learn a project's rules from what its user typed, or from its documents.

`passages` finds what was typed and `documents` what the repository says. `batches` works out what is still unread,
by the record that `progress` keeps. `instructions` words the task, and `findings` records what a model makes of a
batch. That model is the engine in `with_engine`, or else the agent that calls the MCP tool. `offer` measures
what there is to read, before anyone has asked.
"""
