"""A floor under ranking, on a small history of our own making. The questions are model-labelled."""

import pytest

from builders import Claude
from callimachus.text import dates

# name: (the prompt, the conclusion, the questions that it answers)
TOPICS = {
    "retries": (
        "Webhook deliveries pile up overnight",
        "Capped webhook retries at five with backoff.",
        ["why did we cap the retries", "deliveries piling up"],
    ),
    "signing": (
        "Merchants want to verify our webhooks",
        "Each webhook carries an HMAC signature and a timestamp.",
        ["how are webhooks signed and verified"],
    ),
    "rounding": (
        "Coupon totals are a cent too low",
        "Money stays in integer cents and rounds half up.",
        ["rounding of coupon totals", "cent off"],
    ),
    "locked": (
        "CI fails one run in five",
        "Workers shared one SQLite file: database is locked. Each has its own now.",
        ["sqlite3.OperationalError: database is locked"],
    ),
    "upgrade": (
        "The Python upgrade broke the build",
        "We rewrote setup.py as pyproject.toml.",
        ["what did the upgrade break", "who will rewrite setup"],
    ),
    "accents": (
        "Searching for cafe misses Café",
        "Used unaccentedName in the product query.",
        ["unaccented name", "product search accents"],
    ),
}


def test_the_floor(home, cli):
    rambling = Claude(home, "rambling")
    for name, (prompt, conclusion, _) in TOPICS.items():
        Claude(home, name, days_ago=9).ask(prompt).say("Let me look.").run("pytest", "ok").say(conclusion)
        for word in f"{prompt} {conclusion}".split():
            rambling.ask(f"A long day of other work, in which the word {word} comes up among many more").say("Done.")
    wrong = {q: cli.found(q)[:1] for name, topic in TOPICS.items() for q in topic[2] if cli.found(q)[:1] != [name]}
    assert wrong == {}


@pytest.mark.parametrize("day", range(8, 15), ids="mon tue wed thu fri sat sun".split())
def test_a_date_is_a_boost_and_no_filter(home, cli, clock, day):
    clock.set(f"2026-06-{day:02} 09:00")
    for name, days in (("recent", 0.01), ("week", 8), ("long-ago", 90)):
        Claude(home, name, days_ago=days).ask("Tune the cache")
    assert cli.found("the cache last week")[0] == "week"
    assert cli.found("cache in March") == ["long-ago", "recent", "week"]
    assert cli.found("cache 3 months ago") == ["long-ago", "recent", "week"]


@pytest.mark.parametrize(
    ("today", "words"),
    [
        ("2026-06-08", "last week"),
        ("2026-07-01", "last month"),
        ("2027-01-01", "last year"),
        ("2026-06-10", "yesterday"),
    ],
)
def test_an_earlier_period_never_favours_today(home, cli, clock, today, words):
    clock.set(f"{today} 00:30")
    Claude(home, "today", days_ago=0.01).ask("Tune the cache")
    Claude(home, "earlier", days_ago=0.5).ask("Tune the cache, and then see to a number of other things as well")
    assert cli.found("cache") == ["today", "earlier"]
    assert cli.found(f"cache {words}") == ["earlier", "today"]


@pytest.mark.parametrize("text", ["we may march on", "logs/2026-03-01/app.log", "31 February 2026", "port 2024"])
def test_what_is_no_date(text):
    assert dates.take(text, text.replace("/", " ").replace("-", " ").split()) == (text, [])


def test_close_spellings_only_when_nothing_matches(home, cli):
    Claude(home, "one").ask("Configure the kubernetes migrations for the webhook")
    for typed in ("kuberntes", "wbehook", "migratoins"):
        found = cli("search", typed)
        assert ([hit["native_id"] for hit in found["results"]], "as typed" in found["notice"]) == (["one"], True)
    assert cli.found("zebrafish") == cli.found('"kuberntes"') == []


def test_a_scripted_run_ranks_lower(home, cli):
    Claude(home, "script").ask("Summarise the walrus", entrypoint="sdk-cli").say("Fine.")
    Claude(home, "person", days_ago=5).ask("Summarise the walrus").say("Fine.")
    assert cli.found("walrus") == ["person", "script"]


def test_phrasings_are_merged(home, cli):
    for name, text in (("english", "login fails"), ("chinese", "登录失败"), ("both", "login fails 登录失败")):
        Claude(home, name).ask(text)
    found = cli.found("login fails", "--or", "登录失败")
    assert (found[0], len(found)) == ("both", 3)


def test_related_and_similar_by_keyword(home, cli):
    for name, (prompt, conclusion, _) in TOPICS.items():
        Claude(home, name).ask(prompt).say(conclusion)
    assert {hit["native_id"] for hit in cli("related", "signing")["results"]} == {"retries"}
    similar = cli("similar", 'make "coupon" amounts exact')
    assert (similar["results"][0]["native_id"], similar["mode"]) == ("rounding", "keyword")
    assert "callimachus embed" in similar["notice"]
