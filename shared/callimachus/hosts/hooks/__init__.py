"""The hook entry point. Whatever happens it ends soon, with nothing on stdout but a valid reply.

Everything else is imported inside the guard, so that even a broken install cannot break the host. Most tool events
end in this file, and importing `json`, `re` or `contextlib` would double the time that they take.
"""

import _thread
import gc
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_STDIN_DEADLINE = 2.0
_DEADLINE = 8.0
_LARGEST_PAYLOAD = 32 << 20


def run_script(script: str, words: list[str]) -> "NoReturn":
    """Run as the plugin's script at this path. A launch script adds `--prepare RECORD` or `--prepared RECORD`.

    Only with those is the exit status ever other than 0.
    """
    gc.disable()
    from callimachus.hosts.hooks import prepared

    options = _options(words)
    if "--prepare" in options:
        prepared.write(options["--prepare"], script)
        os._exit(0)
    if "--prepared" in options and not prepared.enter(options["--prepared"], script):
        os._exit(prepared.OUT_OF_DATE)
    worker_script = os.path.join(os.path.dirname(os.path.dirname(script)), "worker.py")
    run(words, worker_script, prepared.CANNOT_LOAD if "--prepared" in options else 0)


def run(words: list[str], worker_script: str | None = None, status_if_broken: int = 0) -> "NoReturn":
    """Answer the event on stdin. `words` hold `--for HOST`, and `--event NAME` if the payload names no event.

    `--within SECONDS` shortens the deadline, where the launch has used up a part of it.
    """
    gc.disable()  # A hook lives for a moment.
    options = _options(words)
    host_name = options.get("--for", "")
    status = 0
    try:
        _thread.start_new_thread(_give_up_later, (host_name, float(options.get("--within", _DEADLINE))))
        payload = _read_payload()
        if not _has_nothing_to_say(host_name, options.get("--event"), payload):
            from callimachus.hosts.hooks.events import answer

            answer(host_name, options.get("--event"), payload, worker_script, _send)
    except BaseException as error:
        _log(host_name, type(error).__name__, str(error))
        if isinstance(error, ImportError | SyntaxError):
            status = status_if_broken
    os._exit(status)


def _send(reply: "Any") -> None:
    import json

    sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n")
    sys.stdout.buffer.flush()


def _options(words: list[str]) -> dict[str, str]:
    """Read both `--name=value` and `--name value`. Unlike argparse, this refuses nothing."""
    joined = dict(word.split("=", 1) for word in words if "=" in word)
    apart = {word: words[index + 1] for index, word in enumerate(words[:-1])}
    return joined | apart


def _has_nothing_to_say(host_name: str, event: str | None, payload: "Any") -> bool:
    """Most events follow a command that went well. They end here, before the core is loaded."""
    from callimachus.hosts import agents
    from callimachus.hosts.agents.contract import PROMPT, text_in

    host = agents.sender(host_name, payload)
    if "tool_name" not in payload:
        return host.moment_of(event or text_in(payload, "hook_event_name")) == PROMPT and not host.is_prompt(payload)
    from callimachus.hosts.hooks.quick_look import is_uneventful

    return is_uneventful(host, payload)


def _log(host_name: str, cause: str, detail: str) -> None:
    try:
        from callimachus.store.worker_flags import log

        log(host_name, cause, detail)
    except BaseException:
        return


def _give_up_later(host_name: str, seconds: float) -> None:
    time.sleep(seconds)
    _log(host_name, "too slow", f"gave up after {seconds:g} seconds")
    os._exit(0)


class _JsonRules:
    """What `json.JSONDecoder` tells the scanner by default."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_int = int
    parse_float = parse_constant = float


def _first_value(text: str) -> "Any":
    """The JSON value that a text begins with, or None. It calls the scanner of `json`, since that module loads `re`."""
    from _json import make_scanner

    try:
        value, _end = make_scanner(_JsonRules)(text, 0)  # type: ignore[arg-type]
    except (ValueError, StopIteration, SystemError):  # Without `json` loaded, Python 3.11 has no error to raise.
        return None
    return value


def _read_value() -> "Any":
    data = bytearray()
    while len(data) < _LARGEST_PAYLOAD and (piece := os.read(0, 1 << 20)):
        data += piece
        if b"}" in piece[-8:]:  # Only then may the object be whole.
            value = _first_value(data.decode("utf-8", "replace").lstrip("\ufeff \t\r\n"))
            if value is not None:
                return value
    return None


def _read_payload() -> "Any":
    """Read one JSON value from stdin. Some hosts keep stdin open after it, so this never waits for the end."""
    value = None
    done = _thread.allocate_lock()

    def read() -> None:
        nonlocal value
        try:
            value = _read_value()
        except (OSError, RecursionError):
            value = None
        done.release()

    done.acquire()
    _thread.start_new_thread(read, ())
    done.acquire(timeout=_STDIN_DEADLINE)
    if value is None:
        raise ValueError("stdin held no JSON object")
    return value
