import os
import subprocess
import sys

from builders import ROOT, Claude
from callimachus import sources


def health(cli, name):
    return next(source for source in cli("sources")["results"] if source["source"] == name)


def test_found_absent_and_unreadable(home, cli):
    Claude(home, "one").ask("hello").raw(b"{torn\n")
    (home / ".local/share/opencode").mkdir(parents=True)
    (home / ".local/share/opencode/opencode.db").write_bytes(b"noise" * 999)
    claude = health(cli, "claude-code")
    assert (claude["found"], claude["threads"], claude["malformed"]) == (True, 1, 1)
    assert claude["paths"] == [str(home / ".claude")]
    assert not health(cli, "codex")["found"]
    assert "not a database" in health(cli, "opencode")["problems"][0]["problem"]
    assert "OpenCode: ~/.local/share/opencode/opencode.db" in cli.run("sources").out


def test_a_sudden_rise_in_unknown_records_warns(home, cli):
    for number in range(8):
        log = Claude(home, f"t{number}").raw({"type": "trivia"})
        for _ in range(30):
            log.ask("hello")
        os.utime(log.path, (1e9, 1e9))
    assert health(cli, "claude-code")["warning"] is None
    new = Claude(home, "new")
    for _ in range(20):
        new.raw({"type": "turn-v3"})
    assert "turn-v3" in health(cli, "claude-code")["warning"]


def test_absent_agents_are_not_even_imported(home, cli):
    Claude(home, "one").ask("alpha")
    cli("index")
    script = "import sys; from callimachus.cli import main; main(['search', 'alpha']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    readers = {source.reader.__name__ for source in sources.SOURCES.values()}
    assert readers & set(loaded) == {"callimachus.sources.claude_code"}


def test_a_history_inside_a_known_project_is_found_from_anywhere(home, cli):
    (home / "shop").mkdir()
    history = ROOT / "tests/samples/aider/home/shop/.aider.chat.history.md"
    (home / "shop" / history.name).write_bytes(history.read_bytes())
    Claude(home, "one", cwd=home / "shop").ask("hello")
    assert {thread["source"] for thread in cli.threads()} == {"claude-code", "aider"}


def test_every_source_is_in_the_manual():
    manual = (ROOT / "docs/sources.md").read_text("utf-8")
    assert [name for name in sources.SOURCES if f"| `{name}` |" not in manual] == []
