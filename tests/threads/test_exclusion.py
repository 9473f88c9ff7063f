import pytest

from builders import Claude, Codex, delete_cache, git, repository
from callimachus import core

API = "git@github.com:Acme/API.git"


def shown(cli):
    return sorted(thread["native_id"] for thread in cli.threads())


def exclude(cli, *patterns):
    return [match["threads"] for match in cli("config", "set", "exclude.projects", *patterns)["matches"]]


@pytest.mark.parametrize(
    "pattern",
    [
        "github.com/Acme/API",
        "github.com/acme/api.git",
        API,
        "ssh://git@GitHub.com:22/acme/api",
        "https://github.com/Acme/API/",
        "github.com/acme/*",
        "https://github.com/ACME/*",
        "git@github.com:acme/*",
        "github.com/acme",
    ],
)
def test_a_remote_is_excluded_however_it_is_written(pattern, home, cli):
    Claude(home, "api", cwd=repository(home / "one", API)).ask("the walrus")
    Claude(home, "other", cwd=repository(home / "two", "git@github.com:acme-labs/api.git")).ask("the okapi")
    cli("index")
    assert exclude(cli, pattern) == [1]
    assert shown(cli) == ["other"]


def test_a_folder_name_does_not_match_a_remote(home, cli):
    Claude(home, "api", cwd=repository(home / "one", API)).ask("the walrus")
    exclude(cli, "api", "*api")
    assert shown(cli) == ["api"]


@pytest.mark.parametrize("indexed_first", [True, False])
def test_a_vanished_folder_has_the_remote_that_another_thread_recorded(indexed_first, home, cli):
    Codex(home, "knows", cwd="/gone/one", git={"repository_url": API}).ask("the walrus")
    Claude(home, "beside", cwd="/gone/one").ask("the walrus")
    Claude(home, "other", cwd="/gone/two").ask("the okapi")
    if indexed_first:
        cli("index")
    assert exclude(cli, "github.com/acme/api") == [2 if indexed_first else 0]
    assert shown(cli) == ["other"]
    delete_cache()
    assert shown(cli) == ["other"]
    exclude(cli, "/elsewhere")
    assert shown(cli) == ["beside", "knows", "other"]


def test_a_remote_that_was_added_later_counts(home, cli):
    Claude(home, "early", cwd=repository(home / "one")).ask("the walrus")
    exclude(cli, "github.com/acme/api")
    assert shown(cli) == ["early"]
    git(home / "one", "remote", "add", "origin", API)
    Claude(home, "other").ask("the okapi")
    assert shown(cli) == ["other"]


def test_exclusion_follows_a_link(home, cli):
    Claude(home, "moved", cwd="/old/place").ask("the walrus")
    exclude(cli, "github.com/acme/api")
    assert shown(cli) == ["moved"]
    cli("projects", "link", "/old/place", repository(home / "one", API))
    assert shown(cli) == []
    cli("projects", "unlink", "/old/place")
    assert shown(cli) == ["moved"]


def test_config_set_counts_for_each_pattern_what_is_hidden_already_too(home, cli):
    for name in "ab":
        Claude(home, name, cwd=f"/clients/{name}").ask("a contract")
    cli("index")
    exclude(cli, "/clients/a")
    assert shown(cli) == ["b"]
    said = cli.run("config", "set", "exclude.projects", "/clients", "/clients/a", "/cleints").out
    assert said.splitlines()[1:] == [
        "  /clients matches 2 archived threads",
        "  /clients/a matches 1 archived thread",
        "  /cleints matches 0 archived threads",
    ]


def test_a_login_in_a_pattern_is_not_saved(cli):
    exclude(cli, "https://me:made-up@github.com/acme/api")
    assert core.setting("exclude.projects") == ["https://github.com/acme/api"]
