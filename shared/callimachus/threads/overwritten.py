"""Whether what a thread wrote in a file is still there.

Nearly every file changes within a month, so that alone is not worth a warning. It is if the thread's own work has gone.
"""

from pathlib import Path

from callimachus import core
from callimachus.store import index, thread_rows, traces
from callimachus.store.index import Db

_LAST_EDITS = 2
"""Earlier ones the thread may have overwritten itself."""
_SHORTEST_LINE = 16
_LARGEST_FILE = 1 << 20


def _telling_lines(text: str) -> set[str]:
    """The lines, without their spacing, that are too long to be in a file by chance."""
    return {bare for line in text.split("\n") if len(bare := "".join(line.split())) >= _SHORTEST_LINE}


class Work:
    """The edits of one conversation, with its subagents."""

    def __init__(self, db: Db, thread: int) -> None:
        self._texts = index.Texts(db)
        family = thread_rows.with_subagents(db, [thread])
        self._edits = [edit for each in reversed(family) for edit in traces.of_kinds(db, each, (traces.EDIT,))]

    def stands_in(self, top: str, path: str) -> bool:
        """Whether a file still holds at least half of the lines last written to it. False if that cannot be told."""
        own = [edit.message for edit in self._edits if f"/{edit.value}".endswith(f"/{path}")]
        messages = filter(None, map(self._texts.get, own[-_LAST_EDITS:]))
        written = _telling_lines("\n".join(message.get("added", "") for message in messages))
        file = Path(top, path)
        try:
            if not written or not file.is_file() or file.stat().st_size > _LARGEST_FILE:
                return False
            present = "".join(core.decode_text(file.read_bytes(), "replace").split())
        except OSError:
            return False
        return 2 * sum(line in present for line in written) >= len(written)
