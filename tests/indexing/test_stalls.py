"""A store that keeps changing and yields no messages is reported, and one that is only quiet is not."""

import sqlite3
from contextlib import closing

import pytest

from builders import ROOT, Claude, use_home


@pytest.fixture
def sql(home):
    use_home(ROOT / "tests/misreads/opencode-2-fresh", home)

    def run(script):
        with closing(sqlite3.connect(home / ".local/share/opencode/opencode.db")) as db:
            db.executescript(script)

    return run


def warning(cli):
    [source] = [source for source in cli("sources")["results"] if source["found"]]
    assert ("yields no new messages" in cli.run("doctor").out) == source["stalled"]
    return source["warning"]


def prompt(number):
    return f"""INSERT INTO session_message SELECT 'n{number}', id, 'user', {10 + number}, 1, 1, '{{"text": "more"}}'
        FROM session_v2"""


def test_a_table_of_sessions_that_we_do_not_know(sql, cli):
    sql("CREATE TABLE session_v3 (id)")
    assert warning(cli) is None
    sql("INSERT INTO session_v3 VALUES ('a')")
    assert "session_v3" in warning(cli)


def test_rows_that_go_elsewhere_until_messages_come_again(sql, cli):
    sql("CREATE TABLE entries (session_id, body)")
    for _ in range(3):
        assert warning(cli) is None
        sql("INSERT INTO entries VALUES ('a', 'words')")
    assert "changed 3 times with no new messages" in warning(cli)
    sql(prompt(1))
    assert warning(cli) is None


@pytest.mark.parametrize("record", [{"type": "turn-v3"}, {"type": "assistant", "message": {"content": []}}])
def test_a_log_that_grows_in_vain(record, home, cli):
    log = Claude(home, "one").ask("hello")
    for _ in range(3):
        assert warning(cli) is None
        for _ in range(1 if record["type"] == "turn-v3" else 25):
            log.raw(record)
        cli("index")
    assert "no new messages" in warning(cli)


def test_opening_and_vacuuming_are_no_alarm(sql, cli):
    sql("CREATE TABLE event (aggregate_id, data)")
    for number in range(5):
        cli("index")
        sql(f"INSERT INTO session_v2 (id) VALUES ('empty{number}'); INSERT INTO event VALUES (1, 1); VACUUM")
    assert warning(cli) is None


@pytest.mark.parametrize("how", ["excluded", "forgotten"])
def test_work_that_is_kept_out_is_no_alarm(how, sql, cli):
    sql("CREATE TABLE entries (session_id, body)")
    if how == "excluded":
        cli("config", "set", "exclude.projects", "/home/dev/shop")
    else:
        cli("forget", cli.threads()[0]["id"], "--yes")
    for number in range(5):
        cli("index")
        sql(f"{prompt(number)}; INSERT INTO entries VALUES ('a', 'b')")
    assert warning(cli) is None


def test_index_tells_a_skipped_record_from_a_skipped_file(home, cli):
    Claude(home, "one").ask("hello").raw(b"{torn\n")
    (home / ".local/share/opencode").mkdir(parents=True)
    (home / ".local/share/opencode/opencode.db").write_bytes(b"noise" * 999)
    for command in ("index", "stats"):
        printed = cli.run(command).out
        assert "skipped part of ~/.claude" in printed
        assert "skipped ~/.local/share/opencode" in printed
