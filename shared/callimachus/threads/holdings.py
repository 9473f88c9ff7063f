"""Which of some commits a repository holds. Git is asked about each once, until the repository changes."""

import json

from callimachus import core
from callimachus.store import index
from callimachus.store.index import Db

_META = "holdings"
_CHANGES_WITH_COMMITS = ("description", "objects", "objects/pack", "FETCH_HEAD", "logs/HEAD", "reftable/tables.list")
_BATCH = 600
_SHORTEST = 7


def held(db: Db, checkouts: list[core.Checkout], commits: set[str]) -> dict[str, set[str]]:
    """By root, the commits that each repository holds. The ids may be abbreviated. Nothing is fetched."""
    before, after = json.loads(index.get_meta(db, _META) or "{}"), {}
    for checkout in checkouts if commits else ():
        stamp = core.digest(*(core.stamp(f"{checkout.git_folder}/{name}") for name in _CHANGES_WITH_COMMITS))
        known = before.get(checkout.root)
        if not known or known["stamp"] != stamp:
            known = {"stamp": stamp, "held": [], "lacked": []}
        try:
            found = _ask_git(checkout.root, sorted(commits.difference(known["held"], known["lacked"])))
        except core.Failure:  # A broken repository holds nothing, and is asked again next time.
            continue
        found |= commits.intersection(known["held"])
        after[checkout.root] = {"stamp": stamp, "held": sorted(found), "lacked": sorted(commits - found)}
    index.set_meta(db, _META, json.dumps(after))
    return {root: set(answers["held"]) for root, answers in after.items()}


def _ask_git(root: str, commits: list[str]) -> set[str]:
    from callimachus.store import git

    ids = [commit for commit in commits if core.compiled(r"[0-9a-f]{7,64}").fullmatch(commit)]
    beginnings: set[str] = set()
    for start in range(0, len(ids), _BATCH):
        listing = git.run(root, "rev-list", "--no-walk", "--ignore-missing", *ids[start : start + _BATCH], "--")
        beginnings.update(sha[:length] for sha in listing.split() for length in range(_SHORTEST, len(sha) + 1))
    return beginnings.intersection(ids)
