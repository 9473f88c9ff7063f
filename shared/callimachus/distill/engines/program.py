"""The user's own program: one JSON object on stdin, and the answer on stdout."""

from __future__ import annotations

import json

from callimachus.distill.engines import child
from callimachus.distill.engines.contract import ModelCall, RawAnswer, Unavailable, quoted, says_too_long


def send(call: ModelCall) -> RawAnswer:
    """Run the program on a call, and return what it printed."""
    request = json.dumps({"system": call.system, "text": call.text, "schema": call.schema})
    done = child.run(call, call.choice.command, request + "\n")
    if done.status == 0:
        return RawAnswer(done.out)
    if says_too_long(done.complaint()):
        raise call.too_long()
    raise Unavailable(f"the engine program failed ({quoted(done.complaint())})", "check engine.command", tokens=None)
