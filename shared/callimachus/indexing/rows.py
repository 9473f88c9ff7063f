"""What the cache holds of one message: its row, its passages and its traces."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Sequence

from msgspec import Struct

from callimachus.core import Header, Message
from callimachus.indexing import billing, preambles
from callimachus.store import index, traces
from callimachus.store.archive import Place
from callimachus.store.tombstones import checksum
from callimachus.text import git_clues, git_output, test_runs, titles, words, wrappers
from callimachus.text.passages import LENGTH_CLASSES, cuts, tool_text
from callimachus.text.shell_steps import shell_traces
from callimachus.text.todo_lines import todo_traces

# A prompt longer than this is a pasted log or another program's transcript. It is archived whole, and its
# two ends are indexed.
_LONGEST_INDEXED = 200_000
_LONGEST_SCRIPTED = 20_000
_INDEXED_EDIT = 1000
_NO_TOKENS = (None, None, None, None)


# A first index sends every one of these records between processes. A Struct is made and pickled in C, which a
# NamedTuple is not.
class Passage(Struct, gc=False):
    """A piece of a message, before it has an id."""

    kind: int
    length_class: int
    start: int
    end: int
    searchable: bytes


class TaggedPrompt(Struct, gc=False):
    """A prompt that begins with a tag. Only the index can say whether that is a wrapper, so it is sent along."""

    message: Message
    scripted: bool


class MessageRow(Struct, gc=False):
    """A message, before it has an id. The fields up to `billing` are columns of the table `messages`."""

    key: int
    checksum: int | None
    role: int
    kind: str | None
    at: int | None
    abandoned: bool
    machine: str
    frame: int
    line: int
    preview: str | None
    model: str | None
    tokens: Sequence[int | None]
    """Input, output, cache read and cache write."""
    billing: str | None
    passages: Sequence[Passage] = ()
    traces: Sequence[tuple[str, str]] = ()
    """The kind and the value of each."""
    tagged: TaggedPrompt | None = None
    prompt_start: int = 0
    """Where the person's words begin in the archived text."""


def row_of(header: Header, message: Message, place: Place) -> MessageRow:
    """All that the cache is to hold of a message that is archived at `place`."""
    role = index.ROLES.get(message["role"], index.USAGE)
    kind = message.get("kind") or None
    row = MessageRow(
        key=index.message_key(header["source"], header["id"], message.get("about") or message["id"]),
        checksum=None,
        role=role,
        kind=kind,
        at=message.get("at"),
        abandoned=message.get("abandoned", False),
        machine=place.machine,
        frame=place.frame,
        line=place.line,
        preview=_preview(message),
        model=message.get("model"),
        tokens=message.get("tokens", _NO_TOKENS)[:4],
        billing=billing.column(message),
    )
    if role <= index.ASSISTANT:
        if not kind and message.get("sidechain"):
            row.kind = "sidechain"
        row.checksum = checksum(message)
        row.passages = _speech_passages(message, header.get("scripted", False))
        row.traces = _speech_traces(message)
        # What is learned about wrappers hides text, so it is never learned from a teammate's prompts.
        if role == index.USER and "author" not in header and wrappers.may_be_wrapped(message.get("text", "")):
            row.tagged = TaggedPrompt(message, header.get("scripted", False))
    elif role == index.TOOL:
        row.passages = _tool_passages(message)
        row.traces = _tool_traces(message)
    if "root" not in header and (clues := _clue_traces(header, message)):
        row.traces = [*row.traces, *clues]
    return row


def unwrap(row: MessageRow, tagged: TaggedPrompt, learned: wrappers.Learned) -> None:
    """Make a prompt's row that of the person's words alone. One that is all wrapper is hidden."""
    text = tagged.message["text"]
    row.prompt_start = wrappers.prompt_start(text, learned)
    if row.prompt_start == len(text):
        row.role, row.preview, row.passages, row.traces = index.HIDDEN, None, (), ()
    elif row.prompt_start:
        own: Message = {**tagged.message, "text": text[row.prompt_start :]}
        row.preview = _preview(own)
        row.passages = _speech_passages(own, tagged.scripted)
        row.traces = _speech_traces(own)
    row.traces = [*row.traces, *preambles.traces_of(text)]


def _clue_traces(header: Header, message: Message) -> list[tuple[str, str]]:
    """What a message shows of the repository that its thread ran in. All speech carries the starting commit."""
    if message["role"] in ("user", "assistant") and (commit := header.get("commit")):
        return [(traces.TIP, commit)]
    if message.get("action") != "shell" or "cwd" not in header:
        return []
    clues = git_clues.of_command(message, header["cwd"])
    return [(kind, value) for kind, values in zip(traces.CLUES, clues, strict=True) for value in values]


def passage(kind: int, text: str, start: int = 0) -> Passage:
    """The passage for a text that begins at `start` in its message."""
    return Passage(kind, bisect(LENGTH_CLASSES, len(text)), start, start + len(text), words.searchable(text))


def _preview(message: Message) -> str | None:
    """The opening of a message that may give its thread a title. What a subagent was told gives its parent none."""
    if message["role"] == "title":
        return titles.line(message.get("text", ""))
    if (message["role"] == "user" or message.get("kind") == "task") and not message.get("sidechain"):
        return titles.of_prompt(message.get("text", ""))
    return None


def _speech_traces(message: Message) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = list(todo_traces(message))
    text = message.get("text", "")
    is_plan = message.get("kind") == "plan" or (message["role"] == "user" and titles.is_plan_prompt(text))
    if is_plan and titles.plan_heading(text) and not message.get("sidechain") and not message.get("abandoned"):
        found.append((traces.PLAN_HEADING, titles.line(text)))
    return found


def _speech_passages(message: Message, scripted: bool) -> list[Passage]:
    text = message.get("text", "")
    if message.get("abandoned"):
        kind = index.ABANDONED
    elif message.get("sidechain") or message.get("kind") in ("summary", "task", "report", "attachment"):
        kind = index.ASIDE
    else:
        kind = index.PROMPT if message["role"] == "user" else index.ANSWER
    longest = _LONGEST_SCRIPTED if scripted and kind == index.PROMPT else _LONGEST_INDEXED
    spans = [(0, len(text))] if len(text) <= longest else [(0, longest // 2), (len(text) - longest // 2, len(text))]
    return [passage(kind, text[start:end], start) for span in spans for start, end in cuts(text, *span)]


def _tool_passages(message: Message) -> list[Passage]:
    text = tool_text(message, _INDEXED_EDIT)
    if not text:
        return []
    if message.get("abandoned"):
        kind = index.ABANDONED_CALL
    elif message.get("action") in ("read", "search") and not message.get("failed"):
        kind = index.LOOKUP
    else:
        kind = index.CALL
    return [passage(kind, text)]


def _tool_traces(message: Message) -> list[tuple[str, str]]:
    action = message.get("action")
    edited = action == "edit" or "added" in message
    found = []
    if "paths" in message and not (edited and message.get("failed")):
        found += [(traces.EDIT if edited else traces.READ, path) for path in message["paths"]]
    if action == "shell":
        found += shell_traces(message)
        if purpose := message.get("purpose"):
            found.append((traces.PURPOSE, purpose))
        if tests := test_runs.in_call(message):
            found.append((traces.TESTS_PASSED if tests.passed else traces.TESTS_FAILED, tests.command))
    if action in ("shell", "recall"):
        found += [(traces.PULL_REQUEST, url) for url in git_output.pull_requests(message)]
        found += [(traces.COMMIT_SUBJECT, titles.line(subject)) for subject in git_output.commit_subjects(message)[:1]]
        if title := git_output.pull_request_title(message):
            found.append((traces.PULL_REQUEST_TITLE, titles.line(title)))
    if "commits" in message:
        found += [(traces.COMMIT, commit) for commit in message["commits"]]
    return found
