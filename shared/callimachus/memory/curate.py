"""Look after recorded facts: pin, edit, hide, undo, flag, and settle what is in dispute."""

from __future__ import annotations

from callimachus import core
from callimachus.core import FactLine
from callimachus.memory import share
from callimachus.memory.model import DISTILLED, Fact
from callimachus.memory.record import THE_USER, Author, Book, Recorded, add_fact, checked_text

FLAGS_A_DAY = 5
Outcome = tuple[Recorded, str]


class Item(Fact):
    issue: str
    """disputed, flagged or stranded."""
    old: Fact | None
    """The fact that it replaces."""


def _require_current(fact: Fact) -> None:
    if fact["status"] in ("superseded", "retracted"):
        remedy = f"use {fact['replaced_by'][:8]}" if fact["replaced_by"] else "`memory undo` brings it back"
        raise core.Failure(f"{fact['id'][:8]} was {fact['status']}", f"{remedy}")


def pin(book: Book, fact: Fact, on: bool) -> Outcome:
    _require_current(fact)
    book.scope.write({"type": "pin", "id": fact["id"], "on": on})
    return book.after(fact["id"]), "Pinned, for you alone." if on else "No longer pinned."


def edit(book: Book, fact: Fact, text: str | None, rationale: str | None, author: Author) -> Outcome:
    """An edit is a replacement that agents may not overrule. One made by an agent is a plain replacement."""
    _require_current(fact)
    text, rationale = text or fact["text"], fact["rationale"] if rationale is None else rationale
    if (text, rationale) == (fact["text"], fact["rationale"]):
        raise core.BadUsage("nothing would change", "give a new TEXT or --because")
    by_user = author.origin == "user"
    author = Author("user", fact["agent"], fact["thread"]) if by_user else author
    return add_fact(book, fact["kind"], text, rationale, fact, **_reach(fact), author=author, edited=by_user)


def _reach(fact: Fact) -> dict[str, bool]:
    return {"private": fact["visibility"] == "private", "local": fact["visibility"] == "local"}


def retraction(fact: Fact, *, restores: bool = False, winner: str | None = None) -> FactLine:
    # A dispute can be settled more than once, so each settlement is a line of its own.
    mark = f"{winner} {core.now()}" if winner else "restores" * restores
    line: FactLine = {"id": core.fact_id("retraction", mark, fact["id"]), "kind": "retraction", "retracts": fact["id"]}
    if restores:
        line["restores"] = True
    if winner:
        line["in_favour_of"] = winner
    return line


def hide(book: Book, fact: Fact, *, restores: bool = False) -> Outcome:
    """Retract a fact of your own, or hide anyone else's. With `restores`, what it replaced holds again."""
    id = fact["id"]
    if fact["mine"] and id in book.ledger.here:
        book.add(retraction(fact, restores=restores), "shared", fact["kind"])
        return book.after(id), "Retracted. That reaches everyone once it is committed."
    book.scope.write({"type": "hide", "id": id, "on": True, "restores": restores})
    return book.after(id), "Hidden, for you alone."


def undo(book: Book, fact: Fact) -> Outcome:
    """Take back the last thing that happened to a fact."""
    id = fact["id"]
    if fact["status"] == "hidden":
        book.scope.write({"type": "hide", "id": id, "on": False})
        return book.after(id), "No longer hidden."
    if fact["status"] == "retracted":  # Lines are never taken back, so it returns as a new one.
        successor = book.facts.get(fact["replaced_by"] or "")
        if successor:
            raise core.Failure(f"{id[:8]} was followed by {successor['id'][:8]}", "undo that one")
        return add_fact(book, fact["kind"], fact["text"], fact["rationale"], fact, **_reach(fact), author=THE_USER)
    if id in book.ledger.flags or (fact["status"] == "disputed" and book.ledger.disputes.get(id)):
        return keep(book, fact)
    if fact["status"] == "superseded":
        fact = book.find(fact["replaced_by"] or id)
        _require_current(fact)
    undone, notice = hide(book, fact, restores=True)
    old = book.facts.get(fact["replaces"] or "")
    return undone, notice + (f" {old['id'][:8]} holds again." if old and old["in_force"] else "")


def flag(book: Book, fact: Fact, reason: str, author: Author) -> Outcome:
    _require_current(fact)
    reason = checked_text(reason, "the reason", 500)
    if not reason:
        raise core.BadUsage("say why the fact is stale or wrong")
    if fact["id"] not in book.ledger.flags:
        if len(book.events_today("flag")) >= FLAGS_A_DAY:
            raise core.Failure(
                f"{FLAGS_A_DAY} facts were flagged here today, which is the limit", "tell the user instead"
            )
        by = {"origin": author.origin, "agent": author.agent, "thread": author.thread}
        book.scope.write({"type": "flag", "id": fact["id"], "reason": reason, **by})
    flagged = book.after(fact["id"])
    effect = "It stays in force, being pinned or edited," if flagged["in_force"] else "It is out of memory"
    return flagged, f"Flagged. {effect} until the user runs `callimachus memory review`."


def keep(book: Book, fact: Fact) -> Outcome:
    """Clear a flag or a conflict, accept a replacement, prefer a fact to its rivals, or bring a stranded one over."""
    _require_current(fact)
    id = fact["id"]
    book.scope.write({"type": "keep", "id": id})
    book.reload()
    awaited = fact["status"] == "disputed" and fact["visibility"] == "local" and fact["origin"] != DISTILLED
    awaited = awaited and bool(fact["rivals"] or not fact["in_force"])
    if book.shares and (awaited or fact["status"] == "elsewhere"):
        book.share([(fact["kind"], book.ledger.lines[id])])
    notices = ["Kept."]
    for rival in map(book.find, book.after(id)["rivals"]):
        both_shared = book.shares and {id, rival["id"]} <= book.ledger.here
        book.add(retraction(rival, winner=id), "shared" if both_shared else "private", rival["kind"])
        reach = "everyone once it is committed" if both_shared else "you"
        notices.append(f"{rival['id'][:8]} gives way to it, for {reach}.")
    return book.after(id), " ".join(notices)


def review(book: Book) -> list[Item]:
    stranded, items = share.stranded(book), list[Item]()
    for id, fact in book.facts.items():
        flagged = id in book.ledger.flags and fact["status"] in ("active", "flagged")
        issue = "disputed" if fact["status"] == "disputed" else "flagged" if flagged else None
        if issue or (id in stranded and fact["status"] == "elsewhere"):
            items.append({**fact, "issue": issue or "stranded", "old": book.facts.get(fact["replaces"] or "")})
    return sorted(items, key=lambda item: (item["issue"], item["replaces"] or "", item["at"] or "", item["id"]))
