# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "apsw>=3.46,<4",
#     "platformdirs>=4.2,<5",
# ]
# ///
"""Claude Code's hooks: the event on stdin, the reply on stdout."""

import os
import sys

if __name__ == "__main__":
    plugins = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    sys.path.insert(0, os.path.join(os.path.dirname(plugins), "shared"))
    from callimachus.hosts.hooks import run

    run(["--for", "claude-code", *sys.argv[1:]], worker_script=os.path.join(plugins, "worker.py"))
