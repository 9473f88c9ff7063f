from builders import Claude


def test_how_lists_only_what_worked_here(home, repo, cli):
    log = Claude(home, "more", cwd=repo).ask("go").run("npm test", "", 1).run("cd x && uv run ruff check .")
    log.run('git commit -m "fix the tests"').run("pytest")
    Claude(home, "far").ask("go").run("go test ./...")
    assert [row["command"] for row in cli("how", "run the tests")["results"]] == ["pytest"]
    assert [row["command"] for row in cli("how", "lint")["results"]] == ["uv run ruff check ."]
