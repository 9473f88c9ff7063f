"""The index's database."""

from contextlib import closing

import apsw

from callimachus.store import index, traces
from callimachus.threads import exchanges


def test_a_statement_is_compiled_once_whatever_is_bound_to_it():
    compiled = []

    def note(action, *_):
        compiled.append(action)
        return apsw.SQLITE_OK

    with closing(index.open_index()) as db:
        db.authorizer = note  # SQLite asks it only while it compiles.
        exchanges.last_said(db, index.USER, 0, 9)
        traces.values(db, 1, traces.EDIT)
        assert compiled
        compiled.clear()
        exchanges.last_said(db, index.ASSISTANT, 0, 9)
        traces.values(db, 1, traces.COMMIT)
    assert compiled == []
