"""The hook entry point. Whatever happens it exits 0, soon, with nothing on stdout but a valid reply.

Everything else is imported inside the guard, so that even a broken install cannot break the host.
"""

from __future__ import annotations

import _thread
import gc
import json
import os
import sys
import time
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_STDIN_DEADLINE = 2.0
_DEADLINE = 8.0
_LARGEST_PAYLOAD = 32 << 20


def run(words: list[str], worker_script: str | None = None) -> NoReturn:
    """Answer the event on stdin. `words` hold `--for HOST`, and `--event NAME` if the payload names no event."""
    gc.disable()  # A hook lives for a moment.
    options = _options(words)
    host_name = options.get("--for", "")
    try:
        _thread.start_new_thread(_give_up_later, (host_name,))
        payload = _read_payload()
        if not _has_nothing_to_say(host_name, payload):
            from callimachus.hosts.hooks.events import answer

            answer(host_name, options.get("--event"), payload, worker_script, _send)
    except BaseException as error:
        _log(host_name, type(error).__name__, str(error))
        if isinstance(error, ImportError | SyntaxError):  # launch.sh looks for these words, and tells the user.
            with suppress(OSError):
                os.write(2, f"callimachus cannot load: {error}\n".encode("utf-8", "replace"))
    os._exit(0)


def _send(reply: Any) -> None:
    sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n")
    sys.stdout.buffer.flush()


def _options(words: list[str]) -> dict[str, str]:
    """Read both `--name=value` and `--name value`. Unlike argparse, this refuses nothing."""
    joined = dict(word.split("=", 1) for word in words if "=" in word)
    apart = {word: words[index + 1] for index, word in enumerate(words[:-1])}
    return joined | apart


def _has_nothing_to_say(host_name: str, payload: Any) -> bool:
    """Most events follow a command that went well. They end here, before the core is loaded."""
    if "tool_name" not in payload:
        return False
    from callimachus.hosts import agents
    from callimachus.hosts.hooks.shell_output import is_uneventful

    return is_uneventful(agents.sender(host_name, payload), payload)


def _log(host_name: str, cause: str, detail: str) -> None:
    with suppress(BaseException):
        from callimachus.store.worker_flags import log

        log(host_name, cause, detail)


def _give_up_later(host_name: str) -> None:
    time.sleep(_DEADLINE)
    _log(host_name, "too slow", f"gave up after {_DEADLINE:g} seconds")
    os._exit(0)


def _read_payload() -> Any:
    """Read one JSON value from stdin. Some hosts keep stdin open after it, so this never waits for the end."""
    values: list[Any] = []
    done = _thread.allocate_lock()

    def read() -> None:
        data = bytearray()
        with suppress(OSError, RecursionError):
            while not values and len(data) < _LARGEST_PAYLOAD and (piece := os.read(0, 1 << 20)):
                data += piece
                if b"}" in piece[-8:]:  # Only then may the object be whole.
                    text = data.decode("utf-8", "replace").removeprefix("\ufeff").lstrip()
                    with suppress(ValueError):
                        value, _ = json.JSONDecoder().raw_decode(text)
                        values.append(value)
        done.release()

    done.acquire()
    _thread.start_new_thread(read, ())
    done.acquire(timeout=_STDIN_DEADLINE)
    if not values:
        raise ValueError("stdin held no JSON object")
    return values[0]
