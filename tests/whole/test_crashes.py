"""kill -9 at seeded points. The run after it must leave what a run that was never killed leaves.

TEST_KILLS sets how many points are tried for each command.
"""

import os
import random
import shutil
import subprocess
import sys

import pytest

from builders import ROOT, Claude, Codex, everything_stored, git, holdings
from callimachus.store import fact_files, index, vectors

KILLS = int(os.environ.get("TEST_KILLS", 8))


@pytest.fixture
def history(home, repo):
    one = Claude(home, "one", cwd=repo).ask("Why the walrus?").run("make", "ok").say("For its tusks.")
    one.fork(home, "fork").ask("And the okapi?")
    return Codex(home, "two", cwd=repo).ask("Bake a sponge").say("Twenty minutes.")


@pytest.fixture
def survives(tmp_path, tmp_path_factory, repo, cli):
    saved = tmp_path_factory.mktemp("saved") / "all"

    def run(step, words):
        os.chdir(saved.parent)
        shutil.rmtree(tmp_path, onerror=lambda remove, path, _: (os.chmod(path, 0o700), remove(path)))
        shutil.copytree(saved, tmp_path, symlinks=True)
        os.chdir(repo)
        command = [sys.executable, ROOT / "tests/support/killed.py", str(step), *words]
        return subprocess.run(command, capture_output=True, text=True)

    def survives(*words, also=lambda: None, kills=KILLS):
        def state():
            return holdings(cli), cli.found("walrus okapi sponge"), git(repo, "status", "--porcelain", "-uall"), also()

        shutil.copytree(tmp_path, saved, symlinks=True)
        steps, clean = int(run(0, words).stdout.split()[-1]), state()
        for step in random.Random(1).sample(range(1, steps), min(kills, steps - 1)):
            run(step, words)
            again = cli.run(*words)
            assert again.status == 0 or words[0] == "forget", (step, again.err)  # It may have nothing left to find.
            assert state() == clean, step
            assert cli("doctor", "--deep")["healthy"], step
        return clean

    return survives


def test_a_first_index(history, survives):
    assert len(survives("index")[0][0]) == 3


def test_an_index_of_an_appended_turn(history, survives, cli):
    cli("index")
    history.ask("And a pie?").say("Forty.")
    assert survives("index")[0][0]["two"][2] == ["Bake a sponge", "Twenty minutes.", "And a pie?", "Forty."]


def test_remember(history, survives, repo, cli):
    first = cli("remember", "decision", "Use cents")["id"]
    cli("remember", "decision", "Use UTC")

    def shared():
        return sorted(line["text"] for line in fact_files.read_fact_logs(str(repo))[0])

    assert survives("remember", "decision", "Use pence", "--replaces", first, also=shared)[0][1] == [
        "Use UTC",
        "Use pence",
    ]


def test_forgetting_a_thread(history, survives, cli):
    cli("snapshot", "one")
    assert not survives("forget", "one", "--yes", also=lambda: "walrus" in everything_stored())[-1]


def test_forgetting_a_fact(history, survives, repo, cli):
    id = cli("remember", "decision", "Feed the narwhal")["id"]
    cli("agents")

    def is_anywhere():
        files = [repo / "AGENTS.md", *repo.glob(".callimachus/memory/*")]
        return "narwhal" in everything_stored() or any(b"narwhal" in path.read_bytes() for path in files)

    assert not survives("forget", id, "--yes", also=is_anywhere)[-1]


@pytest.mark.parametrize("through", ["folder", "git"])
def test_sync(through, history, survives, home, tmp_path, cli):
    target = tmp_path / "target"
    if through == "git":
        git(tmp_path, "init", "-q", "--bare", target)

    def on_machine(name, action):
        with pytest.MonkeyPatch.context() as patch:
            (tmp_path / name).mkdir(exist_ok=True)
            for variable in ("HOME", "USERPROFILE", "CALLIMACHUS_HOME"):
                patch.setenv(variable, str(tmp_path / name))
            cli("sync", target)
            return action()

    cli("sync", target)
    Claude(tmp_path / "other", "far").ask("A far okapi")
    on_machine("other", lambda: (cli("forget", "one", "--yes"), cli("sync")))
    history.ask("And a pie?")
    clean = survives("sync", also=lambda: on_machine("third", lambda: holdings(cli)))
    assert set(clean[0][0]) == {"far", "fork", "two"}
    assert clean[-1] == clean[0]


def test_embed(history, survives, with_model):
    def stored_vectors():
        with vectors.opened() as db:
            return sorted(index.rows(db, "SELECT t.id, c.vector FROM threads t JOIN chunks c ON c.id >> 20 = t.no"))

    assert survives("embed", "--no-download", also=stored_vectors, kills=KILLS // 2)[-1]
