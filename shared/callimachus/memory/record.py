"""Record a fact: check its words, find its id, and decide whether it is shared and whether it waits for the user."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

from callimachus import core
from callimachus.core import FactLine, Json
from callimachus.memory import guards, layout, patterns
from callimachus.memory.anchors import judging
from callimachus.memory.authors import THE_USER, Author, require_user_if_guarded
from callimachus.memory.editor import LONGEST_QUOTE, Editor, SharedLine, Update, editing, is_held
from callimachus.memory.gather import PATTERN_FIELDS, tidy
from callimachus.memory.model import FROM_HISTORY, LEARNED, LONGEST_PATTERN, LONGEST_RATIONALE, LONGEST_TEXT, Fact
from callimachus.memory.patterns import NO_TRIGGERS, Triggers
from callimachus.memory.scope import EVERYWHERE, Scope
from callimachus.text.redact import redact

AGENT_REPLACEMENTS_A_DAY = 5


class Proposal(NamedTuple):
    """Why a fact waits for the user before it holds, and the words that it claims to rest on."""

    reason: str
    quote: str = ""


def checked_text(text: str, what: str, longest: int) -> str:
    """Tidy a text for storing, and refuse one that is too long. `what` names it in the error."""
    if len(text) > longest:
        raise core.BadUsage(f"{what} has {len(text):,} characters, and may have {longest:,}", "say it more briefly")
    return tidy(text)


def remember(
    scope: Scope,
    kind: str,
    text: str,
    rationale: str | None = None,
    replaces: str | None = None,
    *,
    private: bool = False,
    share: bool = False,
    author: Author = THE_USER,
    triggers: Triggers = NO_TRIGGERS,
    guard: bool = False,
) -> Update:
    """Record a fact, unless it is known. `replaces` is the id of the fact that it reverses, or the start of that id.
    The replacement of a global fact is global too, unless `private` or `share` keeps it to this project. A guard
    that is recorded again with other patterns is still one."""
    if guard:
        guards.require_guardable(kind, triggers)
    with editing(scope) as editor:
        old = editor.find(replaces) if replaces else None
        if old and not private and not share:
            editor = editor.home_of(old)
        if not old and author.origin == "user" and (old := _with_other_triggers(editor, kind, text, triggers)):
            rationale, guard = rationale or old["rationale"], guard or old["guard"]
        fact, notice = add_fact(
            editor,
            kind,
            text,
            rationale,
            old,
            private=private,
            share=share,
            author=author,
            triggers=triggers,
            guard=guard,
        )
        if guard and fact["in_force"]:
            fact, stops = guards.set_guard(editor.home_of(fact), fact, True, author)
            notice += f" {stops}"
        elif old and old["guard"] and fact["in_force"]:
            notice += " Unlike the rule that it replaces, it is no guard."
        return Update(fact, notice)


def _with_other_triggers(editor: Editor, kind: str, text: str, triggers: Triggers) -> Fact | None:
    """The fact in force with these very words, if they are being recorded again to change when it arrives."""
    wanted = triggers.checked(editor.scope)
    for fact in editor.facts.values() if any(wanted) else ():
        if fact["in_force"] and (fact["kind"], fact["text"]) == (kind, tidy(text)) and Triggers.of(fact) != wanted:
            return fact
    return None


def add_fact(
    editor: Editor,
    kind: str,
    text: str,
    rationale: str | None,
    old: Fact | None,
    *,
    private: bool,
    author: Author,
    edited: bool = False,
    local: bool = False,
    share: bool = False,
    triggers: Triggers = NO_TRIGGERS,
    guard: bool = False,
    cites: str | None = None,
    proposed: Proposal | None = None,
    draws_on: Sequence[str] = (),
) -> Update:
    """Record a fact, as the replacement of `old` if that is given. With `local` it stays in the journal until it is
    published. The replacement of a private fact is private, unless `share` is set. An agent's replacement of a pinned,
    edited or global fact waits for the user's review, and so does whatever is `proposed`. `guard` only marks the line
    as asking for one: `guards.set_guard` is what turns it on. `draws_on` are other threads than the author's
    whose words are in the text, so that it is erased with any of them."""
    if share and (private or editor.scope == EVERYWHERE):
        raise core.BadUsage("a private or global fact cannot also be shared", "ask for only one of the two")
    was_redacted = any(redact(given) != given for given in (text, rationale or ""))
    text = checked_text(text, "the fact", LONGEST_TEXT)
    rationale = checked_text(rationale or "", "its rationale", LONGEST_RATIONALE)
    if text in ("", "[private]", "[REDACTED]"):
        raise core.BadUsage("the fact is empty, or holds nothing but a secret", "say what was decided or found")
    if author.origin in FROM_HISTORY:  # No one is there to mend a model's pattern, and it must not cost the fact.
        triggers = triggers.usable(editor.scope)
    id, replaces = _identify(editor, kind, text, old, author)
    fields: Json = {"id": id, "kind": kind, "text": text, "rationale": rationale, "replaces": replaces}
    fields |= {
        **triggers.checked(editor.scope, old)._asdict(),
        "guard": guard,
        "cites": tidy(cites or "", LONGEST_PATTERN),
    }
    fields_given = {key: value for key, value in {**fields, **author._asdict(), "edited": edited}.items() if value}
    line = cast(FactLine, fields_given)
    if editor.scope.top and not author.at and author.origin not in FROM_HISTORY:
        _anchor(line, editor.scope.top)

    stays_private = bool(old and old["visibility"] == "private" and not share and not private)
    if private or stays_private or editor.scope == EVERYWHERE:
        visibility = "private"
    elif editor.shares and not local and not proposed:
        visibility = "shared"
    else:
        visibility = "local"
    if id in editor.facts and editor.facts[id]["origin"] != "claude-memory":
        fact, notice = _record_again(editor, line, visibility, author)
    else:
        fact, notice = _record_new(editor, line, visibility, old, author, proposed, draws_on)
        if author.origin not in FROM_HISTORY:
            notice += _remark_on_patterns(fact, old, editor.scope.top)
    if stays_private and editor.scope.top and fact["visibility"] == "private":
        notice += f" It is private, like the fact that it replaces; `memory publish {id[:8]}` would share it."
    if was_redacted:
        notice += " Part of it was redacted as secret or private, so check that it still says what you meant."
    return Update(fact, notice)


def _remark_on_patterns(fact: Fact, old: Fact | None, top: str | None) -> str:
    """What follows the notice if a new fact may not arrive where its author thinks."""
    earlier = Triggers.of(old) if old else NO_TRIGGERS
    if any(earlier) and not any(Triggers.of(fact)) and not fact["edited"]:
        return f" It does not take over the old one's patterns ({', '.join([*earlier.paths, *earlier.commands])})."
    new_paths = [path for path in fact["paths"] if path not in earlier.paths]
    if top and (unmatched := patterns.matching_no_file(new_paths, top)):
        return f" No file matches {' or '.join(map(repr, unmatched))} yet. Paths count from the top of the repository."
    return ""


def _anchor(line: FactLine, top: str) -> None:
    anchors = judging.for_new_fact(top, f"{line['text']} {line.get('rationale', '')}", line.get("paths", ()))
    if anchors is not None:
        line["anchors"] = anchors


def _record_new(
    editor: Editor,
    line: FactLine,
    visibility: str,
    old: Fact | None,
    author: Author,
    proposed: Proposal | None,
    draws_on: Sequence[str],
) -> Update:
    if old and old["status"] == "superseded":
        successor = (old["replaced_by"] or "")[:8]
        raise core.Failure(f"{old['id'][:8]} was already replaced by {successor}", "replace that one")
    held, needs_review = None, False
    if old and author.origin != "user":
        held = "an agent wants to replace a global fact" if editor.scope == EVERYWHERE else _why_over_limit(editor, old)
        needs_review = bool(held) or old["pinned"] or old["edited"] or old["guard"] or is_held(old)
    if needs_review and visibility == "shared":
        visibility = "local"
    reason, quote = proposed or (None, "")
    editor.add(
        line,
        visibility,
        line["kind"],
        held=held,
        proposed=reason,
        quote=tidy(quote, LONGEST_QUOTE),
        draws_on=list(draws_on),
    )

    fact = editor.after(line["id"])
    if needs_review or proposed:
        command = f"callimachus memory keep {fact['id'][:8]}"
        return Update(fact, f"Not in force: {fact['reason']}. Only the user can accept it, by running `{command}`.")
    if fact["file"]:
        return Update(fact, editor.written_notice(f"Recorded in {fact['file']}", fact["file"]))
    if fact["everywhere"]:
        return Update(fact, "Recorded in your journal only, for every project.")
    return Update(fact, "Recorded in your journal only.")


class _Identity(NamedTuple):
    id: str
    replaces: str | None


def _identify(editor: Editor, kind: str, text: str, old: Fact | None, author: Author) -> _Identity:
    """The id under which a text is recorded, which is that of the fact in force with the same text if there is one."""
    replaces = old["id"] if old else None
    id = core.fact_id(kind, text, replaces)
    if not old:
        same = (f for f in editor.facts.values() if f["in_force"] and (f["kind"], f["text"]) == (kind, text))
        id = next((fact["id"] for fact in same if fact["origin"] != "claude-memory"), id)
    # A forgotten fact's id is never used again, so the text comes back as that fact's replacement.
    while id in editor.records.lines and id not in editor.facts:
        if author.origin != "user":
            raise core.Failure("the user erased this fact", "only they can record it again")
        replaces, id = id, core.fact_id(kind, text, id)
    return _Identity(id, replaces)


def _why_over_limit(editor: Editor, old: Fact) -> str | None:
    """Learned facts that the user has not taken up yet are outside the limit, since one run may rework many of them."""

    def is_draft(id: str) -> bool:
        is_learned = editor.records.lines.get(id, {}).get("origin") == LEARNED
        return is_learned and id not in editor.records.accepted and editor.records.visibility(id) != "shared"

    if is_draft(old["id"]):
        return None
    lines = editor.events_today("line")
    replacements = [line for line in lines if line.get("replaces") and not is_draft(line["replaces"])]
    if sum(line.get("origin", "user") != "user" for line in replacements) >= AGENT_REPLACEMENTS_A_DAY:
        return f"agents replaced more than {AGENT_REPLACEMENTS_A_DAY} facts here in a day"
    return None


def _record_again(editor: Editor, line: FactLine, visibility: str, author: Author) -> Update:
    """Recording a known fact changes nothing, except that one which was only in the journal is now shared."""
    id = line["id"]
    fact = editor.facts[id]
    if fact["status"] in ("superseded", "retracted", "hidden"):
        way_back = f"record it as replacing {(fact['replaced_by'] or id)[:8]}"
        return Update(editor.after(id), f"This is known, and was {fact['status']}. To bring it back, {way_back}.")
    if fact["status"] == "proposed" and author.origin == "user":  # To say it oneself is to keep it.
        editor.scope.write({"type": "keep", "id": id})
        fact = editor.after(id)
    if visibility == "shared" and id not in editor.records.in_checkout and not is_held(fact):
        if fact["visibility"] == "shared":
            editor.share([SharedLine(fact["kind"], editor.records.lines[id])])
        else:
            _share_as_said_now(editor, fact, line, author)
        shared = editor.after(id)
        place = f"This was in your journal, and is now in {shared['file']} too"
        return Update(shared, editor.written_notice(place, shared["file"]))
    notice = "This is recorded already."
    if visibility == "private" and fact["visibility"] != "private":
        notice += f" It stays {fact['visibility']}; `callimachus forget {id[:8]}` erases it."
    elif line.get("rationale", fact["rationale"]) != fact["rationale"]:
        notice += " To change its reason, replace it."
    elif any(line.get(sort, fact[sort]) != fact[sort] for sort in PATTERN_FIELDS):
        notice += " To change its paths or commands, replace it."
    known = editor.after(id)
    if fact["visibility"] == "shared" and (problem := layout.why_unshared(editor.scope.top, known["file"])):
        notice += f" {problem}"
    return Update(known, notice)


def _share_as_said_now(editor: Editor, fact: Fact, line: FactLine, author: Author) -> None:
    """Share a fact of the journal in the words of `line`, without its earlier rationale, thread or date."""
    require_user_if_guarded(author, fact, "share", "memory", "publish", fact["id"][:8])
    if fact["edited"]:
        line["edited"] = True
    if fact["visibility"] == "local" and fact["replaces"]:
        line["replaces"] = fact["replaces"]
    editor.add(line, "shared", fact["kind"])
