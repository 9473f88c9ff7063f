"""Measure how many threads of vanished folders join their repository, with no links given.

    python benchmarks/project_grouping.py HOME COPIES

HOME holds the history and a `truth.json`, as `{"threads": {native id: {"repo": "OWNER/NAME"}}}`. COPIES holds a git
copy of each repository at `OWNER+NAME/repo`. Each is cloned, and Callimachus is run once in the clone. That is done
twice: with the copy's path as origin, and with the repository's address on GitHub. Nothing is fetched from there.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from harness import CALLIMACHUS, isolated


def run(folder: Path, *command: str | Path) -> str:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def report(label: str, truth: dict[str, str], clones: dict[str, Path], folder: Path) -> None:
    threads = json.loads(run(folder, CALLIMACHUS, "recent", "--limit", "100000", "--json"))["results"]
    repositories = defaultdict(set)
    missed: Counter[str] = Counter()
    right = 0
    for thread in threads:
        if repository := truth.get(thread["native_id"]):
            repositories[thread["project"]].add(repository)
            if thread["project"] == str(clones[repository]):
                right += 1
            else:
                missed[thread["project"]] += 1
    mixed = sum(len(names) > 1 for names in repositories.values())
    print(f"{label}: {right} of {len(truth)} ({right / len(truth):.1%}), {len(repositories)} projects, {mixed} mixed")
    for project, count in missed.most_common():
        print(f"  {count:4} {project}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("copies", type=Path)
    parser.add_argument("--state", type=Path, help="keep the archive and the index in this folder")
    args = parser.parse_args()
    truth = {id: each["repo"] for id, each in json.loads((args.home / "truth.json").read_text())["threads"].items()}
    with isolated(args.home, args.state), tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        clones = {repository: folder / repository for repository in sorted(set(truth.values()))}
        for repository, clone in clones.items():
            copy = args.copies.resolve() / repository.replace("/", "+") / "repo"
            run(folder, "git", "clone", "--quiet", "--shared", "--no-checkout", copy, clone)
            run(clone, "git", "read-tree", "HEAD")
            # A copy may lack its largest files, at which an ordinary checkout gives up.
            subprocess.run(["git", "checkout-index", "--all"], cwd=clone, capture_output=True)
            run(clone, CALLIMACHUS, "projects")
        report("origin is a path", truth, clones, folder)
        for repository, clone in clones.items():
            run(clone, "git", "remote", "set-url", "origin", f"https://github.com/{repository}.git")
            run(clone, CALLIMACHUS, "projects")
        report("origin is on GitHub", truth, clones, folder)


if __name__ == "__main__":
    main()
