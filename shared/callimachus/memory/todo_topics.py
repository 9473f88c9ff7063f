"""Say what a TODO belongs to, for a reader who does not have its conversation."""

from callimachus.core import compiled
from callimachus.store.thread_rows import ThreadRow
from callimachus.text import titles

_REPLY = r"(?i)\d+[.)]|(?:yes|yeah|yep|no|ok|okay|sure)\b"
_COMMAND = r"^/[\w:-]+(?: |$)"
_DOCUMENT = r"(?<!\S)(?:\S*/)?(?:\d{4}-\d\d-\d\d-)?([^\s/]+)\.md\b"


def _of_thread(thread: ThreadRow) -> str | None:
    """The thread's title, or its branch where the title names nothing. A plan's path gives way to its name."""
    title = compiled(_COMMAND).sub("", thread.title)
    title = compiled(_DOCUMENT).sub(lambda document: titles.of_name(document[1]), title)
    if compiled(_REPLY).match(title):
        title = ""
    branch = titles.of_name((thread.branch or "").rpartition("/")[2])
    return next((name for name in (title, branch) if len(titles.subject_words(name)) >= 2), None)


def topic(thread: ThreadRow, text: str) -> str | None:
    """What a TODO's thread was about. It is None if that is unknown, or if the TODO's own words say it."""
    about = _of_thread(thread)
    if about and len(titles.subject_words(about) & titles.subject_words(text)) < 2:
        return about
    return None
