"""What a branch's name says about the conversations on it."""

_SHARED = frozenset("main master trunk default develop development dev next staging production HEAD".split())


def is_for_one_task(branch: str | None) -> bool:
    """False for a branch on which all kinds of work land, such as `main` or `release/2.1`, and for none at all."""
    return bool(branch) and branch not in _SHARED and not str(branch).startswith(("release/", "release-", "stable"))
