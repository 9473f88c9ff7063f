"""What exclusion keeps out of a sync: excluded threads, those that went into an excluded project, and their records.

A thread stays whole or goes whole, since anything said after a visit may draw on it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cache

from callimachus import core
from callimachus.core import Json, Message
from callimachus.memory.scope import EVERYWHERE, NOWHERE
from callimachus.sources.tools import LONGEST_PATH, absolute
from callimachus.store import archive, journal
from callimachus.store.archive import Stored
from callimachus.threads import exclusion

_WORD = re.compile(r"""(?:\\ |[^\s"'`<>|;&()\[\]{}=,])+""")
_QUOTED = re.compile(r""""([^"\n]+)"|'([^'\n]+)'|`([^`\n]+)`""")
_ENTERED = re.compile(r"""(?:\bcd|\bpushd|\s-C)\s+(?:--\s+)?(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |[^\s;&|)])+))""")
_HOME = re.compile(r"\$HOME\b|\$\{HOME\}")
_LINE_NUMBER = re.compile(r"(?<=..):.*")
_FIELDS_WITH_TEXT = ("text", "rationale", "reason", "quote", "paths", "commands", "label", "summary")
_FIELDS_NAMING_A_FACT = ("id", "rival", "replaces", "retracts", "in_favour_of")


class Withheld:
    """Decides what stays on this machine. With any exclusion set, making one reads the whole archive."""

    def __init__(self) -> None:
        rules = exclusion.current()
        self._places = _Places(rules) if rules else None
        self.threads: set[str] = set()
        """The ids of the archived threads that stay."""
        self._facts: set[str] = set()
        if rules or core.setting("exclude.sources"):
            self.threads = self._find_threads()
            self._find_facts()

    def holds(self, record: Json) -> bool:
        """Whether a snapshot, or a journal record other than a tombstone, stays."""
        if str(record.get("thread")) in self.threads or self.names_project(record):
            return True
        if any(str(record.get(field)) in self._facts for field in _FIELDS_NAMING_A_FACT):
            return True
        texts = (str(record[field]) for field in _FIELDS_WITH_TEXT if record.get(field))
        return self._places is not None and any(self._places.are_named_in(text, "") for text in texts)

    def names_project(self, record: Json) -> bool:
        """Whether a journal record is filed under an excluded project, or links an excluded folder."""
        if self._places is None or record.get("root") in (EVERYWHERE.root, NOWHERE.root):
            return False
        values = (record.get(field) for field in ("folder", "root", "remote"))
        return self._places.matches(*(value if isinstance(value, str) else None for value in values))

    def _find_threads(self) -> set[str]:
        found: set[str] = set()
        subjects: set[str] = set()
        """What a title for one of the found threads can be `about`."""
        titles: dict[str, set[str]] = {}
        draws_on: dict[str, set[str]] = {}
        for id in [id for id, sizes in archive.all_sizes().items() if not archive.team_in(sizes)]:
            stored = archive.load(id)
            if exclusion.is_excluded(stored.header) or (self._places and self._places.are_visited_by(stored)):
                found.add(id)
                subjects.update(stored.messages, [core.ABOUT_THREAD + id])
            titles[id] = {message["about"] for message in stored.messages.values() if "about" in message}
            if parent := stored.header.get("parent"):  # A task goes down to a subagent, and a report comes back.
                draws_on.setdefault(id, set()).add(parent)
                draws_on.setdefault(parent, set()).add(id)
            if origin := stored.header.get("forked_from"):
                draws_on.setdefault(id, set()).add(origin)
        while more := {id for id, others in draws_on.items() if not others.isdisjoint(found)} - found:
            found |= more
        # An agent may write one thread's title into the log of another.
        found |= {id for id, abouts in titles.items() if not subjects.isdisjoint(abouts - {core.ABOUT_THREAD + id})}
        return found & titles.keys()

    def _find_facts(self) -> None:
        """Find the facts that stay, and those that replace them. One that another project has too may go."""
        lines = [record for record in core.read_journal(journal.FACTS) if record.get("type") == "line"]
        while True:
            going = {str(line.get("id")) for line in lines if not self.holds(line)}
            staying = {str(line.get("id")) for line in lines} - going
            if staying == self._facts:
                return
            self._facts = staying


class _Places:
    """Looks for the excluded projects in what was done and said."""

    def __init__(self, rules: exclusion.Rules) -> None:
        self._rules = rules
        self.matches = cache(rules.matches)
        self._holds = cache(self._holds_path)
        folders = (folder for pattern in rules.patterns for folder in pattern.folders)
        self._with_spaces = [folder for folder in folders if " " in folder]

    def are_visited_by(self, stored: Stored) -> bool:
        """Whether a thread worked in an excluded project, or named a path in one."""
        own = stored.header.get("cwd", "")
        entered = own  # Not every agent records the folder that a `cd` led to.
        for message in stored.messages.values():
            recorded = message.get("cwd", own)
            if any(self._is_in(message, folder) for folder in {recorded, entered}):
                return True
            if message.get("action") == "shell":
                for word in _captured(_ENTERED, message.get("text", "")):
                    if self._holds(_resolved(word, recorded)) or self._holds(entered := _resolved(word, entered)):
                        return True
                if _ENTERED.search(message.get("text", "")) and self._is_in(message, entered):
                    return True
        return False

    def _is_in(self, message: Message, folder: str) -> bool:
        if any(self._holds(os.path.expanduser(path)) for path in (folder, *message.get("paths", ())) if path):
            return True
        text = message.get("text", "")
        if message["role"] == "tool":  # An argument with no slash, as in `ls client`, counts if it is such a folder.
            paths = (_resolved(word, folder) for word in set(_WORD.findall(text)) if len(word) < LONGEST_PATH)
            if any(os.path.isdir(path) and self._holds(path) for path in paths):
                return True
        parts = (text, *(str(message.get(field, "")) for field in ("context", "output", "added", "purpose")))
        return any(self.are_named_in(part, folder) for part in parts)

    def are_named_in(self, text: str, folder: str) -> bool:
        """Whether a text holds a path in an excluded project, or its remote. Relative paths start from `folder`."""
        if not _has_slash(text):
            return False
        if any(name in text for name in self._with_spaces):
            return True
        text = _HOME.sub("~", text)
        for word in {*_WORD.findall(text), *_captured(_QUOTED, text)}:
            if not _has_slash(word) or len(word) > LONGEST_PATH:
                continue
            word = word.rstrip(".:!?*").removeprefix("file://")
            if self._rules.matches_remote(core.normal_remote(word) or word.lower().removesuffix(".git")):
                return True
            if "://" not in word and self._holds(_resolved(_LINE_NUMBER.sub("", word), folder)):
                return True
        return False

    def _holds_path(self, path: str) -> bool:
        if not path or "\0" in path:
            return False
        if self._rules.matches_folder(path):
            return True
        if not core.is_full_path(path):  # It must not be read from wherever the sync was started.
            return False
        # Links and repositories are looked up once for a folder, and not for each of its files.
        is_folder = os.path.isdir(path)
        return self.matches(path if is_folder else path.rpartition("/")[0]) or (
            os.path.exists(path) and self._rules.matches_folder(core.normal_path(os.path.realpath(path)))
        )


def _has_slash(text: str) -> bool:
    return "/" in text or ":\\" in text


def _captured(pattern: re.Pattern[str], text: str) -> Iterator[str]:
    """The text of whichever group took part in each match."""
    return ("".join(groups) for groups in pattern.findall(text))


def _resolved(word: str, folder: str) -> str:
    """The path that a word of a command stands for in a folder."""
    word = _HOME.sub("~", word.replace("\\ ", " "))
    if word == "~" or word.startswith("~/"):
        word = os.path.expanduser("~") + word[1:]
    return core.normal_path(os.path.normpath(absolute(word, folder)))
