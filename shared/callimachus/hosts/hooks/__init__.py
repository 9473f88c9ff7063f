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
from typing import Any, NoReturn

_STDIN_DEADLINE = 2.0
_DEADLINE = 8.0
_LARGEST_EVENT = 32 << 20


def run(words: list[str], worker_script: str | None = None) -> NoReturn:
    """Answer the event on stdin. `words` hold `--for HOST`, and `--event NAME` if the payload has none."""
    gc.disable()  # A hook lives for a moment.
    options = dict(word.split("=", 1) for word in words if "=" in word)
    options |= {word: words[index + 1] for index, word in enumerate(words[:-1])}
    host = options.get("--for", "")
    try:
        _thread.start_new_thread(_give_up_later, (host,))
        payload = _read_event()
        if "tool_name" in payload:
            from callimachus.hosts.hooks.failures import is_uneventful

            if is_uneventful(payload):
                os._exit(0)
        from callimachus.hosts.hooks.events import answer

        if reply := answer(host, options.get("--event"), payload, worker_script):
            sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n")
            sys.stdout.buffer.flush()
    except BaseException as error:
        _log(host, type(error).__name__, str(error))
    os._exit(0)


def _log(host: str, cause: str, detail: str) -> None:
    with suppress(BaseException):
        from callimachus.store.worker_flags import log

        log(host, cause, detail)


def _give_up_later(host: str) -> None:
    time.sleep(_DEADLINE)
    _log(host, "too slow", f"gave up after {_DEADLINE:g} seconds")
    os._exit(0)


def _read_event() -> Any:
    """One JSON value. Some hosts keep stdin open after it, so we never wait for the end."""
    result: list[Any] = []
    done = _thread.allocate_lock()

    def read() -> None:
        data = bytearray()
        with suppress(OSError, RecursionError):
            while not result and len(data) < _LARGEST_EVENT and (piece := os.read(0, 1 << 20)):
                data += piece
                if b"}" in piece[-8:]:
                    with suppress(ValueError):
                        result.append(json.JSONDecoder().raw_decode(data.decode("utf-8-sig", "replace").lstrip())[0])
        done.release()

    done.acquire()
    _thread.start_new_thread(read, ())
    done.acquire(timeout=_STDIN_DEADLINE)
    if not result:
        raise ValueError("stdin held no JSON object")
    return result[0]
