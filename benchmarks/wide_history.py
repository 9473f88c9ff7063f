"""What the benchmarks that replay the wide history share."""

import json
from pathlib import Path

from callimachus import core
from callimachus.threads import projects


def folder_of(repository: str) -> str:
    """An empty folder that stands for a repository."""
    return str(core.private_dir(core.cache_dir() / "repositories" / repository))


def link_repositories(home: Path) -> None:
    """Make each repository that the history's truth.json names one project, whatever folders its threads ran in."""
    truth = json.loads((home / "truth.json").read_text())["threads"]
    for cwd, repository in {thread["cwd"]: thread["repo"] for thread in truth.values()}.items():
        projects.link(cwd, folder_of(repository))
