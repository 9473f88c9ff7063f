"""Which facts are about a file or a command."""

import json
import random
import subprocess

import pytest

from builders import git, repository
from callimachus.memory import triggers
from callimachus.memory.triggers import Matcher, command_signs, path_signs
from callimachus.text import globs
from callimachus.text.shell_commands import commands_in


def fact(text="A rule", **fields):
    return {"text": text, "paths": [], "commands": []} | fields


def touch(top, *paths):
    for path in paths:
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).touch()


COMMANDS = [
    (["git push*"], ["cd x && git -C . push", "git push -f", "GIT.exe push"], ['echo "git push"', "git stash push"]),
    (["git push"], ["git push", "git push origin"], ["git pushall", "git"]),
    (["git push origin main"], ["git push -u origin main", "git -C x push origin -f main"], ["git push origin x main"]),
    (["go test ./..."], ["go test -v -count=1 ./..."], ["go test -v ./cmd/..."]),
    (["docker compose up*"], ["docker compose -f a.yml up -d"], ["docker compose -p up logs"]),
    (["npm *"], ["npm", "npm i"], ["pnpm i", "npmrc"]),
    (["git push --force"], ["git push --force", "git push a b --force"], ["git push --force-with-lease", "git push"]),
    (["git commit*--no-verify*"], ["git commit -m x --no-verify"], ["git commit -m 'Drop --no-verify'"]),
    (["*git push*"], ["git push"], ['echo "git push"', "gh pr create --body 'then git push'"]),
    (["psql *DROP TABLE*"], ["psql -c 'DROP TABLE a'"], ["psql -c 'SELECT 1'"]),
    (["pytest*"], ["uv run pytest", "python -m pytest -q", ".venv/bin/pytest"], ["pip install pytest"]),
    (["pytest*", "!uv run *"], ["pytest", "uv run ruff && pytest"], ["uv run pytest", "time uv run pytest"]),
    (["sudo *"], ["A=1 sudo ls"], ["ls"]),
    (["HUSKY=0 *"], ["HUSKY=0 git commit"], ["git commit"]),
    (["./tools/ship.sh"], ["tools/ship.sh now", "bash ./tools/ship.sh"], ["cat tools/ship.sh"]),
    (["rm *"], ["Remove-Item -Recurse x", "/bin/rm x"], ["git rm x", "rmdir x"]),
    (["pnpm test*"], ["pnpm --filter api test:e2e"], ["pnpm --filter test build"]),
    (["", "  ", "!"], [], ["ls"]),
]


@pytest.mark.parametrize(("patterns", "matching", "others"), COMMANDS, ids=lambda value: str(value[:1]))
def test_commands(patterns, matching, others):
    facts = [fact(commands=patterns)]
    assert [line for line in matching + others if Matcher(facts, None).for_commands(commands_in(line))] == matching
    assert all(has_a_sign(json.dumps(line).lower(), command_signs(facts[0])) for line in matching)


def test_facts_keep_their_order_and_come_once():
    facts = [fact("a", commands=["make*", "go *"]), fact("b", commands=["ls"]), fact("c", commands=["go*"], mine=True)]
    assert Matcher(facts, None).for_commands(commands_in(["sh", "-c", "go vet; go test; make"])) == [facts[0], facts[2]]


@pytest.mark.parametrize("seed", range(3))
def test_path_patterns_mean_what_they_mean_to_git(seed, repo):
    chance = random.Random(seed)
    names = ["a", "b", "a.go", "ab.go", "docs", ".x"]
    parts = [*names, "*", "**", "*.go", "a*", "?", "[ab]", "[!a]*"]
    paths = sorted({"/".join(chance.choices(names, k=chance.randint(1, 4))) for _ in range(80)})
    for _ in range(40):
        pattern = "/".join(chance.choices(parts, k=chance.randint(1, 3)))
        pattern = chance.choice(["", "", "/"]) + pattern + chance.choice(["", "", "/"])
        (repo / ".gitignore").write_text(f"{pattern}\n")
        asked = subprocess.run(["git", "check-ignore", *paths], cwd=repo, capture_output=True, text=True)
        facts = [fact(paths=[pattern])]
        matching = [path for path in paths if Matcher(facts, "/nowhere").for_path(path)]
        assert matching == asked.stdout.split(), pattern
        assert all(has_a_sign(path, path_signs(facts[0])) for path in matching), pattern


def test_a_learned_fact_is_not_about_a_file_that_it_only_mentions():
    facts = [fact("The installer keeps the keys of package.json", origin=origin) for origin in ("user", "learned")]
    assert Matcher(facts, "/r").for_path("package.json") == facts[:1]


def test_a_later_pattern_can_exclude():
    matcher = Matcher([fact(paths=["*.go", "!*_test.go", "e2e/"])], "/r")
    assert [bool(matcher.for_path(path)) for path in ("a.go", "a_test.go", "e2e/a_test.go")] == [True, False, True]


def test_brackets_may_be_part_of_a_name():
    assert Matcher([fact(paths=["app/[id]/*.tsx"])], "/r").for_path("/r/app/[id]/page.tsx")


def test_a_file_outside_the_repository_has_no_facts():
    matcher = Matcher([fact(paths=["*.go"])], "/r")
    assert not any(map(matcher.for_path, ["/rr/a.go", "/r/../a.go", "../a.go", "~/a.go", "/r/\0.go", ""]))
    assert not Matcher([fact(paths=["*.go"])], None).for_path("a.go")


@pytest.mark.parametrize("path", ["c:\\Work\\Shop\\Docs\\a.md", "C:/work/shop/docs/a.md", "/c/work/shop/docs/a.md"])
def test_windows_paths(path):
    assert Matcher([fact(paths=["docs\\*.md"])], "c:/work/shop").for_path(path)


def test_worktrees(repo, home):
    inner, outer = repo / ".claude/worktrees/one", home / "two"
    git(repo, "worktree", "add", str(inner))
    git(repo, "worktree", "add", str(outer))
    other = repository(home / "other")
    for top in (repo, inner, outer):
        matcher = Matcher([fact(paths=["docs/**"])], str(top))
        assert all(matcher.for_path(str(tree / "docs/a.md")) for tree in (repo, inner, outer))
        assert not matcher.for_path(str(other / "docs/a.md"))
    assert not Matcher([fact(paths=[".claude/"])], str(repo)).for_path(str(inner / "a.md"))


def test_links(repo, home):
    touch(repo, "docs/a.md")
    (home / "link").symlink_to(repo)
    (repo / "manual").symlink_to(repo / "docs")
    facts = [fact(paths=["docs/*"]), fact(paths=["manual/*"])]
    for top in (repo, home / "link"):
        for start in (repo, home / "link"):
            assert Matcher(facts, str(top)).for_path(str(start / "docs/a.md")) == facts[:1]
            assert Matcher(facts, str(top)).for_path(str(start / "manual/a.md")) == facts


def test_a_fact_is_about_a_file_that_it_names(repo):
    files = ["api/pool.py", "api/index.ts", "web/index.ts", "README.md", "api/README.md", "Makefile", ".env"]
    touch(repo, *files)
    git(repo, "add", "-f", ".")

    def about(text, **fields):
        return [path for path in files if Matcher([fact(text, **fields)], str(repo)).for_path(str(repo / path))]

    assert about("Close what `pool.py` opens.") == about("See api/pool.py:12.") == ["api/pool.py"]
    assert about("Export it from index.ts, e.g. in Node.js") == about("The api folder is old") == []
    assert about("Export it from web\\index.ts") == ["web/index.ts"]
    assert about("Keep README.md, the Makefile and .env in step") == ["README.md", "Makefile", ".env"]
    assert about("Unlike pool.py", paths=["Makefile"]) == ["Makefile"]
    assert not Matcher([fact("See api/pool.py")], str(repo)).for_path("api/pool.py", named=False)


def has_a_sign(text, signs):
    return any(all(piece in text for piece in sign) for sign in signs)


def test_signs():
    assert path_signs(fact(paths=["cmd/*.go", "!*_test.go", "**"])) == [["cmd", ".go"], []]
    assert path_signs(fact("Mind api/pool.py")) == [["api", "pool.py"]]
    assert command_signs(fact(commands=["git push*", "rm -rf"])) == [
        ["git", "push"],
        ["rm", "-rf"],
        ["remove-item", "-rf"],
    ]
    assert path_signs(fact("Be brief")) == command_signs(fact("Be brief")) == []


def test_a_clone_cannot_make_matching_slow_or_crowd_out_the_user(monkeypatch):
    work = []
    compare = globs.fnmatchcase

    def counted(text, pattern):
        work.append(len(text) * len(pattern))
        return compare(text, pattern)

    monkeypatch.setattr(globs, "fnmatchcase", counted)
    slow = [fact(commands=[f"{'*a' * 90}[{n}]"], paths=[f"{'**/a*/' * 30}[{n}]"]) for n in range(20_000)]
    own = fact(commands=["git push"], paths=["*.go"], mine=True)
    matcher = Matcher([*slow, fact(commands=["*" * 100_000]), own], "/r")
    assert matcher.for_commands(commands_in("".join(f"{'a' * 200} {n}b; " for n in range(400)) + "git push")) == [own]
    assert matcher.for_path("a/" * 45 + "b.go") == [own]
    assert sum(work) < 2 * triggers._MOST_WORK and len(work) < 100_000
