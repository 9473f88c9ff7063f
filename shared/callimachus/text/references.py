"""The pull requests and tickets that a text names. Two conversations about different ones are about different work."""

from callimachus.core import compiled

_PULL_REQUEST = (
    r"(?:/(?:pull|pull-requests|merge_requests)/|\b(?:pr|mr|pull request|merge request) ?[#!]?"
    r"|\b(?:gh pr|glab mr) [a-z]{4,8} )(\d{1,6})\b"
)
_ISSUE = r"(?:/issues/|\bissue ?#?|\bgh issue [a-z]{4,8} )(\d{1,6})\b"
_TICKET = r"(?<![A-Za-z0-9])([A-Za-z]{2,10})-(\d{1,6})(?![A-Za-z0-9]|\.\d)"
_NOT_TICKETS = frozenset(
    """aes base chunk claude cve day es fix gpt http ipv iso level line node opus part pep phase python release rfc
    round sha sonnet stage step task test tls try ubuntu utf version week""".split()
)
"""Words that a number follows for another reason, as in `utf-8` and `phase-2`."""
PULL_REQUEST = "PR"


def named_in(text: str, *, is_branch: bool = False) -> set[str]:
    """Each as its kind, a hyphen and its number: `PR-88`, `ISSUE-7`, `ENT-221`.

    In prose a ticket's key is written in capitals. In a branch's name it may not be.
    """
    if not any(digit in text for digit in "123456789"):
        return set()
    found = {f"{PULL_REQUEST}-{int(number)}" for number in compiled(_PULL_REQUEST).findall(text.lower())}
    found |= {f"ISSUE-{int(number)}" for number in compiled(_ISSUE).findall(text.lower())}
    for key, number in compiled(_TICKET).findall(text):
        is_year = len(number) == 4 and number.startswith("20")
        if (is_branch or key.isupper()) and key.lower() not in _NOT_TICKETS and not is_year:
            found.add(f"{key.upper()}-{int(number)}")
    return found


def conflict(ours: set[str], theirs: set[str]) -> bool:
    """Whether both name something of one kind, such as a pull request, and yet they have nothing in common."""
    return not ours & theirs and bool(_kinds(ours) & _kinds(theirs))


def _kinds(references: set[str]) -> set[str]:
    return {reference.partition("-")[0] for reference in references}
