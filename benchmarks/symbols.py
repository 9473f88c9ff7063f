"""Measure the symbol index: the first build, a question after one edit, and ten times the code. Unix only.

uv run benchmarks/symbols.py HOME FOLDER ... [--lines N] [--rounds N]

HOME holds a history, for the search to compare with. Source files are drawn at random from the folders into two
throwaway repositories, one with a tenth of the other's lines. Times are those of whole processes, which take turns.
"""

import argparse
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from callimachus.store import index
from callimachus.symbols import languages, source_files
from harness import CALLIMACHUS, isolated, peak_memory, seconds

PARSE_ONLY = """
import sys
from ast_grep_py import SgRoot
for line in sys.stdin:
    language, path = line.rstrip().split(" ", 1)
    with open(path, encoding="utf-8", errors="replace") as file:
        SgRoot(file.read(), language)
"""
NAME = "benchmark_target"
CALLING_FILES = 10


class Cost(NamedTuple):
    elapsed: float
    cpu: float


def cost(command: list[str], stdin: str = "") -> Cost:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    elapsed = seconds(command, stdin)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(elapsed, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def report(label: str, pairs: list[tuple[Cost, Cost]]) -> None:
    elapsed = statistics.median(ours.elapsed / other.elapsed for ours, other in pairs)
    cpu = statistics.median(ours.cpu / other.cpu for ours, other in pairs)
    own = statistics.median(ours.cpu for ours, _ in pairs)
    print(f"{label}: {elapsed:.2f} elapsed, {cpu:.2f} in CPU time ({own:.2f} CPU seconds)", flush=True)


def build(top: Path, folders: list[Path], lines: int) -> str:
    """Fill a repository with some lines of code, and return each file's language and path on a line."""
    found = [(folder, path) for folder in folders for path in sorted(folder.rglob("*")) if path.is_file()]
    random.Random(0).shuffle(found)
    listing, held = [], 0
    for folder, path in found:
        name, language = path.relative_to(folder.parent).as_posix(), languages.of_path(path.name)
        if held >= lines or not language or not source_files.is_own_code(name):
            continue
        text = source_files.text_of(path.read_bytes())
        if len(text) <= source_files.LARGEST and not source_files.is_generated(text):
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, top / name)
            listing.append(f"{language.name} {top / name}\n")
            held += text.count("\n")
    (top / "target.py").write_text(f"def {NAME}(): pass\n")
    for number in range(CALLING_FILES):
        (top / f"caller{number}.py").write_text(f"from target import {NAME}\n{NAME}({number})\n")
    for words in ("init", "-q"), ("add", "-f", "."):
        subprocess.run(["git", "-C", top, *words], check=True, capture_output=True)
    print(f"{top.name}: {held:,} lines in {len(listing):,} files")
    return "".join(listing)


def callers(top: Path) -> list[str]:
    return [CALLIMACHUS, "code", "callers", NAME, "--project", str(top)]


def drop_index() -> None:
    for path in index.folder().glob("symbols-*"):
        path.unlink()


def first_index(top: Path) -> Cost:
    drop_index()
    return cost(callers(top))


def after_an_edit(top: Path, listing: str) -> Cost:
    """Ask after adding a line to the file of median size."""
    files = sorted((Path(line.split(" ", 1)[1]) for line in listing.splitlines()), key=lambda path: path.stat().st_size)
    with files[len(files) // 2].open("a") as file:
        file.write("\n")
    return cost(callers(top))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--lines", type=int, default=300_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with isolated(args.home), tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large"), Path(folder, "small")
        in_large, in_small = build(large, args.folders, args.lines), build(small, args.folders, args.lines // 10)
        parsing = [sys.executable, "-c", PARSE_ONLY]
        rounds = [(cost(parsing, in_large), first_index(small), first_index(large)) for _ in range(args.rounds)]
        report("First index ÷ parsing alone", [(whole, parsed) for parsed, _, whole in rounds])
        report("First index ÷ that of a tenth", [(whole, tenth) for _, tenth, whole in rounds])
        drop_index()
        print(f"First index, peak memory: {peak_memory(callers(large)) / 1e6:.0f} MB", flush=True)
        search = [CALLIMACHUS, "search", "session state"]
        for command in [CALLIMACHUS, "index"], search, callers(small):
            seconds(command)
        rounds = [
            (cost(search), after_an_edit(small, in_small), after_an_edit(large, in_large))
            for _ in range(args.rounds * 3)
        ]
        report("Callers after an edit ÷ search", [(whole, searched) for searched, _, whole in rounds])
        report("Callers after an edit ÷ that in a tenth", [(whole, tenth) for _, tenth, whole in rounds])


if __name__ == "__main__":
    main()
