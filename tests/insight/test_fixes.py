import pytest

from builders import Claude
from callimachus.text.risks import is_risky

NO_TABLE = "OperationalError: no such table walrus"
REJECTED = " ! [rejected]   {0} -> {0} (fetch first)\nerror: failed to push some refs to 'host:shop.git'"


@pytest.fixture
def fix_after(home, repo, cli):
    """The summary of the fix that `issues` finds when a command fails twice, and once is followed by some steps."""

    def find(command, output, *following):
        log = Claude(home, "first", cwd=repo, days_ago=2).ask("go").run(command, output, 1)
        for verb, *arguments in following:
            getattr(log, verb)(*arguments)
        Claude(home, "second", cwd=repo).ask("go").run(command, output, 1)
        issues = cli("issues")["results"]
        assert issues
        summaries = [issue["fix"]["summary"] for issue in issues if issue["fix"]]
        assert [gotcha["rationale"] for gotcha in cli("gotchas")["results"]] == summaries
        return summaries[0] if summaries else None

    return find


def test_commands_that_came_before_the_pass(fix_after):
    found = fix_after("uv run pytest", NO_TABLE, ("run", "ls"), ("run", "make migrate && uv run pytest"))
    assert found == "`uv run pytest` passed after `make migrate`."


@pytest.mark.parametrize(
    "following",
    [
        [("run", "make migrate"), ("run", "uv run ruff check")],
        [("run", "make migrate"), ("run", "uv run pytest | tail")],
        [("run", "make migrate"), ("run", "uv run pytest; echo over")],
        [("run", "make migrate"), ("run", "uv run pytest tests/test_other.py")],
        [("run", "make migrate", "", 2), ("run", "uv run pytest")],
        [("run", "make migrate"), ("ask", "I mended it myself"), ("run", "uv run pytest")],
        [("run", "rm -rf data"), ("run", "make migrate"), ("run", "uv run pytest")],
        [("run", "SKIP_DB=1 uv run pytest")],
        [("run", "uv run pytest")],
        [("edit", "db.py"), ("run", "uv run pytest")],
        [("say", "Let me add the missing walrus table instead."), ("edit", "db.py"), ("run", "uv run pytest")],
        [("say", "The walrus table is missing. The fix is to delete the database."), ("run", "uv run pytest")],
    ],
)
def test_what_is_no_fix(fix_after, following):
    assert fix_after("uv run pytest", NO_TABLE, *following) is None


@pytest.mark.parametrize(
    ("command", "output", "worked"),
    [
        ("python build.py", "bash: python: command not found", "python3 build.py"),
        ("pytest", "ModuleNotFoundError: No module named 'walrus'", "uv run pytest"),
        ("timeout 9 make", "bash: timeout: command not found", "make"),
        ("gh run view 3 --brief", "unknown flag: --brief", "gh run view 3 --log"),
        ("go vet", "a.go:1:2: open cache: operation not permitted", "GOCACHE=/tmp/go go vet"),
    ],
)
def test_another_form_of_the_command(fix_after, command, output, worked):
    assert fix_after(command, output, ("run", worked)) == f"`{worked}` worked in place of `{command}`."


def test_another_script_is_not_another_form(fix_after):
    assert fix_after("bun run docs", 'error: Script not found "docs"', ("run", "bun run build")) is None


def test_another_folder(fix_after, repo):
    found = fix_after("bun run docs", 'error: Script not found "docs"', ("run", f"cd {repo}/web && bun run docs"))
    assert found == "The same command passed when it was run in the project's `web` folder."


def test_a_fix_does_not_name_the_branch_of_its_thread(fix_after):
    command = "git commit -m \"$(cat <<'EOF'\nSay it; all\nEOF\n)\" && git push"
    found = fix_after(command, REJECTED.format("tusks"), ("run", "git pull --rebase origin tusks"), ("run", "git push"))
    assert found == "`git push` passed after `git pull --rebase origin <branch>`."


@pytest.mark.parametrize(
    "output",
    [
        "pkg/a.go:1:2: undefined: walrus helper",
        "src/a.ts(1,2): error TS2304: Cannot find name 'walrus'.",
        "error[E0425]: cannot find value walrus in scope",
        "E   AssertionError: walrus differs from seal",
        "--- FAIL: TestWalrus (0.1s)",
    ],
)
def test_a_routine_error_has_no_fix(fix_after, output):
    assert fix_after("make check", output, ("run", "make generate"), ("run", "make check")) is None


def test_a_line_that_passing_tests_print_has_no_fix(fix_after):
    following = [("run", "make db"), ("run", "pytest"), ("run", "pytest | cat", f"{NO_TABLE}\n3 passed")]
    assert fix_after("pytest", NO_TABLE, *following) is None


@pytest.mark.parametrize(
    "text",
    """git checkout -- a.py|git -C x checkout a.py|git restore .|git reset --hard|git stash drop|git clean -fd
    git push -f|git push --force-with-lease|git push origin +main|git branch -D x|git commit --no-verify
    git commit -nm x|HUSKY=0 git push|rm -rf build|psql -c 'DROP TABLE a'|kill -9 1|pkill node
    docker compose down -v|npm run db:reset
    curl -k host|sudo make|npm i --legacy-peer-deps|jest a -u|find . -delete|git -c http.sslVerify=false fetch
    The fix is to turn the hook off.|It must run outside the sandbox.|Removing the lock file fixes it.""".replace(
        "\n", "|"
    ).split("|"),
)
def test_what_is_risky(text):
    assert is_risky(text)


@pytest.mark.parametrize("text", ["git pull --rebase", "git push -u origin x", "uv sync", "docker compose up -d"])
def test_what_is_not_risky(text):
    assert not is_risky(text)
