"""A full disk, a read-only folder and caches that have turned to noise."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from builders import COMMAND, Claude, context, holdings
from callimachus import core
from callimachus.hosts import worker
from callimachus.store import index, journal


@pytest.fixture
def history(home, repo, cli):
    chance = random.Random(1)
    for number in range(6):
        log = Claude(home, f"t{number}", cwd=repo).ask(f"Why walrus {number}?")
        for _ in range(20):
            log.say(" ".join(chance.randbytes(4).hex() for _ in range(100)))
    cli("remember", "decision", "Use cents")
    cli("index")
    handoff = dict.fromkeys(("type", "asked", "done", "learned", "next"), "Fed the narwhal") | {"at": core.iso(log.at)}
    core.write_journal(journal.DISTILLED, [{"thread": core.thread_id("claude-code", log.name), "handoff": handoff}])
    return log


def command(*words, before=()):
    return subprocess.run([*before, *COMMAND, *map(str, words)], capture_output=True, encoding="utf-8")


def working(prefix):
    if not shutil.which(prefix[0]) or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip(f"`{' '.join(prefix)}` does not work here")
    return prefix


def refuses(done):
    return (done.returncode, done.stderr.count("\n"), "free space and permissions" in done.stderr) == (1, 1, True)


@pytest.mark.parametrize("harm", ["noise", "emptied", "halved", "pages"])
def test_every_cache_is_rebuilt(harm, history, cli, fire):
    def answers():
        found = [cli("search", "walrus")["results"], cli("check", "cents")["results"], cli("commits")["results"]]
        return found, cli("knowledge", history.name)["handoff"], holdings(cli)

    clean, chance = answers(), random.Random(2)
    assert {path.name for path in index.folder().glob("*.db")} == {
        "index.db",
        "memory.db",
        "commits.db",
        "distilled.db",
        "anchors-1.db",
    }
    for path in sorted(index.folder().glob("*.db")) * 2:
        data = bytearray(path.read_bytes())
        for page in chance.sample(range(0, len(data), 4096), len(data) // 12_000 + 1):
            data[page : page + 4096] = chance.randbytes(4096)
        spoiled = {"noise": chance.randbytes(len(data)), "halved": path.read_bytes()[: len(data) // 2], "pages": data}
        path.write_bytes(spoiled.get(harm, b""))
        assert answers() == clean, path.name
    for path in index.folder().iterdir():
        path.write_bytes(chance.randbytes(9000))
    assert "Use cents" in context(fire())
    worker.one_round()
    assert "Fed the narwhal" in context(fire())


@pytest.mark.skipif(sys.platform == "win32", reason="a folder there is not made read-only by its mode")
def test_a_read_only_folder_is_still_searched_and_backed_up(history, home, cli):
    as_user = working(["setpriv", "--bounding-set=-dac_override"]) if os.geteuid() == 0 else []
    history.ask("The okapi is new")
    state = core.data_dir().parent
    subprocess.run(["chmod", "-R", "a-w", state], check=True)
    try:
        search = command("search", "walrus", "--json", before=as_user)
        assert (len(json.loads(search.stdout)["results"]), "newest history is missing" in search.stderr) == (6, True)
        assert "Use cents" in command("memory", before=as_user).stdout
        assert "verified" in command("backup", "--to", home / "copies", before=as_user).stdout
        assert "cannot be written" in command("doctor", before=as_user).stdout
        for words in (["index"], ["remember", "gotcha", "Lost?"], ["forget", "t1", "--yes", "--no-refresh"]):
            assert refuses(command(*words, before=as_user)), words
    finally:
        subprocess.run(["chmod", "-R", "u+w", state], check=True)
    assert (cli.found("okapi"), len(cli.threads()), holdings(cli)[1]) == ([history.name], 6, ["Use cents"])


SMALL_DISK = """
mount -t tmpfs -o size=8m,mode=700 small "$CALLIMACHUS_HOME" && cp -a "$SAVED/." "$CALLIMACHUS_HOME" || exit 9
cat /dev/zero >"$CALLIMACHUS_HOME/filler" 2>/dev/null
truncate -s "-$ROOM" "$CALLIMACHUS_HOME/filler"
"$@"
status=$?
rm -r "$CALLIMACHUS_HOME/filler" "$SAVED" && cp -a "$CALLIMACHUS_HOME" "$SAVED"
exit $status
"""


@pytest.mark.parametrize("room", [0, 40_000, 70_000, 150_000])
def test_a_disk_that_really_fills(room, history, home, tmp_path, monkeypatch, cli):
    own_mounts = working(["unshare", "-rm"])
    state, chance = core.data_dir().parent, random.Random(3)

    def on_small_disk(*words):
        state.rename(saved := tmp_path / "saved")
        state.mkdir()
        done = command(
            *words, before=["env", f"SAVED={saved}", f"ROOM={room}", *own_mounts, "sh", "-c", SMALL_DISK, "sh"]
        )
        state.rmdir()
        Path(saved).rename(state)
        if done.returncode == 9:
            pytest.skip("no small disk can be mounted here")
        return done

    for _ in range(60):
        history.say(" ".join(chance.randbytes(4).hex() for _ in range(200)))
    assert refuses(on_small_disk("index"))
    search = on_small_disk("search", "walrus", "--json")
    assert search.returncode == 0, search.stderr
    assert len(json.loads(search.stdout)["results"]) == 6
    assert "Use cents" in on_small_disk("memory").stdout
    for words in (["remember", "gotcha", "Disks fill"], ["forget", "t1", "--yes", "--no-refresh"]):
        assert (done := on_small_disk(*words)).returncode == 0 or refuses(done), done.stderr
        cli.run(*words)
    after = holdings(cli)
    assert (len(after[0]), len(after[0][history.name][2]), after[1]) == (5, 81, ["Disks fill", "Use cents"])
    assert cli("doctor", "--deep")["healthy"]
