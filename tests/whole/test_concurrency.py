import json
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from builders import COMMAND, Claude, holdings, wait_for_worker
from callimachus import core
from callimachus.store import worker_flags


def our_processes():
    """Others that have this test's folder in their environment, where the system shows that."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if os.fsencode(core.data_dir().parent) in path.read_bytes() and path.parent.name != str(os.getpid()):
                found.append(path.parent.name)
    return found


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
    processes = []
    for number, (words, event) in enumerate(jobs):
        processes.append(subprocess.Popen([*COMMAND, *words], text=True, **pipes))
        processes[-1].stdin.write(event)
        processes[-1].stdin.flush()
        logs[number % 30].ask(f"Turn {number}")
    ends = [(*process.communicate(), process.returncode) for process in processes]
    assert [end[1:] for end in ends] == [("", 0)] * len(jobs)
    assert ["Known before" in end[0] for end, job in zip(ends, jobs, strict=True) if "SessionStart" in job[1]] == [
        1
    ] * 4
    wait_for_worker()

    threads, in_force = holdings(cli)
    assert {name: len(texts) for name, (_, _, texts) in threads.items()} == {log.name: log.count for log in logs}
    assert threads["t0"][1] == ["tag0", "tag1", "tag2"]
    assert in_force == sorted(line["text"] for line in core.read_fact_logs(str(repo))[0]) == [*facts, "Known before"]
    logged = worker_flags.log_path().read_text().splitlines() if worker_flags.log_path().exists() else []
    # On a machine this loaded a hook may go on without the index, which it must never wait long for.
    assert [line for line in logged if "\tclaude-code\tBusy" not in line] == []
    assert cli("doctor", "--deep")["healthy"]
    deadline = time.monotonic() + 30
    while our_processes():
        assert time.monotonic() < deadline, our_processes()
        time.sleep(0.05)


def test_a_worker_starts_where_spawn_has_no_setsid(home, repo, monkeypatch):
    def old_library(*_, **__):
        raise NotImplementedError

    Claude(home, "one").ask("archive me")
    monkeypatch.setattr(os, "posix_spawn", old_library, raising=False)
    worker_flags.request(None)
    wait_for_worker()
    assert list(core.data_dir().glob("archive/*/*.gz"))
