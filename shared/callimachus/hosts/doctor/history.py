"""How much of the agents' history is held, and how well."""

from __future__ import annotations

from collections.abc import Iterator

from callimachus import core
from callimachus.hosts.doctor.findings import NothingIndexed, Result, fault, looking_at, note, ok, opened_index
from callimachus.indexing import embed, health
from callimachus.indexing.refresh import discover, is_current
from callimachus.search.semantic import model
from callimachus.sources.contract import PART
from callimachus.store import index, vectors
from callimachus.text.human import counted, when

_INDEX = "run `callimachus index`"
_EMBED = "run `callimachus embed`"


def last_pass() -> Iterator[Result]:
    try:
        with opened_index() as db:
            finished, current = index.get_meta(db, "indexed_at"), is_current(db, discover(db)[0])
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


def parse_health() -> Iterator[Result]:
    """Counts only: the name of a transcript's folder is that of its project."""
    with opened_index() as db:
        found = [each for each in health.of_every_source(db) if each["found"] or each["threads"]]
    for each in found:
        details = {key: value for key, value in each.items() if key == "source" or type(value) is int}
        text = (
            f"{each['label']}: {counted(each['threads'], 'thread')}; of {counted(each['records'], 'record')}, "
            f"{each['malformed']:,} malformed and {each['unknown']:,} unknown."
        )
        unread = sum(problem["problem"].startswith("cannot be") for problem in each["problems"])
        fix = "run `callimachus sources`, which names the files and the causes"
        if unread:
            yield fault(f"{text} {counted(unread, 'file')} cannot be read.", fix, **details)
        elif each["warning"]:
            yield fault(f"{text} Its format may have changed.", "update Callimachus", **details)
        else:
            harmless = f"none is needed, since all else was read; to see them, {fix}"
            yield note(text, harmless, **details) if each["problems"] else ok(text, **details)
    if not found:
        yield note("No agent's history was found.", "run `callimachus sources` to see where it looks")


def only_in_archive() -> Iterator[Result]:
    with opened_index() as db:
        files, parts = discover(db)[0], set(index.rows(db, "SELECT source, path FROM items"))
        threads = index.rows(db, "SELECT source, coalesce(item, ''), id FROM threads WHERE size > 0 ORDER BY id")
    gone = [
        id
        for source, item, id in threads
        if (source, item) not in files and not ((source, item.partition(PART)[0]) in files and (source, item) in parts)
    ]
    text = f"Threads that exist only in the archive: {len(gone):,} of {len(threads):,}."
    yield ok(text, threads=len(threads), only_in_archive=gone)


def embeddings() -> Iterator[Result]:
    wanted = model.configured()
    if not vectors.path().exists():
        yield note("Search by meaning is off.", f"to turn it on, {_EMBED}", model=wanted)
        return
    with opened_index() as db:
        total = db.execute("SELECT count(*) FROM threads WHERE size > 0").get
        try:
            with looking_at(vectors.path()) as held:
                built = held.execute("PRAGMA user_version").get == 1
                in_use, left = (index.get_meta(held, "model"), len(embed.waiting(db, held))) if built else (None, 0)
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
    else:
        yield note(text, f"wait for the background pass, or {_EMBED}", **details) if left else ok(text, **details)
