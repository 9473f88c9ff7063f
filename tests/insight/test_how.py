import pytest

from builders import Claude, everything_stored
from callimachus.insight.how import forms, risks


def described(log, command, description):
    return log.call("Bash", command=command, description=description).returns("done")


@pytest.fixture
def how(cli):
    return lambda question: [row["command"] for row in cli("how", question)["results"]]


def test_how_lists_only_what_worked_here(home, repo, how):
    log = Claude(home, "more", cwd=repo).ask("go").run("npm test", "", 1).run("uv run ruff check .")
    log.run('git commit -m "fix the tests"').run("pytest").run("uv sync")
    Claude(home, "far").ask("go").run("go test ./...")
    assert how("run the tests") == ["pytest"]
    assert how("lint") == ["uv run ruff check ."]
    assert how("install") == ["uv sync"]
    assert how("run the load tests") == []


def test_variants_are_one_command_with_placeholders(home, repo, cli):
    for name in ("one", "two"):
        log = Claude(home, name, cwd=repo).ask("go").run("git pull --rebase")
        log.run(f'gh pr create --title "Add {name}" --body "$(cat <<EOF\nIt adds {name}.\nEOF\n)"')
    [row] = cli("how", "open a pull request")["results"]
    assert (row["command"], row["threads"]) == ('gh pr create --title "<title>" --body "<body>"', 2)


def test_the_example_fits_the_question(home, repo, how):
    Claude(home, "one", cwd=repo).ask("go").run("go test ./...").run("go test -run TestCap")
    assert how("run the tests") == ["go test ./..."]
    assert how("run one test") == ["go test -run TestCap"]


def test_the_task_runner_comes_first(home, repo, how):
    Claude(home, "one", cwd=repo).ask("go").run("make test").run("go test ./...")
    assert how("test")[0] == "make test"


def test_a_description_finds_a_command_once_two_conversations_agree(home, repo, how):
    described(Claude(home, "one", cwd=repo).ask("go"), "cd site && hugo --minify", "Build the website")
    assert how("build the site") == []
    described(Claude(home, "two", cwd=repo).ask("go"), "cd site && hugo --minify", "Build the website")
    assert how("build the site") == ["cd site && hugo --minify"]


def test_a_prompt_adds_a_detail_but_never_finds_a_command_alone(home, repo, how):
    Claude(home, "one", cwd=repo).ask("seed the staging database").run("make db-seed").run("git fetch")
    assert how("seed the staging database") == ["make db-seed"]
    assert how("staging") == []


def test_a_description_is_redacted(home, repo, cli):
    secret = "ghp_" + "a1B2c3" * 6
    described(Claude(home, "one", cwd=repo).ask("go"), "make lint", f"Lint with {secret}")
    assert cli("how", "lint")["results"][0]["purpose"].startswith("Lint with")
    assert secret not in everything_stored()


def test_force_is_offered_only_when_asked_for(home, repo, how):
    Claude(home, "one", cwd=repo).ask("go").run("git push --force-with-lease")
    assert how("push") == []
    assert how("force push") == ["git push --force-with-lease"]


@pytest.mark.parametrize(
    ("command", "plain", "asking"),
    [
        ("git push -f origin <branch>", "push without forcing", "force push"),
        ("git reset --hard origin/main", "reset my branch", "discard my work"),
        ("git checkout -- <path>", "check out", "discard changes"),
        ("git stash drop", "stash", "drop a stash"),
        ('git commit --no-verify -m "<message>"', "commit", "commit and skip hooks"),
        ("docker compose down -v", "stop docker", "stop docker and remove volumes"),
        ("docker restart test-worker", "test the worker", "restart the worker"),
        ("npm run db:reset", "database", "reset the database"),
        ("gh pr merge <number>", "pull request", "merge a pull request"),
    ],
)
def test_risks(command, plain, asking):
    assert risks.is_unasked(command, plain)
    assert not risks.is_unasked(command, asking)


@pytest.mark.parametrize("step", ["python3 -", "make $TARGET", "node /tmp/try.js", 'psql "select', "rm -r x", "n=1"])
def test_a_step_that_cannot_be_run_again_has_no_form(step):
    assert forms.of(step) is None


def test_a_command_that_names_its_package_needs_no_folder(home, repo, how):
    Claude(home, "one", cwd=repo).ask("go").run("cd apps/desktop && pnpm --filter web build")
    assert how("build the frontend") == ["pnpm --filter web build"]


def test_the_name_of_a_container_is_not_a_job(home, repo, how):
    Claude(home, "one", cwd=repo).ask("go").run("docker logs test-db")
    assert how("run the tests") == []


def test_a_question_about_the_whole_project_gets_no_command_for_a_part(home, repo, how):
    for name in ("one", "two", "three"):
        Claude(home, name, cwd=repo).ask("go").run("cd billing && cargo test").run("go vet ./internal/store/...")
    assert how("run the tests") == how("lint") == []
    assert how("lint the store") == ["go vet ./internal/store/..."]
    Claude(home, "four", cwd=repo).ask("go").run("just test").run("go vet ./...")
    assert (how("run the tests"), how("lint")) == (["just test"], ["go vet ./..."])


@pytest.mark.parametrize(
    ("question", "wrong", "right"),
    [
        ("run one test file", "vitest src/cart-*.test.ts", "vitest cart.test.ts"),
        ("build the server binary", "go build ./server/...", "go build -o out ./server"),
        ("lint", "npm run lint:fix", "npm run lint"),
        ("lint", "eslint --version", "eslint ."),
        ("build all plugins", "go build ./plugins/plugin-csv/...", "go build ./plugins/..."),
        ("check the package", "make check-package-links", "R CMD check ."),
    ],
)
def test_a_near_miss_is_no_answer(question, wrong, right, home, repo, how):
    Claude(home, "one", cwd=repo).ask("go").run(wrong)
    assert how(question) == []
    Claude(home, "two", cwd=repo).ask("go").run(right)
    assert how(question) == [right]
