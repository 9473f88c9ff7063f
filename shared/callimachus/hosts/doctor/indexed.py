"""How much of the agents' history is held, and how well."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from callimachus import core
from callimachus.hosts.doctor import queries
from callimachus.hosts.doctor.findings import CheckResult, fault, note, ok
from callimachus.hosts.doctor.queries import ItemName, NothingIndexed, opened_index
from callimachus.indexing import embed, health
from callimachus.indexing.refresh import discover, is_current
from callimachus.search.semantic import model
from callimachus.sources.contract import PART
from callimachus.store import index, thread_rows, vectors
from callimachus.text.human import counted, when

_INDEX = "run `callimachus index`"
_EMBED = "run `callimachus embed`"


def last_pass() -> Iterator[CheckResult]:
    """When the last indexing pass ended, and whether there is newer history."""
    try:
        with opened_index() as db:
            finished = index.get_meta(db, "indexed_at")
            current = is_current(db)
    except NothingIndexed:
        finished = None
    if not finished:
        yield note("No indexing pass has finished yet.", _INDEX, at=None, current=False)
        return
    at = core.iso(finished)
    if current:
        yield ok(f"The last pass ended {when(at)}, and nothing is new since.", at=at, current=True)
    else:
        yield note(f"The last pass ended {when(at)}, and there is newer history.", _INDEX, at=at, current=False)


def parse_health() -> Iterator[CheckResult]:
    """How well each agent's history could be read. It gives only counts, since a path may name a project."""
    with opened_index() as db:
        found = [each for each in health.of_every_source(db) if each["found"] or each["threads"]]
        _, unlisted = discover(db)
        unreadable = queries.unreadable_items(db) + Counter(str(problem["source"]) for problem in unlisted)
    for each in found:
        details = {key: value for key, value in each.items() if key == "source" or type(value) is int}
        text = (
            f"{each['label']}: {counted(each['threads'], 'thread')}; of {counted(each['records'], 'record')}, "
            f"{each['malformed']:,} malformed and {each['unknown']:,} unknown."
        )
        unread = unreadable[each["source"]]
        fix = "run `callimachus sources`, which names the files and the causes"
        if unread:
            yield fault(f"{text} {counted(unread, 'file')} cannot be read.", fix, **details)
        elif each["stalled"]:
            cause = "Its store has changed and yields no new messages, so its format may have changed."
            yield fault(f"{text} {cause}", "update Callimachus; `callimachus sources` says what was seen", **details)
        elif each["warning"]:
            yield fault(f"{text} Its format may have changed.", "update Callimachus", **details)
        elif each["problems"]:
            yield note(f"{text} All else was read, and `callimachus sources` names the files.", None, **details)
        else:
            yield ok(text, **details)
    if not found:
        yield note("No agent's history was found.", "run `callimachus sources` to see where it looks")


def only_in_archive() -> Iterator[CheckResult]:
    """The threads that their agents no longer have."""
    with opened_index() as db:
        on_disk, _ = discover(db)
        known = queries.known_items(db)
        threads = queries.item_of_each_thread(db)

    def is_still_there(item: ItemName) -> bool:
        # An item may be one part of a file, such as a session in a database. Only a pass knows a file's parts.
        whole_file = ItemName(item.source, item.path.partition(PART)[0])
        return item in on_disk or (whole_file in on_disk and item in known)

    gone = [id for id, item in threads.items() if not is_still_there(item)]
    text = f"Threads that exist only in the archive: {len(gone):,} of {len(threads):,}."
    yield ok(text, threads=len(threads), only_in_archive=gone)


def embeddings() -> Iterator[CheckResult]:
    """Whether search by meaning is on, with which model, and how many threads have vectors."""
    wanted = model.configured()
    if not vectors.path().exists():
        yield note("Search by meaning is off.", f"to turn it on, {_EMBED}", model=wanted)
        return
    with opened_index() as db:
        total = thread_rows.count_shown(db)
        in_use, left = None, 0
        try:
            with queries.read_only(vectors.path()) as vector_db:
                if queries.has_tables(vector_db):
                    in_use = index.get_meta(vector_db, "model")
                    left = len(embed.waiting(db, vector_db))
        except core.DAMAGE:
            yield fault("The vectors are damaged.", _EMBED, model=wanted)
            return
    details = {"model": wanted, "threads": total, "threads_with_vectors": total - left}
    text = f"{wanted}: {total - left:,} of {counted(total, 'thread')} have vectors."
    if in_use is None:
        yield note("Search by meaning is off.", f"to turn it on, {_EMBED}", model=wanted)
    elif in_use != wanted:
        yield fault(f"The vectors are from {in_use}, and the setting names {wanted}.", _EMBED, model=wanted)
    elif not model.is_here():
        yield fault(f"The model {wanted} is not on this machine.", _EMBED, **details)
    elif left:
        yield note(text, f"wait for the background pass, or {_EMBED}", **details)
    else:
        yield ok(text, **details)
