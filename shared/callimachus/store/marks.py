"""Stars and tags. They live in the journal, which is small enough here to be read directly."""

from __future__ import annotations

from callimachus import core
from callimachus.store import journal


class Marks:
    """The stars and tags that are in force, by thread id."""

    def __init__(self) -> None:
        self.starred: set[str] = set()
        self.tags: dict[str, set[str]] = {}
        for record in core.read_journal(journal.MARKS):
            thread, tag = record.get("thread"), record.get("tag")
            if not isinstance(thread, str):
                continue
            if record.get("type") == "star":
                _switch(self.starred, thread, record.get("on"))
            elif record.get("type") == "tag" and isinstance(tag, str):
                _switch(self.tags.setdefault(thread, set()), tag, record.get("on"))

    def tagged(self, tag: str) -> set[str]:
        """The ids of the threads that have a tag."""
        name = tag_name(tag)
        return {thread for thread, tags in self.tags.items() if name in tags}


def _switch(members: set[str], member: str, on: object) -> None:
    if on:
        members.add(member)
    else:
        members.discard(member)


def tag_name(text: str) -> str:
    """A tag as it is stored: without a leading `#`, and in small letters."""
    from unicodedata import normalize

    from callimachus.text.redact import redact

    name = normalize("NFC", redact(text)).strip().lstrip("#").casefold()
    if not name or len(name) > 60 or not name.isprintable():
        raise core.BadUsage(f"{text[:70]!r} cannot be a tag", "use 1 to 60 printable characters")
    return name


def star(thread: str, on: bool) -> None:
    """Star a thread, or take its star away."""
    core.write_journal(journal.MARKS, [{"type": "star", "thread": thread, "on": on}])


def tag(thread: str, tags: list[str], on: bool) -> None:
    """Add tags to a thread, or take them away."""
    records = [{"type": "tag", "thread": thread, "tag": tag_name(text), "on": on} for text in tags]
    core.write_journal(journal.MARKS, records)
