"""Weigh the evidence that ties threads to one commit."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from callimachus import core
from callimachus.insight.commits import hashes
from callimachus.insight.commits.history import Change, Commit
from callimachus.insight.commits.work import Work

MINUTE, HOUR = 60_000, 3_600_000
WINDOW = 30 * core.DAY
"""How long work may wait for its commit."""
_WEAKEST = 0.3

Verdict = tuple[str, float, list[str]]
"""A thread, the confidence and the evidence."""


class _Edit(NamedTuple):
    at: int
    thread: str
    lines: frozenset[int]


class _Call(NamedTuple):
    at: int
    thread: str
    ids: list[str]
    subjects: list[int]
    replayed: bool


class Evidence:
    """The work of a project's threads, arranged for looking up by commit."""

    def __init__(self, works: Iterable[tuple[str, Work]], folders: Iterable[str]) -> None:
        self._calls: list[_Call] = []
        self._active: dict[str, list[int]] = defaultdict(list)
        self._edits: dict[int, list[tuple[_Edit, list[int]]]] = defaultdict(list)
        self._reports: dict[int, list[tuple[int, int, str]]] = defaultdict(list)
        self._mentions: dict[int, list[tuple[int, str]]] = defaultdict(list)
        tops = {*map(hashes.of, folders), hashes.of("")}
        for thread, work in works:
            self._calls += [_Call(call[0], thread, *call[1:]) for call in work["commits"]]
            for start, end, ids in work["reports"]:
                for id in ids:
                    self._reports[id].append((start, end, thread))
            for at, names in work["mentions"]:
                for name in names:
                    self._mentions[name].append((at, thread))
            self._active[thread] = sorted(self._active[thread] + work["active"])
            for at, folder, endings, lines in work["edits"]:
                edit = _Edit(at, thread, frozenset(lines))
                # Any ending may be the path in some clone or worktree, but a bare name only at the top of one.
                for index, ending in enumerate(endings if folder in tops else endings[:-1]):
                    self._edits[ending].append((edit, endings[:index]))
        self._calls.sort()

    def judge(self, commit: Commit, change: Change) -> list[Verdict]:
        inferred = {thread: (chance, reasons) for thread, chance, reasons in self._by_edits(commit, change)}
        made = self._by_commands(commit, inferred.keys())
        explained = made or any(chance >= 0.5 for chance, _ in inferred.values())
        for thread, chance, reasons in () if explained else self._by_mentions(commit, change):
            if thread not in inferred or inferred[thread][0] < chance:
                inferred[thread] = (chance, reasons)
        verdicts = []
        for thread in inferred.keys() | made.keys():
            chance, reasons = inferred.get(thread, (0, []))
            if thread in made:
                sure, reason = made[thread]
                chance, reasons = max(sure, min(0.99, 1 - (1 - sure) * (1 - chance))), [reason, *reasons]
            if chance >= _WEAKEST:
                verdicts.append((thread, chance, reasons))
        verdicts.sort(key=lambda verdict: (-verdict[1], verdict[0]))
        return [(thread, round(chance, 2), reasons) for thread, chance, reasons in verdicts]

    def _by_commands(self, commit: Commit, editors: Iterable[str]) -> dict[str, tuple[float, str]]:
        subject = hashes.of_subject(commit.subject)
        start = bisect_left(self._calls, (commit.at - WINDOW,))
        # An id printed well after its commit was made came out of some log.
        calls = self._calls[start : bisect_left(self._calls, (max(commit.at, commit.committed) + HOUR,))]
        claims = []
        for call in calls:
            wait = commit.at - call.at  # A call is dated before its approval and git's hooks.
            if call.replayed and commit.at < call.at - MINUTE:
                if any(map(commit.sha.startswith, call.ids)):
                    claims.append((0.6, call.thread, "it rebased or cherry-picked the commit"))
            elif any(map(commit.sha.startswith, call.ids)):
                claims.append((1.0, call.thread, "its command printed the commit's id"))
            elif subject in call.subjects and call.at <= commit.committed + MINUTE:
                if -MINUTE <= wait <= 10 * MINUTE:
                    claims.append((0.95, call.thread, "it committed with this subject at that time"))
                elif call.thread in editors or len(commit.subject) >= 30:
                    claims.append((0.7, call.thread, "it committed with this subject"))
            elif -2000 <= wait <= 15_000 and call.thread in editors:
                claims.append((0.7, call.thread, "it ran git commit at that time"))
        for sent, back, thread in self._reports.get(hashes.of(commit.sha[:7]), ()):
            if sent - 2000 <= commit.committed <= back:
                claims.append((0.95, thread, "its subagent ran at that time and reported the commit's id"))
        return {thread: (sure, reason) for sure, thread, reason in sorted(claims)}

    def _is_active(self, thread: str, at: int, minutes_before: int = 10) -> bool:
        active, minute = self._active[thread], at // MINUTE
        return bisect_left(active, minute - minutes_before) < bisect_left(active, minute + 2)

    def _by_mentions(self, commit: Commit, change: Change) -> Iterator[Verdict]:
        """The weakest sign, for changes made by hand, by a shell command or by a subagent that left no log."""
        mentions = (mention for _, name, _ in change for mention in self._mentions.get(name, ()))
        for thread in {thread for at, thread in mentions if -2 * MINUTE <= commit.at - at <= HOUR}:
            if self._is_active(thread, commit.at):
                yield thread, 0.4, ["it read or named a changed file", "it was active at that time"]
            elif self._is_active(thread, commit.at, 30):
                yield thread, _WEAKEST, ["it read or named a changed file", "it was active shortly before"]

    def _by_edits(self, commit: Commit, change: Change) -> Iterator[Verdict]:
        paths = {path for path, _, _ in change}
        lines: Counter[str] = Counter()
        files: Counter[str] = Counter()
        fresh: dict[str, float] = defaultdict(float)
        for path, _, added in change:
            edits = [
                edit
                for edit, longer in self._edits.get(path, ())
                if commit.at - WINDOW <= edit.at <= max(commit.at, commit.committed) + 2000 and paths.isdisjoint(longer)
            ]
            # A line goes to whoever wrote it last before the commit, or else first for an amend.
            edits.sort(key=lambda edit: (edit.at > commit.at + 2000, abs(commit.at - edit.at)))
            left, seen = set(added), set[str]()
            for edit in edits:
                written = left & edit.lines
                left -= written
                lines[edit.thread] += len(written)
                # After the author's date, only text tells an amend from work that a rebase passed by.
                if edit.thread not in seen and (written or edit.at <= commit.at + 2000):
                    files[edit.thread] += 1
                    fresh[edit.thread] += 0.5 ** (abs(commit.at - edit.at) / (2 * HOUR) + len(seen))
                    seen.add(edit.thread)
        total = sum(len(added) for _, _, added in change)
        for thread, count in files.items():
            reasons = [f"it edited {count} of {len(change)} changed files"]
            if lines[thread]:
                reasons.insert(0, f"it wrote {lines[thread]} of {total} added lines")
            # The extra line keeps one chance match from counting as the whole of a commit.
            by_text = 0.9 * (lines[thread] / (total + 1)) ** 0.5
            # Having edited a file says less when the commit's text is there to compare and is not the thread's.
            by_files = (0.6 if lines[thread] or total < 5 else 0.25) * (fresh[thread] / len(change)) ** 0.5
            by_time = 0.0
            if self._is_active(thread, commit.at):
                by_time = 0.25
                reasons.append("it was active at that time")
            yield thread, min(0.94, 1 - (1 - by_text) * (1 - by_files) * (1 - by_time)), reasons
