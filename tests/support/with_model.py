"""Run a command beside the scripted model: with_model.py STEPS LOG COMMAND...

`{url}` in the command or the environment stands for the model's address. TEST_PORT chooses its port.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from mock_model import MockModel, Step

SET_INTERFACE_FLAGS, UP_AND_RUNNING = 0x8914, 0x49


def main(steps, log, *command):
    if os.environ.get("TEST_OWN_NETWORK"):  # A new network namespace starts with its loopback down.
        with socket.socket() as probe:
            fcntl.ioctl(probe, SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", UP_AND_RUNNING))
    server = MockModel([Step.parse(step) for step in json.loads(steps)], Path(log), int(os.environ.get("TEST_PORT", 0)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = {name: value.replace("{url}", server.url) for name, value in os.environ.items()}
    with suppress(subprocess.TimeoutExpired):
        words = [word.replace("{url}", server.url) for word in command]
        return subprocess.run(words, env=environment, timeout=150).returncode
    return 124


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
