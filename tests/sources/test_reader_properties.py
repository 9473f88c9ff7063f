"""Whatever happens to a history, a pass neither crashes nor loses text, and steps add up to the whole.

Every sample is tried: those in the repository and, where they are at hand, the published ones.
"""

import json
from contextlib import closing, suppress

import apsw
from hypothesis import given, settings
from hypothesis import strategies as st

from callimachus import sources
from sample_homes import every_sample, fresh_copy, new_state

ODD = [None, 7, -1e30, "", "x", [], [None], {}, True]


def live(cli):
    threads = [cli("cat", thread["id"]) for thread in cli.threads()]
    shown = {
        thread["id"]: (thread["tokens"], [(m["role"], m["text"]) for m in thread["messages"] if not m.get("abandoned")])
        for thread in threads
    }
    return {id: content for id, content in shown.items() if content[1]}


def is_database(path):
    return path.read_bytes().startswith(b"SQLite format 3")


def tables(db):
    found = db.execute("SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND NOT wr")
    return [name for (name,) in found.fetchall() if not name.startswith("sqlite_")]


def cut_short(path, data, share):
    """The file as it was earlier: its first bytes, or the first rows of each table."""
    path.write_bytes(data)
    if not is_database(path):
        path.write_bytes(data[: int(len(data) * share)])
    elif share < 1:
        with closing(apsw.Connection(str(path))) as db:
            for table in tables(db):
                with suppress(apsw.Error):
                    db.execute(f'DELETE FROM "{table}" WHERE rowid > ? * (SELECT max(rowid) FROM "{table}")', (share,))


@every_sample
@settings(max_examples=3)
@given(cuts=st.lists(st.floats(0.05, 1), min_size=3, max_size=8, unique=True))
def test_indexing_in_steps_equals_indexing_at_once(sample, cuts, cli, tmp_path):
    files = {path: path.read_bytes() for path in fresh_copy(sample, tmp_path)}
    sample.index(cli)
    at_once = live(cli)
    assert at_once
    new_state(tmp_path)
    for cut in [*sorted(cuts), 1]:
        for path, data in files.items():
            cut_short(path, data, cut if path.name[0] != "." or path.suffix == ".md" else 1)
        sample.index(cli)
    assert live(cli) == at_once


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def spoiled(text, random):
    """JSON with some fields retyped or missing; anything else as it is."""
    try:
        value = json.loads(text)
    except (ValueError, TypeError):
        return text
    for container, key in list(places(value)):
        if random.random() < 0.04:
            container[key] = random.choice(ODD)
            if isinstance(container, dict) and random.random() < 0.3:
                del container[key]
    return json.dumps(value)


def spoil(path, random):
    if is_database(path):
        with closing(apsw.Connection(str(path))) as db:
            for table in tables(db):
                for (column,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,)).fetchall():
                    for row, cell in db.execute(f'SELECT rowid, "{column}" FROM "{table}"').fetchall():
                        new = (
                            random.choice([None, 7, "x", b"\xff"]) if random.random() < 0.02 else spoiled(cell, random)
                        )
                        with suppress(apsw.Error):
                            db.execute(f'UPDATE "{table}" SET "{column}" = ? WHERE rowid = ?', (new, row))
    else:
        text = path.read_text("utf-8")
        pieces = [text] if path.suffix == ".json" else text.split("\n")
        path.write_text("\n".join(spoiled(piece, random) for piece in pieces if random.random() < 0.97), "utf-8")


@every_sample
@settings(max_examples=3)
@given(random=st.randoms(use_true_random=True))
def test_retyped_missing_and_truncated_fields_lose_no_archived_text(sample, random, cli, tmp_path):
    files = fresh_copy(sample, tmp_path)
    sample.index(cli)
    before = live(cli)
    assert before
    for path in files:
        spoil(path, random)
    sample.index(cli)
    for path in files:
        path.write_bytes(path.read_bytes()[: random.randrange(path.stat().st_size + 1)])
    sample.index(cli)
    if sources.SOURCES[sample.source].mirrors:  # It follows edits, so text may go, but no thread does.
        assert live(cli).keys() == before.keys()
        return
    for id, (_, messages) in before.items():
        after = "\n".join(message["text"] for message in cli.messages(id))
        assert all(text in after for role, text in messages if role != "tool")
