"""Between the journal and the repository: publish your facts, and see what other people's lines change."""

import os
from contextlib import suppress
from typing import TypedDict, cast

from callimachus import core
from callimachus.core import FactLine
from callimachus.memory.authors import THE_USER, Author, require_user
from callimachus.memory.editor import Editor, SharedLine
from callimachus.memory.model import Fact
from callimachus.store import fact_files, git


class Change(Fact):
    change: str
    """add, replace or retract."""
    old: Fact | None


class Incoming(TypedDict):
    results: list[Change]
    problems: list[str]


def _change(editor: Editor, line: FactLine) -> list[Change]:
    """What a line does to memory, or nothing if its fact has been forgotten."""
    if line["kind"] == "retraction":
        fact = editor.facts.get(line["retracts"])
        change = "add" if line.get("in_favour_of") == line["retracts"] else "retract"
        return [{**fact, "change": change, "old": None}] if fact else []
    old = editor.facts.get(line.get("replaces", ""))
    fact = editor.facts.get(line["id"])
    return [{**fact, "change": "replace" if old else "add", "old": old}] if fact else []


def _missing(editor: Editor) -> set[str]:
    """Your shared lines that this checkout lacks. One whose own file a commit here deleted is not missed."""
    missing = {id for id in editor.records.own_lines if editor.records.is_elsewhere(id)}
    if missing and editor.scope.top:
        with suppress(core.Failure):
            options = ("--format=", "--name-only", "--no-renames", "--full-history")
            deleted = git.run(editor.scope.top, "log", *options, "--diff-filter=D", "HEAD", "--", fact_files.FOLDER)
            missing -= set(map(fact_files.id_in_name, deleted.split("\n")))
    return missing


def stranded(editor: Editor) -> set[str]:
    """Your shared lines that no branch and no worktree of this clone holds any more, less those that were reverted."""
    missing = _missing(editor)
    top = editor.scope.top
    if not missing or not top:
        return missing
    with suppress(core.Failure):
        branches = set(git.run(top, "for-each-ref", "--format=%(objectname)", "refs/heads").split())
        # Git gives up at the first branch that a partial clone cannot read, so there each is searched alone.
        batch, fine = (1, (0, 1, 128)) if git.is_partial(top) else (500, (0, 1))
        for start in range(0, len(branches), batch):
            chosen = sorted(branches)[start : start + batch]
            ids = git.run(top, "grep", "-hoE", '"id": ?"[^"]+', *chosen, "--", fact_files.FOLDER, fine=fine)
            missing -= {line.rpartition('"')[2] for line in ids.split("\n")}
        for line in git.run(top, "worktree", "list", "--porcelain").split("\n"):
            if line.startswith("worktree ") and os.path.isdir(tree := line.removeprefix("worktree ")):
                missing -= {fact["id"] for fact in fact_files.read_fact_logs(tree).lines}
    return missing


def publish(
    editor: Editor, ids: list[str], *, everything: bool, dry_run: bool, author: Author = THE_USER
) -> list[Change]:
    """Write your unpublished and stranded facts to this checkout; with `everything`, those on other branches
    too. A fact that was recorded as private goes only if it is named. A rule goes only if the user publishes it."""
    if not editor.scope.top:
        raise core.Failure(
            f"{editor.scope.root} is not in a git repository", "run `git init` there to share its memory"
        )
    records = editor.records
    if ids:
        chosen = [editor.find(id)["id"] for id in ids]
        if refused := next(
            (id for id in chosen if id not in records.in_checkout and not _may_publish(editor, id)), None
        ):
            why = "is not yours" if refused not in records.own_lines else f"is {editor.facts[refused]['status']}"
            raise core.Failure(
                f"{refused[:8]} {why}, so it cannot be published", "`remember` records a fact of your own"
            )
    else:
        missing = _missing(editor) if everything else stranded(editor)
        chosen = [id for id in records.own_lines if id in missing or records.visibility(id) == "local"]
    facts = [id for id in chosen if id not in records.in_checkout and _may_publish(editor, id)]
    if author.origin != "user" and (rules := [id for id in facts if editor.facts[id]["kind"] == "rule"]):
        if ids:
            require_user(author, "publish a rule", "memory", "publish", *(id[:8] for id in rules))
        facts = [id for id in facts if id not in rules]
    # A fact must not arrive without the news that it was retracted or replaced.
    present = records.in_checkout.union(facts)
    lines = [SharedLine(editor.facts[id]["kind"], records.lines[id]) for id in facts]
    for id, record in records.own_lines.items():
        target = record.get("retracts")
        if (
            records.is_elsewhere(id)
            and target in editor.facts
            and target in present
            and (id in chosen or target in facts)
        ):
            line = cast(FactLine, {key: record[key] for key in FactLine.__annotations__ if key in record})
            lines.append(SharedLine(editor.facts[target]["kind"], line))
    changes = [change for shared in lines for change in _change(editor, shared.line)]
    if lines and not dry_run:
        editor.share(lines)
    return changes


def _may_publish(editor: Editor, id: str) -> bool:
    fact = editor.facts.get(id)
    return bool(fact and fact["mine"] and (fact["in_force"] or fact["status"] == "elsewhere"))


def incoming(editor: Editor, *, mark_seen: bool) -> Incoming:
    """What other people's lines have changed here since you last looked. They are in force regardless."""
    records = editor.records
    new = records.in_checkout - records.seen - records.own_lines.keys()
    lines = [line for line in (*records.lines.values(), *records.retractions) if line["id"] in new and "kind" in line]
    if new and mark_seen:
        editor.scope.write({"type": "seen", "ids": sorted(new)})
    return {"results": [change for line in lines for change in _change(editor, line)], "problems": records.problems}
