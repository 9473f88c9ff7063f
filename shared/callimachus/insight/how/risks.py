"""Commands that discard, force, publish, rewrite code or skip a safeguard. They are offered only when asked for."""

from __future__ import annotations

import re

_ASKED_BY = {
    r"--force|^git (?:push|add|checkout|switch|tag|worktree)\b.* (?:-\w*f\b|\+\w)": r"force",
    r"--no-verify|--no-gpg-sign|--admin\b|--dangerously|^git commit.* -n\b|\bHUSKY=0": r"skip|bypass|no-verify",
    r"^git (?:reset.* --hard|restore(?! --staged)|checkout.* (?:--|\.|<path>|--ours|--theirs)(?: |$))": (
        r"discard|throw away|hard|restore"
    ),
    r"^gh pr merge|^git merge": r"merg",
    r"^gh \w+ (?:close|cancel)": r"clos|cancel",
    r"^git (?:stash|revert)": r"stash|revert|undo",
    r"\b(?:publish|deploy|release)\b": r"publish|deploy|releas",
    r"\b(?:sudo|kill\w*|stop|restart|down)\b": r"sudo|kill|stop|restart|down",
    r"test.* (?:-u|--?update\S*)(?: |$)": r"updat|generat",
    r"(?:lint|check|clippy|biome|rubocop).*(?:[:_-]fix\b|--write\b)": r"fix|format|correct",
    r"--amend\b": r"amend",
    r"--abort\b|--skip\b": r"abort|skip",
    r"(?i:\b(?:rm|rmi|delete|remove|drop|clear|clean|prune|destroy|purge|truncate|wipe|reset|uninstall)\b)"
    r"|^git push.* (?:-d\b|:\w)|\bdown\b.* (?:-v|--volumes)": (
        r"\b(?:rm|delet|remov|drop|clear|clean|prun|destroy|purg|truncat|wip|reset|uninstall|discard)"
    ),
}
"""For each kind of risky command, the words of a question that ask for it."""


def is_unasked(command: str, question: str) -> bool:
    """Whether a command takes a risk that the question does not ask for. "Without forcing" does not ask."""
    asked = re.split(r"\b(?:without|not|never|don't)\b", question.lower())[0]
    bare = command[command.find("git ") :] if re.match(r"(?:\w+=\S+ )+git ", command) else command
    return any(
        (re.search(risk, command) or re.search(risk, bare)) and not re.search(words, asked)
        for risk, words in _ASKED_BY.items()
    )
