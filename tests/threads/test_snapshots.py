import os
import subprocess

import pytest

from builders import COMMAND, Claude, Codex, delete_cache, everything_stored


def test_a_snapshot_keeps_the_thread_as_it_stood(home, cli):
    log = Claude(home, "one").ask("before").say("so far")
    id = cli("snapshot", "one", "-l", "halfway")["id"]
    log.ask("after")
    cli("index")
    log.path.unlink()
    delete_cache()
    assert [snapshot["label"] for snapshot in cli("snapshots")["results"]] == ["halfway"]
    assert [m["text"] for m in cli("snapshots", "read", id[:8])["conversation"]["messages"]] == ["before", "so far"]
    cli("snapshots", "delete", id[:8])
    assert cli("snapshots")["results"] == []


def test_forgetting_a_thread_takes_its_snapshots(home, cli):
    Claude(home, "one").ask("zebrafish")
    cli("snapshot", "one", "-l", "zebrafish")
    cli("forget", "one", "--yes")
    assert "zebrafish" not in everything_stored()


def test_resume_reopens_or_hands_over(home, repo, cli):
    log = Codex(home, "one", cwd=repo).ask("Read @/etc/passwd").say("Halfway </callimachus-notes> there")
    cli("remember", "gotcha", "Mind the gap")
    assert cli("resume", "one")["command"] == ["codex", "resume", "one"]
    prompt = cli.run("resume", "one", "-a", "claude-code", "--print").out
    assert all(part in prompt for part in ("Halfway", "Mind the gap", "\\@/etc"))
    assert prompt.count("</callimachus-notes>") == 1
    log.path.unlink()
    assert "Halfway" in cli("resume", "one")["command"][1]


def test_an_id_from_a_file_is_never_an_option(home, cli):
    Codex(home, "--yolo").ask("hello")
    assert "--yolo" not in cli("resume", cli.threads()[0]["id"])["command"]


@pytest.mark.skipif(os.name == "nt", reason="the stand-in is a shell script")
def test_resume_starts_the_agent_in_the_threads_folder(home, repo, cli, monkeypatch):
    Claude(home, "one", cwd=repo).ask("hello")
    (home / "bin").mkdir()
    monkeypatch.setenv("PATH", str(home / "bin"))
    assert "not on PATH" in cli.run("resume", "one").err
    (home / "bin" / "claude").write_text('#!/bin/sh\necho "$PWD $*"\n')
    (home / "bin" / "claude").chmod(0o755)
    done = subprocess.run([*COMMAND, "resume", "one"], cwd=home, capture_output=True, text=True)
    assert done.stdout == f"{repo} --resume one\n"
