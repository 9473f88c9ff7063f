"""Record and look at facts in the repository that is the working folder."""

from builders import git


def in_force(cli):
    memory = cli("memory")
    return sorted(fact["text"] for fact in memory["decisions"] + memory["gotchas"])


def decide(cli, text, *words):
    return cli("remember", "decision", text, *words)["id"]


def repo_text(repo):
    return "".join(p.read_text("utf-8") for p in repo.rglob("*") if p.is_file() and ".git" not in p.parts)


def commit(repo):
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Memory", "--allow-empty")
