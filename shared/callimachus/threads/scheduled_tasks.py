"""Claude Desktop's scheduled tasks, as they may be shown."""

from __future__ import annotations

import os

from callimachus import sources
from callimachus.sources import claude_desktop
from callimachus.sources.claude_desktop.scheduled_tasks import Task
from callimachus.text.redact import redact


def listing() -> list[Task]:
    """Every task, without its secrets. There are none if the user has excluded the source."""
    source = sources.SOURCES[claude_desktop.SOURCE]
    if source not in sources.enabled():
        return []
    tasks = claude_desktop.tasks([root for root in source.roots() if os.path.exists(root)])
    for task in tasks:
        task["prompt"] = redact(task["prompt"] or "") or None
        task["description"] = redact(task["description"] or "") or None
    return tasks
