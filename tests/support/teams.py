"""What the tests of a team share."""

import json
import subprocess

from builders import Claude, git

BRANCH = "callimachus-team"
CODE = "def retry(call):\n    attempts = min(requested_attempts, 5)\n    return call(attempts)\n"


def shop(home):
    return next(home.glob("shop-*"))


def capped(home, name="capper", days_ago=0.01):
    """A thread that writes a file in this machine's checkout."""
    log = Claude(home, name, shop(home), days_ago).ask("Webhook retries hit the provider rate limit")
    return log.edit(shop(home) / "src/retry.py", CODE).say("I capped the webhook retries at five.")


def objects_in(remote):
    """The content of every object that the remote has, whether a ref reaches it or not."""
    command = ["git", "-C", remote, "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.check_output(command).decode(errors="replace")


def files_in(remote):
    return git(remote, "ls-tree", "--name-only", BRANCH).split()


def parcel(id, text="A forged walrus", author="Mallory", **fields):
    message = {"id": "0" * 16, "role": "user", "at": 1_700_000_000_000, "text": text}
    thread = {"id": id, "source": "claude-code", "messages": [message], **fields}
    return {"v": 1, "author": author, "updated_at": 1, "threads": [thread]}


def plant(remote, entries):
    """Add files to the team's branch without Callimachus. A value is JSON, bytes, or a mode and those."""

    def run(*words, data):
        return subprocess.check_output(["git", "-C", remote, *words], input=data).decode().strip()

    has_branch = bool(git(remote, "branch", "--list", BRANCH))
    lines = git(remote, "ls-tree", BRANCH).splitlines() if has_branch else []
    for name, value in entries.items():
        mode, content = value if isinstance(value, tuple) else ("100644", value)
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        blob = run("hash-object", "-w", "--stdin", data=data)
        if mode == "40000":
            tree = run("mktree", data=f"100644 blob {blob}\ttombstones.jsonl\n".encode())
            lines.append(f"040000 tree {tree}\t{name}")
        else:
            lines.append(f"{mode} blob {blob}\t{name}")
    tree = run("mktree", data="".join(f"{line}\n" for line in lines).encode())
    git(remote, "update-ref", f"refs/heads/{BRANCH}", git(remote, "commit-tree", "-m", "Plant", tree))
