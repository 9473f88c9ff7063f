"""The tools that mark a conversation, and read it back as it stood."""

from __future__ import annotations

from callimachus import core
from callimachus.hosts.server import shapes
from callimachus.hosts.server.call import McpCall
from callimachus.hosts.server.tools.history import DEFAULT_BUDGET, LARGEST_BUDGET
from callimachus.hosts.server.tools.registry import Result, bounded, tool
from callimachus.threads import listing, snapshots


@tool(shapes.ONE_SNAPSHOT, writes=True)
def snapshot_session(call: McpCall, thread_id: str = "", label: str = "") -> Result:
    """Mark this conversation, or another, so that any agent can carry on from here."""
    with call.index() as db:
        if thread_id:
            return snapshots.take_indexed(db, listing.find(db, thread_id), label)
        if not call.thread:
            raise core.Failure("the host did not say which conversation this is", "pass `thread_id`")
        snapshot = snapshots.find(snapshots.take(call.thread, label))
        return {key: snapshot[key] for key in ("id", "thread", "label", "at")}


@tool(shapes.SNAPSHOTS)
def list_snapshots(call: McpCall, project: str = "", limit: int = 10) -> Result:
    """Snapshots, newest first."""
    with call.index() as db:
        return {"results": snapshots.newest(db, call.project_key(db, project) if project else None, bounded(limit))}


@tool(shapes.ONE_SNAPSHOT)
def load_snapshot(call: McpCall, snapshot_id: str, budget: int = DEFAULT_BUDGET) -> Result:
    """Read a conversation as it stood at a snapshot."""
    with call.index() as db:
        return snapshots.load(db, snapshot_id, bounded(budget, LARGEST_BUDGET))
