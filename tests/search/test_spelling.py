"""A misspelt word leads to the word that was written, whatever the stemmer makes of either."""

from builders import Claude
from callimachus.search.finding import search
from callimachus.threads.filters import Filters

MEANT = {
    "databse": "database",
    "respnse": "response",
    "authenticaton": "authentication",
    "ocnfigure": "configure",
    "cahce": "cache",
    "Univrsity": "university",
    "envirnmnets": "environments",
    "thottle": "throttle",
}


def test_the_notice_names_the_word_that_was_written(home, cli, db):
    text = "The database response needs authentication. Configure the cache of the university environments."
    Claude(home, "one").ask(text).say("It is in retryThrottle, as the notes say.")
    cli("index")
    for typed, meant in MEANT.items():
        found = search(db, typed, Filters(), 5)
        assert found.notice.endswith(f"like: {meant}"), typed
        assert found.hits[0]["snippets"][0]["highlights"] or found.hits[0]["snippets"][1]["highlights"]
    assert search(db, "databse respnse", Filters(), 5).notice.endswith("like: database response")
    assert search(db, "nothing", Filters(), 5).hits == []


def test_a_known_word_is_left_as_typed(home, cli):
    Claude(home, "here").ask("The response was empty")
    Claude(home, "there", cwd="/code/blog").ask("The databases are slow")
    found = cli("search", "database respnse", "--project", "shop")
    assert found["notice"].endswith("like: database response")


def test_a_typo_beside_a_known_word_is_corrected_too(home, cli):
    Claude(home, "right", days_ago=9).ask("Run the database migration")
    Claude(home, "other").ask("The migration of the icons")
    found = cli("search", "databse migration")
    assert found["results"][0]["native_id"] == "right"
    assert "database migration" in found["notice"]
