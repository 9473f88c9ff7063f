"""The picker: search as you type, see the match, and get back into the thread.

`terminal` reads keys and paints. `worker` applies them to a `browser.Browser` on another thread, and has `screen` lay
the result out. Only `terminal` knows prompt_toolkit's application, and nothing is loaded until the picker opens.
"""
