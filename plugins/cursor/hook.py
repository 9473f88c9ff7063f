# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "apsw>=3.46,<4",
#     "platformdirs>=4.2,<5",
# ]
# ///
"""Cursor's hooks: the event on stdin, the reply on stdout."""

import os
import sys

if __name__ == "__main__":
    script = os.path.abspath(__file__)
    if not sys.flags.isolated:  # A project's PYTHONPATH would put its modules in place of ours.
        foreign = {os.path.abspath(folder) for folder in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if folder}
        sys.path[:] = [folder for folder in sys.path if folder not in foreign]
    sys.path.insert(0, os.path.join(os.path.dirname(os.path.dirname(os.path.dirname(script))), "shared"))
    from callimachus.hosts.hooks import run_script

    run_script(script, ["--for", "cursor", *sys.argv[1:]])
