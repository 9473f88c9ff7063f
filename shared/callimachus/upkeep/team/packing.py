"""Make the parcel of one of the user's conversations, leaving out whatever could carry something else along."""

from __future__ import annotations

import os
import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from callimachus import core, sources
from callimachus.core import Json, Message
from callimachus.memory.model import FROM_HISTORY
from callimachus.store import archive, backup_log, export_log, journal, thread_rows
from callimachus.store.index import Db
from callimachus.store.memberships import Team
from callimachus.store.thread_rows import ThreadRow
from callimachus.text.redact import PRIVATE_MARK
from callimachus.threads import conversation, projects
from callimachus.upkeep.team import parcel
from callimachus.upkeep.team.parcel import Parcel, SharedMessage, SharedThread

_AS_THEY_ARE = (
    *("kind", "text", "context", "model", "tool", "action", "purpose"),
    *("added", "output", "exit", "failed", "commits", "sidechain"),
)
_SHORTEST_FACT = 8
"""A shorter text, such as the rationale "speed", would be found where it gives nothing away."""
_ANY_HOME = r"(?:~|\$HOME|\$\{HOME\}|/root|/(?:home|Users)/[^/\s]+)"


class Packed(NamedTuple):
    parcel: Parcel
    left_out: int
    """How many messages stay behind."""
    masked: int
    """How many times the text of an unshared fact was taken out."""


class Packer:
    """Packs conversations of one project."""

    def __init__(self, db: Db, team: Team, project: str) -> None:
        self._db, self._team = db, team
        self._folders = projects.folders_of(db, project)
        self._private_places = _private_places(team.root)
        self._unshared_facts = _unshared_facts()
        self._checkout_at = cache(core.find_checkout)

    def pack(self, main: ThreadRow) -> Packed:
        """A conversation as it stands now, with its subagents."""
        family = [thread_rows.numbered(self._db, n) for n in thread_rows.with_subagents(self._db, [main.number])]
        censor = _Censor(self._unshared_facts, {thread.id for thread in family})
        threads, left_out = [], 0
        for row in family:
            own = conversation.own_messages(self._db, row.number)  # Without what a fork inherited.
            messages = [shared for message in own if (shared := self._shared(row, message))]
            left_out += len(own) - len(messages)
            if messages or row == main:
                threads.append(parcel.made_safe(_thread(row, messages, is_main=row == main), censor))
        # A title can be a cut or a retelling of what stays behind. Without one, it is derived again from what arrives.
        if censor.count or len(thread_rows.ids_with_relatives(self._db, main)) > 1:
            for thread in threads:
                thread.title = ""
        team = self._team
        remote = None if core.is_full_path(team.remote or "") else team.remote
        made = Parcel(core.FORMAT, team.author, main.updated_at, threads, remote, team.first_commit)
        return Packed(made, left_out, censor.count)

    def _shared(self, thread: ThreadRow, message: Message) -> SharedMessage | None:
        """A message as it is shared, or None if it stays here.

        A compaction's summary retells all that was in the context, with our notes and a fork's inherited messages.
        """
        if message.get("abandoned") or message.get("kind") == "summary":
            return None
        fields: Json = {name: value for name, value in message.items() if name in _AS_THEY_ARE}
        if message.get("action") == "recall":  # A call to Callimachus, which may have made a commit as well.
            if "commits" not in message:
                return None
            fields = {"tool": message.get("tool", ""), "action": "recall", "commits": message["commits"]}
        elif message["role"] == "tool":
            paths = [self._from_top(path, thread) for path in message.get("paths", ())]
            texts = (message.get("text", ""), message.get("output", ""), *message.get("paths", ()))
            if None in paths or any(self._private_places.search(text.replace("\\", "/")) for text in texts):
                return None
            fields["paths"] = paths
        id, at = conversation.message_id(thread.id, message), message.get("at", thread.updated_at)
        return SharedMessage(id, message["role"], at, **fields)  # type: ignore[arg-type]

    def _from_top(self, path: str, thread: ThreadRow) -> str | None:
        """A file's path from the top of its working tree. None if it is outside the project."""
        around = [folder for folder in (*self._folders, thread.cwd or "") if folder and core.is_within(path, folder)]
        top = min(around, key=len, default=None)  # Some of the project's folders are subfolders.
        checkout = self._checkout_at(path.rpartition("/")[0])
        if checkout and checkout.root in self._folders and core.is_within(path, checkout.top):
            top = checkout.top
        # A worktree inside it may be gone, or on another machine.
        top = min((each for each in around if "worktrees/" in each[len(top or "") :]), key=len, default=top)
        return None if top is None else path[len(top) :].lstrip("/")


def _thread(row: ThreadRow, messages: list[SharedMessage], *, is_main: bool) -> SharedThread:
    return SharedThread(
        id=row.id,
        source=row.source,
        native_id=row.native_id,
        parent="" if is_main else row.parent or "",
        title=row.title,
        branch=row.branch or "",
        pull_request=archive.load(row.id).header.get("pull_request", ""),
        scripted=bool(row.scripted),
        messages=messages,
    )


def _private_places(project: str) -> re.Pattern[str]:
    """Finds a path in a folder that holds other threads or private facts: an agent's history, or one of ours.

    Codex, Cursor and OpenCode keep their worktrees in those folders too, and a project can lie in a vault of notes.
    """
    folders = [root for source in sources.SOURCES.values() for root in source.roots()]
    folders += map(str, (core.data_dir(), core.cache_dir(), backup_log.automatic_folder(), *export_log.exports()))
    folders += [record["wiki"] for record in core.read_journal(journal.PUBLISHED) if "wiki" in record]
    home = core.normal_path(os.path.expanduser("~"))
    patterns = [r"\.aider\.chat\.history\.md"]
    for folder in map(core.normal_path, folders):
        if core.is_within(project, folder):
            continue
        patterns.append(re.escape(folder))
        if folder.startswith(f"{home}/"):
            patterns.append(_ANY_HOME + '"?' + re.escape(folder.removeprefix(home)))
    return re.compile(rf"(?:{'|'.join(patterns)})(?![\w-]|/worktrees?/)")


def _unshared_facts() -> list[Json]:
    """The journal's facts, of any project, that are in no repository."""
    records = core.read_journal(journal.FACTS)
    shared = {each.get("id") for each in records if each.get("type") == "share" or each.get("visibility") == "shared"}
    return [each for each in records if each.get("type") == "line" and each.get("id") not in shared]


class _Censor:
    """Takes the words of unshared facts out of a conversation's texts, where an agent or the user repeated them."""

    def __init__(self, facts: list[Json], threads: set[str]) -> None:
        # What a model drew from this very conversation tells nothing that the conversation does not.
        facts = [
            fact
            for fact in facts
            if fact.get("visibility") == "private"
            or not (fact.get("origin") in FROM_HISTORY and fact.get("thread") in threads)
        ]
        texts = {str(fact.get(field) or "") for fact in facts for field in ("text", "rationale")}
        self._phrases = [
            (max(words, key=len), r"(?i)(?<!\w)" + r"\W{1,20}".join(words) + r"(?!\w)")
            for text in sorted(texts, key=lambda text: (-len(text), text))
            if len(text) >= _SHORTEST_FACT and (words := re.findall(r"\w+", text.lower()))
        ]
        self.count = 0

    def __call__(self, text: str) -> str:
        lowered = text.lower() if self._phrases else ""
        for longest_word, pattern in self._phrases:
            if longest_word in lowered:
                text, count = core.compiled(pattern).subn(PRIVATE_MARK, text)
                self.count += count
        return text


def counts(made: Parcel) -> Counter[str]:
    """How many messages of each role a parcel holds."""
    return Counter(message.role for thread in made.threads for message in thread.messages)
