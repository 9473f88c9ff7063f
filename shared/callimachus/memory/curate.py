"""Look after recorded facts: pin, edit, hide, undo, flag, and settle what is in dispute."""

from __future__ import annotations

from callimachus import core
from callimachus.core import FactLine
from callimachus.memory import guards, layout, scope
from callimachus.memory.anchors import judging
from callimachus.memory.authors import Author, require_user, require_user_if_guarded
from callimachus.memory.editor import Editor, SharedLine, Update
from callimachus.memory.model import FROM_HISTORY, Fact, stale_anchors
from callimachus.memory.patterns import Triggers
from callimachus.memory.record import add_fact, checked_text
from callimachus.store import journal

FLAGS_A_DAY = 5


def _require_current(fact: Fact) -> None:
    if fact["status"] in ("superseded", "retracted"):
        remedy = f"use {fact['replaced_by'][:8]}" if fact["replaced_by"] else "`memory undo` brings it back"
        raise core.Failure(f"{fact['id'][:8]} was {fact['status']}", remedy)


def pin(editor: Editor, fact: Fact, on: bool, author: Author) -> Update:
    """Pin a fact, which puts it first and guards it from agents; or unpin it."""
    _require_current(fact)
    if not on:
        require_user(author, "unpin a fact", "memory", "pin", fact["id"][:8], "--remove")
    editor.scope.write({"type": "pin", "id": fact["id"], "on": on})
    return Update(editor.after(fact["id"]), "Pinned, for you alone." if on else "No longer pinned.")


def edit(
    editor: Editor,
    fact: Fact,
    text: str | None,
    rationale: str | None,
    author: Author,
    *,
    shared: bool = False,
    triggers: Triggers | None = None,
) -> Update:
    """Reword a fact, or change when it arrives. The user's edit is a replacement that agents may not overrule, and an
    agent's is a plain one. It is as private as the old wording, unless it is to be `shared`; a private rationale is
    then left behind."""
    _require_current(fact)
    if fact["kind"] == "rule":
        require_user(author, "reword a rule", "memory", "edit", fact["id"][:8], *filter(None, [text]))
    if shared and rationale is None and fact["visibility"] == "private":
        rationale = ""
    text, rationale = text or fact["text"], fact["rationale"] if rationale is None else rationale
    triggers = (triggers or Triggers.of(fact)).checked(editor.scope, fact)
    if (text, rationale, triggers) == (fact["text"], fact["rationale"], Triggers.of(fact)):
        raise core.BadUsage("nothing would change", "give a new TEXT, --because, --path or --command")
    by_user = author.origin == "user"
    author = Author("user", fact["agent"], fact["thread"]) if by_user else author
    edited = _replace(editor, fact, text, rationale, triggers, author, shared=shared, edited=by_user)
    if fact["guard"] and any(triggers):
        return Update(guards.set_guard(editor, edited.fact, True, author).fact, edited.notice)
    return edited


def _replace(
    editor: Editor,
    fact: Fact,
    text: str,
    rationale: str | None,
    triggers: Triggers,
    author: Author,
    *,
    shared: bool = False,
    edited: bool = False,
) -> Update:
    """Record a new version of a fact, which is as private as the old one unless it is to be `shared`."""
    return add_fact(
        editor,
        fact["kind"],
        text,
        rationale,
        fact,
        private=fact["visibility"] == "private" and not shared,
        local=fact["visibility"] == "local" and not shared,
        share=shared,
        author=author,
        edited=edited,
        triggers=triggers,
        guard=bool(editor.records.lines[fact["id"]].get("guard") and any(triggers)),
        cites=fact["cites"],
    )


def retraction(fact: Fact, *, restores: bool = False, winner: str | None = None) -> FactLine:
    """The line that takes a fact back. With `restores`, what it replaced holds again; `winner` is the fact that it lost
    a dispute to."""
    # A dispute can be settled more than once, so each settlement is a line of its own.
    mark = "restores" if restores else ""
    if winner:
        mark = f"{winner} {core.now()}"
    line: FactLine = {"id": core.fact_id("retraction", mark, fact["id"]), "kind": "retraction", "retracts": fact["id"]}
    if restores:
        line["restores"] = True
    if winner:
        line["in_favour_of"] = winner
    return line


def hide(editor: Editor, fact: Fact, author: Author, *, restores: bool = False) -> Update:
    """Retract a fact of your own, or hide anyone else's. With `restores`, what it replaced holds again."""
    id = fact["id"]
    require_user_if_guarded(author, fact, "hide or retract", "memory", "undo" if restores else "hide", id[:8])
    if fact["mine"] and id in editor.records.in_checkout:
        editor.add(retraction(fact, restores=restores), "shared", fact["kind"])
        reach = layout.why_unshared(editor.scope.top) or "That reaches everyone once it is committed."
        return Update(editor.after(id), f"Retracted. {reach}")
    editor.scope.write({"type": "hide", "id": id, "on": True, "restores": restores})
    return Update(editor.after(id), "Hidden, for you alone.")


def undo(editor: Editor, fact: Fact, author: Author) -> Update:
    """Take back the last thing that happened to a fact."""
    id = fact["id"]
    require_user_if_guarded(author, fact, "undo a change to", "memory", "undo", id[:8])
    if fact["kind"] == "rule" and not fact["in_force"]:
        require_user(author, "bring a rule back", "memory", "undo", id[:8])
    if fact["status"] == "hidden":
        editor.scope.write({"type": "hide", "id": id, "on": False})
        return Update(editor.after(id), "No longer hidden.")
    if fact["status"] == "retracted":  # Lines are never taken back, so it returns as a new one.
        successor = editor.facts.get(fact["replaced_by"] or "")
        if successor:
            raise core.Failure(f"{id[:8]} was followed by {successor['id'][:8]}", "undo that one")
        return _replace(editor, fact, fact["text"], fact["rationale"], Triggers.of(fact), author)
    if id in editor.records.flags or (fact["status"] == "disputed" and editor.records.disputes.get(id)):
        return keep(editor, fact, author)
    if _gave_way_in_review(editor, fact):
        return _reinstate(editor, fact, author)
    if fact["status"] == "superseded":
        fact = editor.find(fact["replaced_by"] or id)
        _require_current(fact)
    undone, notice = hide(editor, fact, author, restores=True)
    old = editor.facts.get(fact["replaces"] or "")
    if old and old["in_force"]:
        notice += f" {old['id'][:8]} holds again."
    return Update(undone, notice)


def _gave_way_in_review(editor: Editor, fact: Fact) -> bool:
    both = {fact["id"], fact["replaced_by"]}
    settled = (event for event in editor.records.events if event.get("type") == "pair-settled")
    has_lost = any(line.get("in_favour_of") == fact["replaced_by"] for line in _settlements_against(editor, fact))
    return has_lost and any({event.get("id"), event.get("rival")} == both for event in settled)


def _settlements_against(editor: Editor, fact: Fact) -> list[FactLine]:
    return [line for line in editor.records.retractions if line["retracts"] == fact["id"] and "in_favour_of" in line]


def _reinstate(editor: Editor, fact: Fact, author: Author) -> Update:
    """Bring back a fact beside the one that it gave way to. The latest settlement stands, so it is enough to add one in
    the fact's own favour."""
    require_user(author, "undo a verdict", "memory", "undo", fact["id"][:8])
    against = _settlements_against(editor, fact)
    was_shared = any(line["id"] in editor.records.in_checkout for line in against)
    line = retraction(fact, winner=fact["id"])
    line["at"] = journal.time_after(max(earlier.get("at", "") for earlier in against))
    editor.add(line, "shared" if was_shared else "private", fact["kind"])
    reach = "everyone once it is committed" if was_shared else "you"
    return Update(editor.after(fact["id"]), f"It holds again, for {reach}.")


def flag(editor: Editor, fact: Fact, reason: str, author: Author) -> Update:
    """Mark a fact as stale or wrong, for the user to review. A project takes only a few flags a day."""
    _require_current(fact)
    reason = checked_text(reason, "the reason", 500)
    if not reason:
        raise core.BadUsage("say why the fact is stale or wrong")
    if fact["id"] not in editor.records.flags:
        if len(editor.events_today("flag")) >= FLAGS_A_DAY:
            raise core.Failure(
                f"{FLAGS_A_DAY} facts were flagged here today, which is the limit", "tell the user instead"
            )
        by = {"origin": author.origin, "agent": author.agent, "thread": author.thread}
        editor.scope.write({"type": "flag", "id": fact["id"], "reason": reason, **by})
    flagged = editor.after(fact["id"])
    effect = "It stays in force, being pinned or edited," if flagged["in_force"] else "It is out of memory"
    return Update(flagged, f"Flagged. {effect} until the user runs `callimachus memory review`.")


def keep(editor: Editor, fact: Fact, author: Author) -> Update:
    """Clear a flag or a conflict, accept a proposal or a replacement, prefer a fact to its rivals, bring a stranded
    one over, or say that it is still true although its code has changed."""
    _require_current(fact)
    id = fact["id"]
    require_user(author, "keep a proposal, or settle a dispute or a flag", "memory", "keep", id[:8])
    editor.scope.write({"type": "keep", "id": id})
    editor.reload()
    if editor.shares and (_waited_to_be_shared(fact) or fact["status"] == "elsewhere"):
        editor.share([SharedLine(fact["kind"], editor.records.lines[id])])
    notices = ["Kept."]
    editor.judge([kept := editor.facts[id]])
    if confirm(editor, kept):
        notices.append("For you, it now holds for the code as it is.")
    for rival in map(editor.find, editor.after(id)["rivals"]):
        both_shared = editor.shares and {id, rival["id"]} <= editor.records.in_checkout
        editor.add(retraction(rival, winner=id), "shared" if both_shared else "private", rival["kind"])
        reach = "everyone once it is committed" if both_shared else "you"
        notices.append(f"{rival['id'][:8]} gives way to it, for {reach}.")
    if problem := layout.why_unshared(editor.scope.top):
        notices.append(problem)
    return Update(editor.after(id), " ".join(notices))


def confirm(editor: Editor, fact: Fact) -> bool:
    """Anchor a fact to its code as it is now, if that has changed or gone. Returns whether it had."""
    if not editor.scope.top or not stale_anchors(fact):
        return False
    anchors = judging.renewed(editor.scope.top, fact["anchors"])
    editor.scope.write({"type": "confirm", "id": fact["id"], "anchors": anchors})
    return True


def _waited_to_be_shared(fact: Fact) -> bool:
    """Whether only a dispute kept a fact out of the repository. A model's waits for `memory publish`."""
    if fact["status"] != "disputed" or fact["visibility"] != "local" or fact["origin"] in FROM_HISTORY:
        return False
    if fact["kind"] == "rule" and fact["origin"] != "user":
        return False
    return bool(fact["rivals"]) or not fact["in_force"]


def require_user_to_forget(author: Author, ids: set[str], *words: str) -> None:
    """Refuse an agent a `forget` of threads or a project that would take a guarded fact with it. `ids` are the facts
    that would go, and `words` make up the command."""
    if author.origin == "user":
        return
    events = core.read_journal(journal.FACTS)
    for root in {event.get("root") for event in events if event.get("id") in ids} - {None}:
        home = scope.NOWHERE if root == scope.NOWHERE.root else scope.at(str(root))
        facts = Editor(home).facts
        for id in ids & facts.keys():
            require_user_if_guarded(author, facts[id], "forget", *words)


def apply(
    editor: Editor,
    action: str,
    id: str,
    author: Author,
    text: str = "",
    rationale: str | None = None,
    on: bool = True,
    shared: bool = False,
    triggers: Triggers | None = None,
) -> Update:
    """Pin, edit, hide, undo, flag or keep the fact whose id begins with `id`. `text` is an edit's new text or a flag's
    reason. A change to a global fact holds in every project, except for a flag, an edit that is to be `shared`, and an
    agent's pin, hide or undo."""
    fact = editor.find(id)
    if action == "flag":
        return flag(editor, fact, text, author)
    if action == "edit":
        home = editor if shared else editor.home_of(fact)
        return edit(home, fact, text, rationale, author, shared=shared, triggers=triggers)
    if author.origin == "user":
        editor = editor.home_of(fact)
    if action == "pin":
        return pin(editor, fact, on, author)
    if action == "hide":
        return hide(editor, fact, author)
    return undo(editor, fact, author) if action == "undo" else keep(editor, fact, author)
