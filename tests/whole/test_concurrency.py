import json
import os
import subprocess

import processes
from builders import COMMAND, Claude, holdings, wait_for_worker
from callimachus import core
from callimachus.store import fact_files, worker_flags


def test_eight_indexers_twenty_hooks_and_six_writers(home, repo, cli):
    logs = [Claude(home, f"t{number}", cwd=repo).ask(f"Why walrus {number}?").say("Tusks.") for number in range(30)]
    facts = [f"Fact number {number}" for number in range(6)]
    cli("remember", "gotcha", "Known before")
    jobs = [(["index"], "")] * 8 + [(["remember", "decision", fact], "") for fact in facts]
    for number, name in enumerate(["SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd"] * 4):
        event = {"hook_event_name": name, "session_id": f"t{number}", "cwd": str(repo), "prompt": "Why walrus 3?"}
        jobs.insert(number * 2 % len(jobs), (["hook", "--for", "claude-code"], json.dumps(event)))
    jobs += [(["tag", "t0", f"tag{number}"], "") for number in range(3)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    started = []
    for number, (words, event) in enumerate(jobs):
        started.append(subprocess.Popen([*COMMAND, *words], text=True, **pipes))
        started[-1].stdin.write(event)
        started[-1].stdin.flush()
        logs[number % 30].ask(f"Turn {number}")
    briefings = []
    for process, (_, event) in zip(started, jobs, strict=True):
        out, err = process.communicate()
        assert (err, process.returncode) == ("", 0)
        if "SessionStart" in event:
            briefings.append(out)
    assert ["Known before" in briefing for briefing in briefings] == [True] * 4
    wait_for_worker()

    threads, in_force = holdings(cli)
    assert {name: len(texts) for name, (_, _, texts) in threads.items()} == {log.name: log.count for log in logs}
    assert threads["t0"][1] == ["tag0", "tag1", "tag2"]
    assert (
        in_force == sorted(line["text"] for line in fact_files.read_fact_logs(str(repo))[0]) == [*facts, "Known before"]
    )
    logged = worker_flags.log_path().read_text().splitlines() if worker_flags.log_path().exists() else []
    # On a machine this loaded a hook may go on without the index, which it must never wait long for.
    assert [line for line in logged if "\tclaude-code\tBusy" not in line] == []
    assert cli("doctor", "--deep")["healthy"]
    for pid in processes.of_this_test():  # Nothing may stay behind.
        processes.wait_for_end(pid, 30)


def test_a_worker_starts_where_spawn_has_no_setsid(home, repo, monkeypatch):
    def old_library(*_, **__):
        raise NotImplementedError

    Claude(home, "one").ask("archive me")
    monkeypatch.setattr(os, "posix_spawn", old_library, raising=False)
    worker_flags.request(None)
    wait_for_worker()
    assert list(core.data_dir().glob("archive/*/*.gz"))
