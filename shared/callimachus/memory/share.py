"""Between the journal and the repository: publish your facts, and see what other people's lines change."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import cast

from callimachus import core
from callimachus.core import FactLine
from callimachus.memory.model import Fact
from callimachus.memory.record import Book
from callimachus.store import git


class Change(Fact):
    change: str
    """add, replace or retract."""
    old: Fact | None


def _change(book: Book, line: FactLine) -> list[Change]:
    if line["kind"] == "retraction":
        fact = book.facts.get(line["retracts"])
        return [{**fact, "change": "retract", "old": None}] if fact else []
    old = book.facts.get(line.get("replaces", ""))
    fact = book.facts.get(line["id"])
    return [{**fact, "change": "replace" if old else "add", "old": old}] if fact else []


def stranded(book: Book) -> set[str]:
    """Your shared lines that no branch and no worktree of this clone holds any more."""
    missing = {id for id in book.ledger.own if book.ledger.is_elsewhere(id)}
    top = book.scope.top
    if not missing or not top:
        return missing
    with suppress(core.Failure):
        branches = set(git.run(top, "for-each-ref", "--format=%(objectname)", "refs/heads").split())
        for start in range(0, len(branches), 500):
            chosen = sorted(branches)[start : start + 500]
            ids = git.run(top, "grep", "-hoE", '"id": ?"[^"]+', *chosen, "--", ".callimachus/memory", fine=(0, 1))
            missing -= {line.rpartition('"')[2] for line in ids.split("\n")}
        for line in git.run(top, "worktree", "list", "--porcelain").split("\n"):
            if line.startswith("worktree ") and os.path.isdir(tree := line.removeprefix("worktree ")):
                missing -= {fact["id"] for fact in core.read_fact_logs(tree)[0]}
    return missing


def publish(book: Book, ids: list[str], *, everything: bool, dry_run: bool) -> list[Change]:
    """Write your unpublished and stranded facts to this checkout; with `everything`, those on other branches
    too. A fact that was recorded as private goes only if it is named."""
    if not book.scope.top:
        raise core.Failure(f"{book.scope.root} is not in a git repository", "run `git init` there to share its memory")
    ledger = book.ledger
    if ids:
        chosen = [book.find(id)["id"] for id in ids]
        if refused := next((id for id in chosen if id not in ledger.here and not _may_go(book, id)), None):
            why = "is not yours" if refused not in ledger.own else f"is {book.facts[refused]['status']}"
            raise core.Failure(
                f"{refused[:8]} {why}, so it cannot be published", "`remember` records a fact of your own"
            )
    else:
        away = {id for id in ledger.own if ledger.is_elsewhere(id)} if everything else stranded(book)
        chosen = [id for id in ledger.own if id in away or ledger.visibility(id) == "local"]
    facts = [id for id in chosen if id not in ledger.here and _may_go(book, id)]
    # A fact must not arrive without the news that it was retracted or replaced.
    present = ledger.here.union(facts)
    lines = [(book.facts[id]["kind"], ledger.lines[id]) for id in facts]
    for id, record in ledger.own.items():
        target = record.get("retracts")
        if ledger.is_elsewhere(id) and target in book.facts and target in present and (id in chosen or target in facts):
            line = cast(FactLine, {key: record[key] for key in FactLine.__annotations__ if key in record})
            lines.append((book.facts[target]["kind"], line))
    changes = [change for _, line in lines for change in _change(book, line)]
    if lines and not dry_run:
        book.share(lines)
    return changes


def _may_go(book: Book, id: str) -> bool:
    fact = book.facts.get(id)
    return bool(fact and fact["mine"] and (fact["in_force"] or fact["status"] == "elsewhere"))


def incoming(book: Book, *, mark_seen: bool) -> list[Change]:
    """What other people's lines have changed here since you last looked. They are in force regardless."""
    ledger = book.ledger
    new = ledger.here - ledger.seen - ledger.own.keys()
    lines = [line for line in (*ledger.lines.values(), *ledger.retractions) if line["id"] in new and "kind" in line]
    if new and mark_seen:
        book.scope.write({"type": "seen", "ids": sorted(new)})
    return [change for line in lines for change in _change(book, line)]
