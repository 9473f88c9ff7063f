"""The commands in a shell line, and the files that they show."""

import random
import shlex

import pytest

from callimachus.text import shell_commands, shell_syntax
from callimachus.text.shell_commands import commands_in, files_read


def run_by(line, **options):
    return [" ".join(command.words) for command in commands_in(line, **options)]


def pushes(line):
    return any(text.startswith("git push") for command in commands_in(line) for text in command.spellings())


PUSHES = [
    "git push",
    "cd x && git -C . push",
    "git -c core.pager=cat --no-pager push origin",
    "A=1 B='x y' git push",
    "sudo -u me env -u X A=1 nice -n 5 timeout -s KILL 30 git push",
    "time git push 2>&1 | tail -3",
    "echo origin | xargs -n 1 git push",
    "find . -name .git -execdir git push \\;",
    "uv run --with x git push",
    "uv --directory api run git push",
    "mise exec go@1 -- git push",
    "bash -lc 'cd x; git push'",
    "bash -euo pipefail -c \"sh -c 'git push'\"",
    "bash <<'END'\ngit push\nEND",
    "eval 'git push'",
    "(cd x; git push)",
    "{ git push; } >log",
    "out=$(git push)",
    'echo "it said $(git push 2>&1)"',
    "echo `git push`",
    "diff <(git push) b",
    "cat <<END\n$(git push)\nEND",
    "cat <<-END >note\n\tit's here\n\tEND\ngit push",
    "git commit -m \"$(cat <<'EOF'\nDon't stop :) \"now\nEOF\n)\" && git push",
    "# don't\ngit push",
    "git \\\n  push",
    "/usr/bin/git push",
    "\\git push",
    "'git' \"push\"",
    ">log git push",
    "if ! git push; then echo no; fi",
    "for r in a b; do git push $r; done",
    "case $x in a) git push;; esac",
    "sleep $((1 << 2)) &\ngit push",
    "git.exe push",
    "& 'C:\\Program Files\\Git\\bin\\git.exe' push",
    "$env:A='1'; git push",
    "$out = git push",
    'Set-Location "C:\\a\\"; git `\n push',
    "if (Test-Path x) { git push }",
    'pwsh -NoProfile -Command "git push"',
    "cmd /c git push",
    ["bash", "-lc", "git add . && git push"],
    ["powershell.exe", "-Command", "git push"],
    ["git", "push"],
]
DOES_NOT_PUSH = [
    'echo "git push"',
    "echo git push",
    "echo 'a; git push'",
    "echo '$(git push)'",
    'echo "\\$(git push)"',
    "echo a\\; git push",
    "ls # then; git push",
    'git commit -m "Fix it\ngit push comes later"',
    "git commit -m \"$(cat <<'EOF'\ngit push\nEOF\n)\"",
    "cat >run.sh <<'EOF'\ngit push\n$(git push)\nEOF",
    "python3 - <<EOF\ngit push\nEOF",
    "grep -r 'git push' .",
    "git stash push",
    "git log --grep push",
    "command -v git push",
    "ssh host git push",
    "steps=(git push)",
    "Set-Content a @'\ngit push\n'@",
    'Write-Host "a `"; git push"',
    ["echo", "a; git push"],
    "",
    [],
]


@pytest.mark.parametrize("line", PUSHES, ids=repr)
def test_a_command_is_found_however_it_is_started(line):
    assert pushes(line)


@pytest.mark.parametrize("line", DOES_NOT_PUSH, ids=repr)
def test_text_is_not_a_command(line):
    assert not pushes(line)


def test_words_are_those_of_the_program_that_does_the_work():
    line = "CI=1 npx -y prettier@3 --check . 2>/dev/null | python3 -m json.tool; bash tools/Ship.sh now"
    assert run_by(line) == ["prettier --check .", "json.tool", "ship.sh now"]


def test_what_starts_a_command_is_among_its_spellings():
    [command] = commands_in("sudo /bin/rm -r x")
    assert command.spellings() == [
        "sudo /bin/rm -r x",
        "sudo /bin/rm x",
        "/bin/rm -r x",
        "/bin/rm x",
        "rm -r x",
        "rm x",
    ]


def test_a_message_is_left_out_of_the_spellings():
    [command] = commands_in("git commit -am 'Avoid --no-verify' --message=--amend")
    assert command.spellings() == ["git commit -am … …", "git commit … …"]


def test_the_caller_may_know_the_shell():
    assert run_by("echo a`; ls", powershell=True) == ["echo a; ls"]
    assert run_by("echo a`; ls", powershell=False) == ["ls", "echo a$()"]


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("cat a.go ../b.go /c.go", "/r/a.go /b.go /c.go"),
        ("sed -n '1,20p' a.go; sed -e p -e q b.go; sed -i s/a/b/ c.go", "/r/a.go /r/b.go"),
        ("head -n 5 a | tail -5; tail -c 3 -- -b", "/r/a /r/-b"),
        ("nl -ba a.go | sed -n 1,5p", "/r/a.go"),
        ("rg -n -g '*.md' -A 3 x.y a.go src; rg -l x b.go; rg --files c.go; rg x", "/r/a.go"),
        ("grep -e x -e y a; grep -rn x src Makefile; grep -c x b.go", "/r/a /r/Makefile"),
        ("awk -F , '{print}' n=1 a.csv; jq -e --arg a b .x c.json", "/r/a.csv /r/c.json"),
        ("cd src && cat a; (cd deep; cat b); cat c; cd ..; cat d", "/r/src/a /r/src/deep/b /r/src/c /r/d"),
        ("pushd src; cat a; popd; cat b", "/r/src/a /r/b"),
        ("cd $X; cat a /b; cd /r; cat $F c", "/b /r/c"),
        ("cd src; bash -c 'cd x; cat a'; cat b", "/r/src/x/a /r/src/b"),
        ("cd src; git show HEAD~1:a.go main:./b.go --format=a:b; git show HEAD", "/r/a.go /r/src/b.go"),
        ("git -C /other show main:a.go; git blame -L 1,5 b.go", "/other/a.go /r/b.go"),
        ("wc -l <a; cat >b <<EOF\ncat c\nEOF\ncat - /dev/null", "/r/a"),
        ("ls a.go; echo cat b; type git; xargs -I {} cat {}", ""),
        ("Get-Content -TotalCount 5 -Path src\\a.cs; gc b.cs,c.cs", "/r/src/a.cs /r/b.cs /r/c.cs"),
        ("Set-Location C:\\w; Select-String -Pattern x -Path a.cs; type .\\b.cs", "C:/w/a.cs C:/w/b.cs"),
        ("cat src\\a.cs", "/r/src/a.cs"),
        (["bash", "-lc", "cat a a"], "/r/a"),
    ],
    ids=repr,
)
def test_files_read(line, files):
    assert files_read(line, "/r", top="/r") == files.split()


def test_a_name_with_spaces():
    assert files_read("cat 'a b.md' c\\ d.md", "/r") == ["/r/a b.md", "/r/c d.md"]


PIECES = [
    *" \t\n;&|()<>{}'\"\\`$#=,-*!@",
    "$(",
    "<<",
    "EOF",
    "git",
    "cd",
    "cat",
    "bash",
    "-c",
    "a",
    "é",
    "@'\n",
    "sudo",
]


def noise(chance, most):
    return "".join(chance.choices(PIECES, k=chance.randint(0, most)))


@pytest.mark.parametrize("seed", range(5))
def test_quoted_words_come_back_whole(seed):
    chance = random.Random(seed)
    for _ in range(200):
        commands = [("tool", *(noise(chance, 8) for _ in range(chance.randint(0, 3)))) for _ in range(3)]
        line = chance.choice([" && ", "; ", " | ", "\n", "||", " # it's\n"]).join(map(shlex.join, commands))
        for _ in range(chance.randint(0, 2)):
            line = chance.choice([f"bash -c {shlex.quote(line)}", f"( {line} )", f'true "$( {line} )"'])
        found = [command.words for command in commands_in(line, powershell=False)]
        assert [words for words in found if words[0] == "tool"] == commands, line


@pytest.mark.parametrize("seed", range(5))
def test_any_text_can_be_read(seed):
    chance = random.Random(seed)
    for _ in range(500):
        line = noise(chance, 30)
        for powershell in (True, False):
            assert all(command.spellings() for command in commands_in(line, powershell=powershell)), line
            assert all(files_read(line, "/r", powershell=powershell)), line


@pytest.mark.parametrize("piece", ["(", "$(", '"$(', "a;", "eval ", "sudo ", "bash <<A\n", "cat <<A\n$(", "`", "<("])
def test_a_line_without_end(piece):
    assert len(commands_in(piece * 100_000)) <= shell_commands.MOST_COMMANDS


@pytest.mark.parametrize(
    ("line", "written"),
    [
        ("[[ a > b ]]", []),
        ("if [[ -f a && b < c || d > e ]]; then echo > f; fi", ["f"]),
        ("[[ a > b ]] > c", ["c"]),
        ("echo [[ > a", ["a"]),
    ],
)
def test_a_comparison_is_no_redirection(line, written):
    assert [file for command in shell_syntax.parse(line, powershell=False) for file in command.outputs] == written
