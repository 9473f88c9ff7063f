"""Turn a rule's guard on and off. A guard stops a tool call, so only the user's own journal can hold one."""

from __future__ import annotations

from callimachus import core
from callimachus.memory.authors import Author, require_user
from callimachus.memory.editor import Editor, Update
from callimachus.memory.model import Fact, guard_terms
from callimachus.memory.patterns import Triggers


def require_guardable(kind: str, triggers: Triggers) -> None:
    """Refuse a guard for a fact that could never stop anything."""
    if kind != "rule":
        raise core.BadUsage(f"a {kind} cannot be a guard", "record it as a rule")
    if not any(pattern.strip() for patterns in triggers for pattern in patterns):
        raise core.BadUsage("a guard needs something to stop", "give the rule a --command or a --path")


def set_guard(editor: Editor, fact: Fact, on: bool, author: Author) -> Update:
    """Make a rule a guard for this user, or a plain reminder again. That also settles a guard that a clone offered."""
    id = fact["id"]
    require_user(author, "set or remove a guard", "rules", "guard", id[:8], *([] if on else ["--remove"]))
    if on:
        require_guardable(fact["kind"], Triggers.of(fact))
        if not fact["in_force"]:
            raise core.Failure(f"{id[:8]} is {fact['status']}", "only a rule in force can be a guard")
    editor.scope.write({"type": "guard", "id": id, "on": on, "terms": guard_terms(editor.records.lines[id])})
    stops = "It stops the first matching command or edit in each of your conversations."
    return Update(editor.after(id), stops if on else "It only reminds.")
