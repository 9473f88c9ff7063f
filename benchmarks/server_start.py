"""The MCP server's time to its first answer and its idle memory, beside a FastMCP server with one tool.

    uv run benchmarks/server_start.py HOME

HOME holds the history to index first, and is only read. Memory is read from /proc (Linux only).
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import CALLIMACHUS, held_memory, isolated, seconds

ROUNDS = 15
BARE = """
from fastmcp import FastMCP
server = FastMCP("bare")
server.tool(lambda: "pong", name="ping")
server.run(show_banner=False)
"""
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


def session(command: list[str], call: dict[str, object]) -> list[float]:
    """Seconds until the answers to `initialize`, `tools/list` and a call, and then the megabytes held."""
    start, marks = time.perf_counter(), []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:

        def send(**message: object) -> None:
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()

        for id, (method, params) in enumerate({"initialize": HELLO, "tools/list": {}, "tools/call": call}.items()):
            send(id=id, method=method, params=params)
            assert not json.loads(server.stdout.readline())["result"].get("isError")
            marks.append(time.perf_counter() - start)
            if method == "initialize":
                send(method="notifications/initialized")
        time.sleep(0.5)
        return [*marks, held_memory(server.pid) / 1e6]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    servers = [
        ([CALLIMACHUS, "mcp"], {"name": "search_threads", "arguments": {"query": "failing test"}}),
        ([sys.executable, "-c", BARE], {"name": "ping", "arguments": {}}),
    ]
    with isolated(parser.parse_args().home):
        seconds([CALLIMACHUS, "index"])
        rounds = [[session(*server) for server in servers] for _ in range(ROUNDS)]
    ours, bare = (
        [statistics.median(values) for values in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)
    )
    for name, one, other in zip(("initialize", "tools/list", "first search", "idle MB"), ours, bare, strict=True):
        print(f"{name:<14}{one:>8.2f}{other:>8.2f}{one / other:>7.2f}")


if __name__ == "__main__":
    main()
