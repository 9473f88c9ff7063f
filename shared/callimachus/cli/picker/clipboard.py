"""Put a text on the clipboard."""

from __future__ import annotations

import base64
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress

_TIMEOUT = 2


def _commands() -> Iterator[list[str]]:
    """The clipboard programs that suit this session. Over SSH, the system's own would copy on the wrong machine."""
    if os.environ.get("WAYLAND_DISPLAY"):
        yield ["wl-copy"]
    if os.environ.get("DISPLAY"):
        yield ["xclip", "-selection", "clipboard"]
        yield ["xsel", "--clipboard", "--input"]
    if not os.environ.get("SSH_CONNECTION"):
        yield ["pbcopy"] if sys.platform == "darwin" else ["clip.exe"]  # The second is also there under WSL.


def copy(text: str) -> bool:
    """Copy with the system's clipboard program. False if there is none that works."""
    for name, *words in _commands():
        if program := shutil.which(name):
            with suppress(OSError, subprocess.SubprocessError):
                # Some stay behind to serve the clipboard, and would hold a pipe open.
                quiet = subprocess.DEVNULL
                subprocess.run(
                    [program, *words], input=text.encode(), stdout=quiet, stderr=quiet, timeout=_TIMEOUT, check=True
                )
                return True
    return False


def terminal_request(text: str) -> str:
    """The control sequence, OSC 52, that asks a terminal to copy a text."""
    return f"\x1b]52;c;{base64.b64encode(text.encode()).decode()}\x07"
