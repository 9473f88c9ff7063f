"""What the tools return: the library's results, cut down to the fields that are worth a model's tokens.

Each shape names the fields that it takes from a library type, and their types come from there. A field is optional and
never null, because `pruned` leaves out whatever is empty.
"""

from __future__ import annotations

from types import GenericAlias, NoneType
from typing import Any, Required, TypedDict, get_args, get_origin, get_type_hints

from callimachus import core
from callimachus.core import Json
from callimachus.distill import ask
from callimachus.insight import commits, impact, outcomes
from callimachus.insight.errors import recurring
from callimachus.insight.how import answers
from callimachus.insight.provenance import symbol_history, why
from callimachus.memory import overview, purpose, review, view
from callimachus.memory.editor import Recorded
from callimachus.memory.kinds import KINDS
from callimachus.search import finding
from callimachus.symbols import graph
from callimachus.text import frame
from callimachus.threads import conversation, files, listing, snapshots

_FILES_LISTED = 6
_FILES_OF_A_HIT = 2
Fields = dict[str, Any]
"""Types by field name."""


def _shape(fields: Fields) -> Any:
    make_typed_dict: Any = TypedDict  # The type checker allows only literal fields.
    return make_typed_dict("Shape", fields, total=False)


def _type_of(source: Any, name: str) -> Any:
    """The type of a field of a library type, without `| None`."""
    hint = get_type_hints(source)[name]
    if NoneType in get_args(hint):
        [hint] = [member for member in get_args(hint) if member is not NoneType]
    return hint


def _pick(source: Any, *names: str, **inner: Any) -> Fields:
    """Some fields of a library type.

    A keyword is a field that holds an object or a list of them. Its value says what is taken of each: `Fields`, a tuple
    of field names, or `Json` for all of it.
    """
    picked = {name: _type_of(source, name) for name in names}
    for name, wanted in inner.items():
        hint = _type_of(source, name)
        is_list = get_origin(hint) is list
        if isinstance(wanted, tuple):
            wanted = _pick(get_args(hint)[0] if is_list else hint, *wanted)
        item = _shape(wanted) if isinstance(wanted, dict) else wanted
        picked[name] = GenericAlias(list, item) if is_list else item
    return picked


def _list_of(fields: Fields) -> Any:
    return GenericAlias(list, _shape(fields))


def _required(fields: Fields) -> Fields:
    required: Any = Required
    return {name: required[hint] for name, hint in fields.items()}


def _reply(fields: Fields) -> Any:
    """A tool's whole result, with the fields that the server adds to each."""
    return _shape({"caution": str, "notice": str, **fields})


def _results(item: Fields, **more: Any) -> Any:
    """A result that always has a list under `results`."""
    return _reply(_required({"results": _list_of(item)}) | more)


_SNIPPET = ("role", "text", "message")
_THREAD = (
    _pick(
        listing.Thread, "id", "source", "native_id", "title", "project", "branch", "updated_at", "files_edited", "tags"
    )
    | _pick(listing.Thread, "author")
    | _pick(finding.Hit, "changed_files", reversed_by=Json, snippets=_SNIPPET)
    | _pick(files.FileThread, "edited")
)
_OUTCOME = _pick(outcomes.ThreadWithOutcome, outcome=Json)
_MESSAGE = ("id", "role", "text", "tool", "kind", "context", "failed", "abandoned", "skipped_before")
_CONVERSATION = _THREAD | _pick(conversation.Conversation, "subagents", "omitted", messages=_MESSAGE)
_SNAPSHOT = _pick(snapshots.Snapshot, "id", "thread", "label", "at", "source", "title")
_COMMIT = ("sha", "subject", "at")

_FACT = _pick(view.Checked, "id", "kind", "text", "rationale", "status", "reason", "replaces", "pinned", "quote")
_FACT |= _pick(
    view.Checked, "origin", "agent", "at", "thread", "paths", "commands", anchors=("symbol", "path", "state")
)
_CHECKED_FACT = _FACT | _pick(view.Checked, "changed_files", replacement=_FACT)
_FACTS_BY_KIND = {kind.plural: _FACT for kind in KINDS}
_MEMORY = _pick(overview.Memory, "project", "purpose", todos=_FACT, **_FACTS_BY_KIND)
_LINE_THREAD = _THREAD | _pick(why.LineThread, "confidence", "evidence", exchange=Json, **_FACTS_BY_KIND)
_SOURCE = _pick(ask.AnswerSource, "id", "source", "author", "title", "updated_at", passages=_SNIPPET)

THREADS = _results(_THREAD)
RECENT_THREADS = _results(_THREAD | _OUTCOME)
ONE_THREAD = _reply(_CONVERSATION | _OUTCOME)
KNOWLEDGE = _reply(_MEMORY | _THREAD | _OUTCOME | _pick(overview.Knowledge, "commits", handoff=dict[str, str]))
FILE_THREADS = _reply(
    _pick(symbol_history.SymbolWhy, "notes", results=_LINE_THREAD, commit=_COMMIT, agent_trace=Json, facts=_FACT)
)
_PLACE = ("name", "owner", "path", "line")
_IN_CODE = _pick(impact.Reached, *_PLACE, "match", "text", "depth", "calls") | _pick(graph.Defined, "end_line")
CODE = _results(
    _IN_CODE,
    **_pick(graph.Callees, "unresolved"),
    **_pick(
        impact.Impact,
        "omitted",
        definitions=_PLACE,
        tests=_PLACE,
        facts=_FACT,
        threads=("id", "author", "title", "updated_at", "on"),
    ),
)
COMMITS = _results(_pick(commits.LinkedCommit, *_COMMIT, "confidence", "evidence", thread=_THREAD))
ISSUES = _results(_pick(recurring.Issue, "error", "threads", "last_at", fix=("summary", "thread", "at")))
COMMANDS = _results(_pick(answers.WorkingCommand, "command", "purpose", "threads", "last_at", "thread"))
PROJECTS = _results(_pick(purpose.Described, "project", "name", "purpose", "threads", "updated_at"))
EMBEDDED = _reply({"threads": int, "threads_left": int})
TAGS = _results(_required(_pick(listing.TagCount, "tag", "threads")))
MEMORY = _reply(_MEMORY)
FACTS = _reply({"results": _list_of(_CHECKED_FACT), "threads": _list_of(_THREAD)})
ONE_FACT = _reply(_FACT | _pick(Recorded, "file"))
PROPOSALS = _results(
    _pick(
        review.Item,
        *("id", "issue", "reason", "kind", "text", "quote", "cites", "paths", "commands", "said_in", "in_force"),
        old=("text", "paths", "commands"),
    )
)
SETTLED = _reply(_pick(review.Settled, "kept", "dropped", "published", "waiting"))
PRIOR_WORK = _results(_THREAD, facts=_list_of(_CHECKED_FACT))
ANSWER = _reply(_pick(ask.CitedAnswer, "answer", results=_SOURCE, facts=_FACT))
SNAPSHOTS = _results(_SNAPSHOT)
ONE_SNAPSHOT = _reply(_SNAPSHOT | _pick(snapshots.Loaded, "summary", conversation=_CONVERSATION))


def pruned(value: Any, key: str = "", depth: int = 0) -> Any:
    """A result without its empty fields, with every string defused and with long lists of files cut short."""
    if isinstance(value, dict):
        if "snippets" in value:
            value = {**value, "files_edited": _files_of_hit(value)}
        return {
            name: pruned(inner, name, depth + 1) for name, inner in value.items() if _says_something(name, inner, depth)
        }
    if isinstance(value, list):
        listed = value[:_FILES_LISTED] if key == "files_edited" and depth > 1 else value
        return [pruned(inner, key, depth + 1) for inner in listed]
    return frame.defused(value) if isinstance(value, str) else value


def _files_of_hit(hit: Json) -> list[str]:
    """A few of the files that a search hit edited, since the room is better spent on its snippets.

    Those of its project come before others, such as an agent's plans.
    """
    tops = tuple(f"{core.normal_path(folder).rstrip('/')}/" for folder in (hit["project"], hit["cwd"]) if folder)
    inside = [path for path in hit["files_edited"] if path.startswith(tops)]
    return inside[:_FILES_OF_A_HIT] or list(hit["files_edited"][:1])


def _says_something(name: str, value: Any, depth: int) -> bool:
    """An empty list at the top says that nothing was found, and a count of 0 is an answer too."""
    if isinstance(value, list):
        return bool(value) or depth == 0
    if type(value) in (int, float):
        return value != 0 or name != "omitted"
    return bool(value)
