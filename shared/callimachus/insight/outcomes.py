"""What came of a thread, from what its agent already wrote. No model is called.

This is the one description of a thread that recall, the briefing, `wip`, `recent`, the MCP server and the wiki share.
It is put together from the index and a few messages of the archive, however long the thread is.
"""

from collections.abc import Iterator, Set
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.core import compiled
from callimachus.memory import todos
from callimachus.search import answers, stemmer
from callimachus.store import distilled, index, thread_rows, traces
from callimachus.store.index import Db, Texts
from callimachus.store.thread_rows import ThreadRow
from callimachus.text import prose
from callimachus.text.frame import one_line
from callimachus.threads import listing
from callimachus.threads.filters import Filters
from callimachus.threads.listing import Thread

_RESULT_SIZE = 420
_LATER_SIZE = 280
_REQUEST_SIZE = 110
_SHORTEST_RESULT = 40
_SHORTEST_REQUEST = 25
"""Bytes. A shorter prompt, such as "yes, do it", does not say what was wanted."""
_ANSWERS_TRIED = 4
_MOST_COMMITS = 3
_MOST_FILES = 3
_MOST_OPEN = 3


class MadeCommit(TypedDict):
    sha: str | None
    """None if git did not print it."""
    subject: str


class LastTest(TypedDict):
    command: str
    passed: bool
    edited_since: bool


class LaterExchange(TypedDict):
    asked: str | None
    result: str


class Outcome(TypedDict):
    asked: str
    result: str | None
    """What the agent said when it had done the main part of the work."""
    result_for: str | None
    """The request that this answers, if that is not the one that opened the thread."""
    later: LaterExchange | None
    """The last thing of substance that came after that."""
    files: list[str]
    """The last few files of its project that it edited."""
    commits: list[MadeCommit]
    """The last few, oldest first."""
    pull_request: str | None
    last_test: LastTest | None
    left_open: list[str]


class ToldThread(TypedDict):
    """A thread in as few fields as can tell of it."""

    id: str
    source: str
    updated_at: str
    outcome: Outcome


class ThreadWithOutcome(Thread):
    outcome: Outcome


class _Said(NamedTuple):
    message: int
    length: int


class _Turn:
    """A prompt and what followed it, as message ids."""

    def __init__(self, prompt: int | None, request: str) -> None:
        self.prompt, self.request = prompt, request
        self.answer: int | None = None
        self.edits = 0
        self.is_finished = False
        self._answer_length = 0

    @property
    def only_commits(self) -> bool:
        """Whether it was asked to commit and little else, so that its answer lists what was told before."""
        return "commit" in self.request.lower() and not _asks_something(self)

    def note_answer(self, said: _Said | None) -> None:
        """Note something that the agent said and then stopped. It speaks again when a background task ends, and a
        much shorter remark then does not take the answer's place."""
        if said:
            self.is_finished = True
            if said.length * 2 >= self._answer_length:
                self.answer, self._answer_length = said


def recent(db: Db, filters: Filters, limit: int) -> list[ThreadWithOutcome]:
    """The newest threads that pass the filters, each with its outcome."""
    numbers = listing.recent_numbers(db, filters, limit)
    return [
        {**thread, "outcome": of(db, thread_rows.numbered(db, number))}
        for number, thread in zip(numbers, listing.describe(db, numbers), strict=True)
    ]


def of(db: Db, thread: ThreadRow, about: Set[str] = frozenset()) -> Outcome:
    """A thread's outcome. Given the terms of a subject, its result is the main answer that has most of them."""
    reader = _ThreadReader(db, thread)
    main, result = reader.main_result(about)
    return {
        "asked": thread.title,
        "result": result,
        "result_for": reader.request_of(main) if main else None,
        "later": reader.later_exchange(main) if main else None,
        "files": reader.files(),
        "commits": reader.commits(),
        "pull_request": reader.pull_request(),
        "last_test": reader.last_test(),
        "left_open": reader.left_open(),
    }


def told(db: Db, thread: ThreadRow, about: Set[str] = frozenset()) -> ToldThread:
    """A thread's id, agent and time with its outcome. `about` is as for `of`."""
    outcome = of(db, thread, about)
    return {"id": thread.id, "source": thread.source, "updated_at": core.iso(thread.updated_at), "outcome": outcome}


def says_something(outcome: Outcome) -> bool:
    """Whether there is more to tell than what was asked."""
    return bool(outcome["result"] or outcome["commits"] or outcome["pull_request"] or outcome["files"])


def lines(outcome: Outcome) -> Iterator[str]:
    """An outcome as labelled lines to go under the thread's title, the most important first."""
    subjects = "; ".join(f"{(commit['sha'] or '')[:8]} {commit['subject']}".lstrip() for commit in outcome["commits"])
    if outcome["result"] and outcome["result_for"]:
        yield f'Asked "{outcome["result_for"]}": {outcome["result"]}'
    elif outcome["result"]:
        yield f"Result: {outcome['result']}"
    elif outcome["files"] and not subjects:
        yield f"It ends with no answer, after editing {', '.join(outcome['files'])}."
    if later := outcome["later"]:
        yield f'Later, asked "{later["asked"]}": {later["result"]}' if later["asked"] else f"Later: {later['result']}"
    if subjects:
        yield f"Commits: {subjects}"
    if outcome["pull_request"]:
        yield f"Pull request: {outcome['pull_request']}"
    test = outcome["last_test"]
    if test and test["passed"]:
        since = ", and files were edited after that" if test["edited_since"] else ""
        yield f"Last test: `{test['command']}` passed{since}."
    elif test and not test["edited_since"] and not subjects:  # Otherwise it may well have been mended.
        yield f"Last test: `{test['command']}` failed."
    for item in outcome["left_open"]:
        yield f"Left open: {item}"


def headline(outcome: Outcome) -> str | None:
    """One short line on what came of a thread, for a list of many. None if there is nothing to tell."""
    # A title is often taken from a commit, which then says nothing new.
    if subjects := [commit["subject"] for commit in outcome["commits"] if commit["subject"] != outcome["asked"]]:
        return f"Committed: {'; '.join(subjects[-2:])}"
    if outcome["result"] and not outcome["result_for"]:
        return f"Result: {prose.gist(outcome['result'], _LATER_SIZE) or outcome['result']}"
    return next(lines(outcome), None)


class _ThreadReader:
    def __init__(self, db: Db, thread: ThreadRow) -> None:
        self._db, self._thread, self._texts = db, thread, Texts(db)
        self._span = index.message_range(thread.number)
        self._traces = traces.of_kinds(
            db,
            thread.number,
            (
                traces.EDIT,
                traces.COMMIT,
                traces.COMMIT_SUBJECT,
                traces.PULL_REQUEST,
                traces.TESTS_PASSED,
                traces.TESTS_FAILED,
            ),
        )
        self._edits = {trace.message for trace in self._traces if trace.kind == traces.EDIT}
        self._last_of_kind: dict[str, int] = {}
        self._turns = self._read_turns()

    def _read_turns(self) -> list[_Turn]:
        turns = [_Turn(None, "")]
        speaking: _Said | None = None
        for id, role, kind, preview, length in self._db.execute(
            "SELECT m.id, role, kind, preview, CASE WHEN role = ? THEN "
            "(SELECT end FROM passages p WHERE p.id = last_passage) END FROM messages m "
            "WHERE m.id BETWEEN ? AND ? AND role <= ? AND NOT abandoned AND NOT inherited",
            (index.ASSISTANT, *self._span, index.TOOL),
        ):
            if role == index.TOOL:
                speaking = None  # What is said before a call is narration.
                turns[-1].is_finished = False
                if id in self._edits:
                    turns[-1].edits += 1
            elif kind and kind != "goal":
                self._last_of_kind[kind] = id
            else:
                turns[-1].note_answer(speaking)
                speaking = _Said(id, length or 0) if role == index.ASSISTANT else None
                if role == index.USER:
                    turns.append(_Turn(id, preview or ""))
        turns[-1].note_answer(speaking)
        return turns

    def _text(self, message: int | None) -> str:
        return (self._texts.get(message) or {}).get("text", "") if message else ""

    def _gist(self, turn: _Turn, size: int) -> str:
        text = self._text(turn.answer)
        return "" if not turn.edits and answers.is_non_answer(text) else prose.gist(text, size)

    def main_result(self, about: Set[str]) -> tuple[_Turn | None, str | None]:
        """The turn that did the most and has something to say for it, and what it says."""
        answered = [turn for turn in self._turns if turn.answer]
        most_edits = max((turn.edits for turn in answered), default=0)
        # An early turn that did a fair share of the work answers what the title asks. Later ones mostly mend it.
        by_work = sorted(answered, key=lambda turn: turn.edits * 3 < most_edits)[:_ANSWERS_TRIED]
        gists: dict[_Turn, str] = {}
        for turn in by_work:
            gist = self._gist(turn, _RESULT_SIZE)
            if len(gist.encode()) >= _SHORTEST_RESULT or (gist and len(answered) == 1):
                if not about:
                    return turn, gist
                gists[turn] = gist
        if gists:
            main = max(gists, key=lambda turn: len(about & stemmer.terms_in(gists[turn])))
            return main, gists[main]
        return None, self._written_elsewhere()

    def request_of(self, turn: _Turn) -> str | None:
        """A turn's prompt, unless the title stands for it or it says nothing by itself."""
        is_first = not any(map(_asks_something, self._turns[: self._turns.index(turn)]))
        return None if is_first or not _asks_something(turn) else one_line(turn.request, _REQUEST_SIZE)

    def _written_elsewhere(self) -> str | None:
        """For a thread with no answer to quote: its handoff, its plan, or the summary made at a compaction."""
        if (handoff := distilled.handoffs([self._thread.id]).get(self._thread.id)) and handoff["done"]:
            return one_line(handoff["done"], _RESULT_SIZE)
        if gist := prose.gist(self._text(self._last_of_kind.get("plan")), _RESULT_SIZE):
            return f"It made a plan: {gist.removeprefix('Plan: ')}"
        summary = self._text(self._last_of_kind.get("summary"))
        return prose.gist(compiled(r"(?i)current work\W*").split(summary)[-1], _RESULT_SIZE) or None

    def later_exchange(self, main: _Turn) -> LaterExchange | None:
        """The last turn after the main one that changed a file, or else that answered a real question."""
        later = [turn for turn in self._turns[self._turns.index(main) + 1 :] if turn.answer]
        worth_telling = [turn for turn in later if turn.edits and not turn.only_commits] or list(
            filter(_asks_something, later)
        )
        for turn in reversed(worth_telling[-_ANSWERS_TRIED:]):
            if len((gist := self._gist(turn, _LATER_SIZE)).encode()) >= _SHORTEST_RESULT:
                return {"asked": self.request_of(turn), "result": gist}
        return None

    def files(self) -> list[str]:
        folder = f"{core.normal_path(self._thread.cwd or '')}/"
        edited = dict.fromkeys(trace.value for trace in reversed(self._traces) if trace.kind == traces.EDIT)
        return [one_line(path.removeprefix(folder), 100) for path in edited if path.startswith(folder)][:_MOST_FILES]

    def commits(self) -> list[MadeCommit]:
        shas = {trace.message: trace.value for trace in reversed(self._traces) if trace.kind == traces.COMMIT}
        by_subject: dict[str, MadeCommit] = {  # A commit that was amended or tried again is listed once.
            trace.value: {"sha": shas.get(trace.message), "subject": trace.value}
            for trace in self._traces
            if trace.kind == traces.COMMIT_SUBJECT
        }
        return list(by_subject.values())[-_MOST_COMMITS:]

    def pull_request(self) -> str | None:
        return next((trace.value for trace in reversed(self._traces) if trace.kind == traces.PULL_REQUEST), None)

    def last_test(self) -> LastTest | None:
        for trace in reversed(self._traces):
            if trace.kind in (traces.TESTS_PASSED, traces.TESTS_FAILED):
                if trace.kind == traces.TESTS_FAILED and self._may_have_tested_after(trace.message):
                    return None
                return {
                    "command": one_line(trace.value, 100),
                    "passed": trace.kind == traces.TESTS_PASSED,
                    "edited_since": max(self._edits, default=0) > trace.message,
                }
        return None

    def _may_have_tested_after(self, message: int) -> bool:
        """Whether a later command may have run tests in a way that we do not recognise."""
        later = traces.between(self._db, message + 1, self._span[1])
        return any(trace.kind == traces.RAN and "test" in trace.value for trace in later)

    def left_open(self) -> list[str]:
        """The request that the thread stopped in the middle of, and the work that it put off."""
        items = [one_line(todo["text"], 300) for todo in todos.open_in_thread(self._db, self._thread)]
        last = self._turns[-1]
        has_committed = any(t.kind == traces.COMMIT_SUBJECT and t.message > (last.prompt or 0) for t in self._traces)
        if not last.is_finished and not has_committed and len(self._turns) > 2 and _asks_something(last):
            items.insert(0, f'the record ends before the answer to "{one_line(last.request, _REQUEST_SIZE)}"')
        return items[:_MOST_OPEN]


def _asks_something(turn: _Turn) -> bool:
    """Whether a turn's prompt can be understood by itself, unlike "yes" or "commit and push this please"."""
    return len(turn.request.encode()) >= _SHORTEST_REQUEST and not stemmer.only_steers(stemmer.terms_in(turn.request))
