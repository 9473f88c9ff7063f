"""Weigh the evidence that ties conversations to one commit. docs/commits.md has the confidences as a table."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from callimachus import core
from callimachus.insight.commits import hashes
from callimachus.insight.commits.activity import MINUTE, CommitCommand, ProjectThread, ThreadActivity
from callimachus.insight.commits.changes import HashedFile
from callimachus.store.git import Commit

LONGEST_WAIT = 30 * core.DAY
"""How long work may wait for its commit."""
_HOUR = 60 * MINUTE
_ROUNDING = 2000
"""Git's times are whole seconds, so one of them can seem a little earlier than what led to it."""
_WEAKEST = 0.3
"""A link with less confidence is dropped."""


class LinkVerdict(NamedTuple):
    """How sure we are that a conversation made a commit, and why."""

    thread: str
    confidence: float
    evidence: list[str]


class _FileEdit(NamedTuple):
    """An edit, as it is filed under one ending of its path."""

    at: int
    thread: str
    lines: frozenset[int]
    longer_endings: list[int]
    """If a commit has one of these paths too, the edit was to that file instead."""


class _ThreadCommand(NamedTuple):
    thread: str
    command: CommitCommand


class _ReportedId(NamedTuple):
    thread: str
    start: int
    end: int


class _NamedFile(NamedTuple):
    thread: str
    at: int


class CommitEvidence:
    """What a project's conversations did, arranged for looking up by commit.

    All that a subagent did is filed under its conversation.
    """

    def __init__(self, activities: dict[ProjectThread, ThreadActivity], folders: Iterable[str]) -> None:
        self._tops = {*map(hashes.of, folders), hashes.of("")}
        self._commands: list[_ThreadCommand] = []
        self._active_minutes: dict[str, list[int]] = defaultdict(list)
        self._edits_by_path: dict[int, list[_FileEdit]] = defaultdict(list)
        self._reports_by_id: dict[int, list[_ReportedId]] = defaultdict(list)
        self._mentions_by_name: dict[int, list[_NamedFile]] = defaultdict(list)
        for thread, activity in activities.items():
            self._add(thread.conversation, activity)
        self._commands.sort(key=_time_of)

    def _add(self, thread: str, activity: ThreadActivity) -> None:
        self._commands += [_ThreadCommand(thread, command) for command in activity.commands]
        self._active_minutes[thread] = sorted(self._active_minutes[thread] + activity.minutes)
        for report in activity.reports:
            for id in report.ids:
                self._reports_by_id[id].append(_ReportedId(thread, report.start, report.end))
        for mention in activity.mentions:
            for name in mention.names:
                self._mentions_by_name[name].append(_NamedFile(thread, mention.at))
        for edit in activity.edits:
            lines = frozenset(edit.lines)
            # Any ending may be the path in some clone or worktree, but a bare name only at the top of one.
            endings = edit.endings if edit.folder in self._tops else edit.endings[:-1]
            for position, ending in enumerate(endings):
                self._edits_by_path[ending].append(_FileEdit(edit.at, thread, lines, endings[:position]))

    def judge(self, commit: Commit, files: list[HashedFile]) -> list[LinkVerdict]:
        """The conversations that may have made a commit, likeliest first."""
        verdicts = {verdict.thread: verdict for verdict in self._by_edits(commit, files)}
        by_commands = self._by_commands(commit, editors=set(verdicts))
        is_explained = bool(by_commands) or any(verdict.confidence >= 0.5 for verdict in verdicts.values())
        if not is_explained:
            for verdict in self._by_mentions(commit, files):
                if verdict.thread not in verdicts or verdicts[verdict.thread].confidence < verdict.confidence:
                    verdicts[verdict.thread] = verdict
        for verdict in by_commands:
            verdicts[verdict.thread] = _combined(verdict, verdicts.get(verdict.thread))
        ranked = sorted(verdicts.values(), key=lambda verdict: (-verdict.confidence, verdict.thread))
        return [
            verdict._replace(confidence=round(verdict.confidence, 2))
            for verdict in ranked
            if verdict.confidence >= _WEAKEST
        ]

    def _by_commands(self, commit: Commit, editors: Collection[str]) -> list[LinkVerdict]:
        """For each conversation, its strongest sign of having run the command that made the commit."""
        first = bisect_left(self._commands, commit.authored_at - LONGEST_WAIT, key=_time_of)
        # An id printed well after its commit was made came out of some log.
        end = bisect_left(self._commands, max(commit.authored_at, commit.committed_at) + _HOUR, key=_time_of)
        subject = hashes.of_subject(commit.subject)
        signs = []
        for thread, command in self._commands[first:end]:
            if sign := _by_command(commit, subject, thread, command, edited=thread in editors):
                signs.append(sign)
        for report in self._reports_by_id.get(hashes.of(commit.sha[:7]), ()):
            if report.start - _ROUNDING <= commit.committed_at <= report.end:
                reason = "its subagent ran at that time and reported the commit's id"
                signs.append(LinkVerdict(report.thread, 0.95, [reason]))
        strongest = {sign.thread: sign for sign in sorted(signs)}  # A later entry replaces a weaker one.
        return list(strongest.values())

    def _was_active(self, thread: str, at: int, minutes_before: int = 10) -> bool:
        minutes, minute = self._active_minutes[thread], at // MINUTE
        return bisect_left(minutes, minute - minutes_before) < bisect_left(minutes, minute + 2)

    def _by_mentions(self, commit: Commit, files: list[HashedFile]) -> Iterator[LinkVerdict]:
        """The weakest sign, for changes made by hand, by a shell command or by a subagent that left no log."""
        mentions = (mention for file in files for mention in self._mentions_by_name.get(file.name, ()))
        threads = {mention.thread for mention in mentions if -2 * MINUTE <= commit.authored_at - mention.at <= _HOUR}
        for thread in threads:
            if self._was_active(thread, commit.authored_at):
                yield LinkVerdict(thread, 0.4, ["it read or named a changed file", "it was active at that time"])
            elif self._was_active(thread, commit.authored_at, minutes_before=30):
                yield LinkVerdict(thread, _WEAKEST, ["it read or named a changed file", "it was active shortly before"])

    def _edits_of(self, commit: Commit, file: HashedFile, paths: set[int]) -> list[_FileEdit]:
        """The edits that may have gone into one file of a commit, in the order in which they get the credit.

        A line goes to whoever wrote it last before the commit, or else to whoever wrote it first for an amend.
        """
        earliest = commit.authored_at - LONGEST_WAIT
        latest = max(commit.authored_at, commit.committed_at) + _ROUNDING
        edits = [
            edit
            for edit in self._edits_by_path.get(file.path, ())
            if earliest <= edit.at <= latest and paths.isdisjoint(edit.longer_endings)
        ]
        return sorted(edits, key=lambda edit: (_is_after(edit, commit), abs(commit.authored_at - edit.at)))

    def _by_edits(self, commit: Commit, files: list[HashedFile]) -> Iterator[LinkVerdict]:
        """A verdict for each conversation that edited one of the commit's files."""
        paths = {file.path for file in files}
        lines_written: Counter[str] = Counter()
        files_edited: Counter[str] = Counter()
        freshness: dict[str, float] = defaultdict(float)
        for file in files:
            unclaimed, editors = set(file.added), set[str]()
            for edit in self._edits_of(commit, file, paths):
                written = unclaimed & edit.lines
                unclaimed -= written
                lines_written[edit.thread] += len(written)
                # After the author's date, only text tells an amend from work that a rebase passed by.
                if edit.thread not in editors and (written or not _is_after(edit, commit)):
                    files_edited[edit.thread] += 1
                    # An edit's weight halves every two hours, and again for each editor who comes ahead of it.
                    freshness[edit.thread] += 0.5 ** (abs(commit.authored_at - edit.at) / (2 * _HOUR) + len(editors))
                    editors.add(edit.thread)
        lines_added = sum(len(file.added) for file in files)
        for thread, count in files_edited.items():
            evidence = []
            if lines_written[thread]:
                evidence.append(f"it wrote {lines_written[thread]} of {lines_added} added lines")
            evidence.append(f"it edited {count} of {len(files)} changed files")
            # The extra line keeps one chance match from counting as the whole of a commit.
            by_text = 0.9 * (lines_written[thread] / (lines_added + 1)) ** 0.5
            # Having edited a file says less when the commit's text is there to compare and is not the thread's.
            weight = 0.6 if lines_written[thread] or lines_added < 5 else 0.25
            by_files = weight * (freshness[thread] / len(files)) ** 0.5
            by_time = 0.0
            if self._was_active(thread, commit.authored_at):
                by_time = 0.25
                evidence.append("it was active at that time")
            yield LinkVerdict(thread, min(0.94, 1 - (1 - by_text) * (1 - by_files) * (1 - by_time)), evidence)


def _time_of(entry: _ThreadCommand) -> int:
    return entry.command.at


def _is_after(edit: _FileEdit, commit: Commit) -> bool:
    return edit.at > commit.authored_at + _ROUNDING


def _by_command(
    commit: Commit, subject: int, thread: str, command: CommitCommand, *, edited: bool
) -> LinkVerdict | None:
    """What one command says about a commit. `edited` is whether its conversation edited one of the commit's files."""
    wait = commit.authored_at - command.at  # A call is dated before its approval and git's hooks.
    printed_its_id = any(map(commit.sha.startswith, command.ids))
    if command.replayed and wait < -MINUTE:
        return LinkVerdict(thread, 0.6, ["it rebased or cherry-picked the commit"]) if printed_its_id else None
    if printed_its_id:
        return LinkVerdict(thread, 1.0, ["its command printed the commit's id"])
    if subject in command.subjects and command.at <= commit.committed_at + MINUTE:
        if -MINUTE <= wait <= 10 * MINUTE:
            return LinkVerdict(thread, 0.95, ["it committed with this subject at that time"])
        if edited or len(commit.subject) >= 30:
            return LinkVerdict(thread, 0.7, ["it committed with this subject"])
    elif edited and -_ROUNDING <= wait <= 15_000:
        return LinkVerdict(thread, 0.7, ["it ran git commit at that time"])
    return None


def _combined(by_command: LinkVerdict, by_edits: LinkVerdict | None) -> LinkVerdict:
    """Add up two signs as independent chances. Only a printed id is ever certain."""
    if by_edits is None:
        return by_command
    either = 1 - (1 - by_command.confidence) * (1 - by_edits.confidence)
    confidence = max(by_command.confidence, min(0.99, either))
    return LinkVerdict(by_command.thread, confidence, by_command.evidence + by_edits.evidence)
