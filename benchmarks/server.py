"""Search in a running MCP server, beside the time that rg needs to scan the same files.

    uv run benchmarks/server.py HOME

HOME comes from make_history.py. For hybrid search the real model embeds each query, but the 100,000 stored
vectors are random: embedding them would take half an hour, and their values do not affect the time.
"""

import argparse
import asyncio
import json
import os
import random
import shutil
import statistics
import time
from contextlib import closing
from pathlib import Path

from fastmcp import Client
from fastmcp.client.transports import StdioTransport

from callimachus.search.semantic import model
from callimachus.store import index, thread_rows, vectors
from harness import CALLIMACHUS, isolated, seconds

VECTORS = 100_000


def fill_with_random_vectors() -> None:
    [sample] = model.load(download=True).embed(["x"])
    rng = random.Random(1)
    with closing(index.open_index()) as index_db, vectors.opened(reset=True) as db, db:
        threads = thread_rows.shown(index_db)
        db.executemany("INSERT INTO threads VALUES (?, ?, '')", [(thread.number, thread.id) for thread in threads])
        for key in range(VECTORS):
            thread = threads[key % len(threads)]
            vector = rng.randbytes(len(sample))
            first_message, _ = index.message_range(thread.number)
            first_chunk, _ = vectors.chunk_range(thread.number)
            message = index_db.execute("SELECT key FROM messages WHERE id = ?", (first_message,)).get
            chunk = (first_chunk + key // len(threads), thread.updated_at, vectors.signs(vector), key, message)
            db.execute("INSERT INTO vectors VALUES (?, ?)", (key, vector))
            db.execute("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, 0)", chunk)
        index.set_meta(db, "model", model.configured())


async def timed(series: dict[str, list[str]]) -> dict[str, float]:
    async with Client(StdioTransport(CALLIMACHUS, ["mcp"], dict(os.environ), keep_alive=False)) as client:

        async def one(query: str) -> float:
            start = time.perf_counter()
            await client.call_tool("search_threads", {"query": query})
            return time.perf_counter() - start

        await one("warm up")
        return {name: statistics.median([await one(query) for query in queries]) for name, queries in series.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--keep", type=Path, help="keep the index in this folder between runs")
    args = parser.parse_args()
    if not shutil.which("rg") or not (args.home / "truth.json").exists():
        print("skipped: this needs rg, and a home made by make_history.py")
        return
    truth = json.loads((args.home / "truth.json").read_text())
    series = {"two words": truth["short_queries"], "twelve words": truth["long_queries"]}
    with isolated(args.home, args.keep):
        seconds([CALLIMACHUS, "index"])
        vectors.path().unlink(missing_ok=True)
        scan = ["rg", "--hidden", "--no-ignore", "-ic"]
        words = [query.split() for query in truth["short_queries"][:7]]
        rg = statistics.median(seconds([*scan, "-e", one, "-e", other, str(args.home)]) for one, other in words)
        print(f"{'rg':<24}{rg:>7.3f}s")
        for mode in ("keyword", "hybrid"):
            if mode == "hybrid":
                fill_with_random_vectors()
            for name, took in asyncio.run(timed(series)).items():
                print(f"{f'{mode}, {name}':<24}{took:>7.3f}s{took / rg:>7.2f}")


if __name__ == "__main__":
    main()
