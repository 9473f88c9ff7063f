"""Searching for a query that is still being typed."""

import pytest

from builders import Claude
from callimachus.search.typeahead import Typeahead, worth_searching
from callimachus.store import thread_rows
from callimachus.threads.filters import Filters


def found(search, text):
    ranked = search.quickly(text, Filters(), 10)
    return [thread_rows.numbered(search.db, match.candidate.shown).native_id for match in ranked.matches]


@pytest.mark.parametrize("word", ["running", "authentication", "retries", "databases", "serialization", "Überprüfung"])
def test_every_beginning_of_a_word_finds_it(word, home, cli, db):
    Claude(home, "one").ask(f"Look at {word}")
    cli("index")
    search = Typeahead(db)
    assert [word[:end] for end in range(2, len(word) + 1) if not found(search, word[:end])] == []


def test_a_whole_word_comes_before_the_words_that_it_begins_and_a_space_ends_it(home, cli, db):
    Claude(home, "login").ask("Mend the login")
    Claude(home, "log", days_ago=5).ask("Mend the log")
    cli("index")
    assert found(Typeahead(db), "log") == ["log", "login"]
    assert found(Typeahead(db), "log ") == found(Typeahead(db), '"log"') == ["log"]


@pytest.mark.parametrize(
    "text", ['"', '"un', "file:", "file:a", "a* OR", "NOT", "(ab", "é", "x" * 500, "__", "3 may", "²³"]
)
def test_no_text_is_syntax(text, home, cli, db):
    Claude(home, "one").ask("hello")
    cli("index")
    assert found(Typeahead(db), text) == []


def test_a_lone_last_letter_waits_for_the_next():
    texts = ["r", "retry p", "retry p ", "main.c", "库"]
    assert list(map(worth_searching, texts)) == ["", "retry ", "retry p ", "main.c", "库"]


def test_earlier_words_are_fetched_once_until_the_index_changes(home, cli, db):
    Claude(home, "one").ask("webhook retries")
    cli("index")
    search, fetched = Typeahead(db), []
    found(search, "webhook re")

    def note(cursor, sql, values):
        if "json_group_array(rowid)" in sql:
            fetched.append(values[0])
        return True

    db.exec_trace = note
    assert found(search, "webhook ret") == ["one"]
    assert fetched
    assert '"webhook"' not in fetched
    Claude(home, "two").ask("webhook")
    cli("index")
    assert search.index_has_changed()
    assert found(search, "webhook ret") == ["one", "two"]
