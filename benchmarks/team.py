"""Split a real history by its authors into separate homes, share it, and see what teammates find.

    python benchmarks/team.py HOME REPOSITORY QUESTIONS [--lines 100] [--keep FOLDER]

HOME holds Claude Code transcripts from folders under /Users/NAME, and truth.json as for commit_links.py. REPOSITORY is
the code's, and QUESTIONS is {"questions": [{"query", "threads": [native ids]}]}.

Each author gets a home with a clone at a path of its own, and shares all of their threads but one. Each line and each
question is tried in its author's home, and in another author's before and after that one's `team sync`.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from harness import CALLIMACHUS, isolated, size_of

SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
PRIVATE_FACT = "Vendor Quokka is going bankrupt"
UNSHARED = "An unshared narwhal"
CONTROL = "A shared walrus"


class Trial(NamedTuple):
    words: tuple[str, ...]
    threads: list[str]
    """The native ids of the right threads."""
    author: str
    asker: str


def git(*words: str | Path) -> str:
    return subprocess.run(["git", *words], capture_output=True, text=True, check=True, errors="replace").stdout


def run(*words: str | Path) -> Any:
    return json.loads(subprocess.run([CALLIMACHUS, *words, "--json"], stdout=subprocess.PIPE, check=True).stdout)


@contextmanager
def machine_of(author: str, work: Path) -> Iterator[Path]:
    with isolated(work / author, work / author / "state") as home, chdir(home / f"code-{author}"):
        yield home


def split(history: Path, repository: Path, work: Path) -> dict[str, str]:
    """Make each author's home, and return the author of each thread."""
    authors = {}
    for path in sorted(history.glob(".claude/projects/-Users-*/*.jsonl")):
        authors[path.stem] = author = re.findall(rb'"cwd":"/Users/([^/"]+)', path.read_bytes())[0].decode()
        folder = work / author / path.parent.relative_to(history)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / path.name)
    for author in set(authors.values()):
        with isolated(work / author):
            git("clone", "--quiet", "--shared", repository, work / author / f"code-{author}")
            git("config", "--global", "user.name", author)
            git("config", "--global", "user.email", f"{author}@example.com")
    return authors


def plant(home: Path, thread: str, text: str) -> None:
    """Add a prompt to the end of a real transcript."""
    [path] = home.glob(f".claude/projects/*/{thread}.jsonl")
    records = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    last = next(record for record in reversed(records) if record.get("type") in ("user", "assistant"))
    prompt = {name: last[name] for name in ("sessionId", "cwd", "timestamp")}
    prompt |= {"type": "user", "uuid": f"planted-{thread}", "parentUuid": last["uuid"]}
    with path.open("a") as file:
        file.write("\n" + json.dumps(prompt | {"message": {"role": "user", "content": text}}) + "\n")


def share(author: str, work: Path, remote: Path, asked_for: set[str]) -> tuple[int, str | None]:
    """Share all of an author's threads but one that no trial asks for. Returns how many, and the one kept back."""
    with machine_of(author, work) as home:
        threads = run("recent", "--project", ".", "-n", "10000")["results"]
        own = [thread["native_id"] for thread in threads if not thread["author"]]
        kept = next((id for id in own[1:] if id not in asked_for), None)
        if kept:
            plant(home, kept, UNSHARED)
        plant(home, own[0], f"{CONTROL}: use {SECRET}, and mind that {PRIVATE_FACT.lower()}.")
        run("remember", "gotcha", PRIVATE_FACT, "--private")
        run("team", "join", remote)
        return len(run("team", "share", *(id for id in own if id != kept), "--yes")["results"]), kept


def lines_with_known_threads(clone: Path, truth: dict[str, list[str]], count: int) -> Iterator[tuple[str, list[str]]]:
    """Random lines of Go whose commit's threads were recorded, each as FILE:LINE."""
    chance = random.Random(1)
    lines = [
        (name, number)
        for name in git("-C", clone, "ls-files", "*.go").split()
        for number, text in enumerate((clone / name).read_text("utf-8").split("\n"), 1)
        if text.strip()
    ]
    for name, number in chance.sample(lines, len(lines)):
        sha = git("-C", clone, "blame", "--porcelain", "-w", "-C", f"-L{number},{number}", "--", name)[:40]
        if sha in truth:
            yield f"{name}:{number}", truth[sha]
            if not (count := count - 1):
                return


def ranks(trials: list[Trial], work: Path, *, as_author: bool = False) -> list[int | None]:
    """For each trial, the place of the first right thread among the results."""
    found = []
    for trial in trials:
        with machine_of(trial.author if as_author else trial.asker, work):
            ids = [thread["native_id"] for thread in run(*trial.words)["results"]]
        found.append(next((place for place, id in enumerate(ids, 1) if id in trial.threads), None))
    return found


def report(label: str, trials: list[Trial], found: list[int | None]) -> None:
    for command in ("why", "search"):
        places = [place for trial, place in zip(trials, found, strict=True) if trial.words[0] == command]
        first, listed = places.count(1), sum(place is not None for place in places)
        print(f"{command:<7}{label:<24}first {first:>3}, in the first five {listed:>3}, of {len(places)}", flush=True)


def measure(args: argparse.Namespace, work: Path) -> None:
    authors = split(args.home, args.repository.resolve(), work)
    names = sorted(set(authors.values()))
    print(f"{len(authors)} threads of {len(names)} authors: {dict(Counter(authors.values()).most_common())}")
    truth = json.loads((args.home / "truth.json").read_text())["commits"]
    questions = json.loads(args.questions.read_text())["questions"]
    with machine_of(names[0], work):
        lines = list(lines_with_known_threads(Path.cwd(), truth, args.lines))
    asked: list[tuple[tuple[str, ...], list[str]]] = [(("why", place), threads) for place, threads in lines]
    asked += [(("search", question["query"], "-n", "5"), question["threads"]) for question in questions]
    chance, trials = random.Random(2), []
    for words, threads in asked:
        others = [name for name in names if name not in map(authors.get, threads)]
        trials.append(Trial(words, threads, authors[threads[0]], chance.choice(others)))

    for name in names:
        with machine_of(name, work):
            run("projects", "link", f"/Users/{name}", ".")
    report("in the author's home", trials, ranks(trials, work, as_author=True))
    report("a teammate's, before", trials, ranks(trials, work))
    remote = work / "threads.git"
    with isolated():
        git("init", "--quiet", "--bare", remote)
    shares = [share(name, work, remote, {id for trial in trials for id in trial.threads}) for name in names]
    for name in names:
        with machine_of(name, work):
            run("team", "sync")
    report("a teammate's, after", trials, ranks(trials, work))

    with isolated():
        held = git("-C", remote, "cat-file", "--batch-all-objects", "--batch").lower()  # Unpacked, reachable or not.
    kept = [id for _, id in shares if id]
    print(f"{sum(count for count, _ in shares)} threads shared and {len(kept)} kept back")
    print(f"the remote takes {size_of(remote) / 1e6:.1f} MB, and {len(held) / 1e6:.1f} MB unpacked")
    leaks = {
        "the secret": held.count(SECRET[4:].lower()),
        "the private fact": held.count("quokka"),
        "the unshared prompt": held.count(UNSHARED.lower()),
        "an unshared thread": sum(held.count(f'"native_id": "{id}"') for id in kept),
    }
    print(f"in its objects: the shared prompt {held.count(CONTROL.lower())} times, {leaks}")
    assert held.count(CONTROL.lower()) >= len(names) and not any(leaks.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("home", "repository", "questions"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--lines", type=int, default=100, help="how many lines to ask `why` about")
    parser.add_argument("--keep", type=Path, help="make the homes in this new folder, and leave them there")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(args, (args.keep or Path(folder)).resolve())


if __name__ == "__main__":
    main()
