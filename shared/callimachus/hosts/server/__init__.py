"""The MCP server. `tools` says what is offered, `shapes` what comes back, `call` who is asking and from where,
`reader` what `--read-only` keeps back, and `wiring` hands it all to FastMCP."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastmcp import FastMCP


def built(host: str | None, *, lean: bool, read_only: bool = False, only: Sequence[str] = ()) -> FastMCP:
    """Import FastMCP safely, and build the server."""
    # FastMCP would read the .env of whatever repository we are started in, and look online for updates.
    os.environ.update(FASTMCP_ENV_FILE=os.devnull, FASTMCP_CHECK_FOR_UPDATES="off", FASTMCP_LOG_LEVEL="WARNING")
    from callimachus.hosts.server.wiring import build

    return build(host, lean=lean, read_only=read_only, only=only)


def serve(host: str | None, *, lean: bool, read_only: bool = False, only: Sequence[str] = ()) -> None:
    """Serve on stdin and stdout until the host closes them."""
    built(host, lean=lean, read_only=read_only, only=only).run(show_banner=False)
    sys.stderr.flush()
    os._exit(0)  # The host has gone. An indexing pass that is under way resumes next time.
