"""Compare our definitions and calls with those of the language's own parser, for Python and Go.

uv run benchmarks/symbols_agreement.py [FOLDER ...] [--go PATH] [--show N]

With no folder it reads Python's standard library. An item agrees if its name and the line of that name are the same,
and for a definition its owner and last line too. Files that the language's own parser refuses are left out.
"""

import argparse
import ast
import json
import os
import subprocess
import sysconfig
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from callimachus.symbols import languages, source_files
from callimachus.symbols.parse import parse


class Item(NamedTuple):
    what: str
    name: str
    line: int
    end_line: int = 0


def python_items(node: ast.AST, owner: str = "") -> Iterator[Item]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield Item("definitions", owner + node.name, node.lineno, node.end_lineno or 0)
        owner += f"{node.name}."
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name | ast.Attribute):
        name = node.func.id if isinstance(node.func, ast.Name) else node.func.attr
        yield Item("calls", name, node.func.end_lineno or 0)
    for child in ast.iter_child_nodes(node):
        yield from python_items(child, owner)


def by_python(paths: list[Path]) -> Iterator[tuple[Path, list[Item]]]:
    for path in paths:
        try:
            yield path, list(python_items(ast.parse(path.read_bytes())))
        except (SyntaxError, ValueError, RecursionError):
            continue


def by_go(paths: list[Path], go: str) -> Iterator[tuple[Path, list[Item]]]:
    if not paths:
        return
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(
            [go, "run", str(Path(__file__).with_suffix(".go"))],
            input="".join(f"{path}\n" for path in paths),
            env={"PATH": os.environ["PATH"], "HOME": home, "CGO_ENABLED": "0", "GOTOOLCHAIN": "local"},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
    for path, items in json.loads(done.stdout).items():
        yield Path(path), [Item(*item) for item in items]


def by_us(path: Path) -> Iterator[Item]:
    language = languages.of_path(path.name)
    assert language
    parsed = parse(source_files.text_of(path.read_bytes()), language)
    for each in parsed.definitions:
        if each.kind not in languages.MINOR_KINDS:
            yield Item("definitions", each.full_name, each.line, each.end_line)
    for name, calls in parsed.calls.items():
        yield from (Item("calls", name, call.line) for call in calls)


def report(label: str, files: Iterator[tuple[Path, list[Item]]], show: int) -> None:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    differences, read = [], 0
    for path, items in files:
        read += 1
        theirs, ours = Counter(items), Counter(by_us(path))
        for side, found in ("both", theirs & ours), ("missed", theirs - ours), ("extra", ours - theirs):
            for item in found.elements():
                counts[item.what][side] += 1
                if side != "both":
                    differences.append(f"  {side} {path}: {item}")
    for what, count in counts.items():
        both, theirs_total, ours_total = count["both"], count["both"] + count["missed"], count["both"] + count["extra"]
        print(
            f"{label}, {read:,} files, {what}: we find {both / max(theirs_total, 1):.2%} of its {theirs_total:,}, "
            f"and it finds {both / max(ours_total, 1):.2%} of our {ours_total:,}"
        )
    if show:
        print("\n".join(differences[:: max(len(differences) // show, 1)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[Path(sysconfig.get_path("stdlib"))])
    parser.add_argument("--go", default="go", help="the go command")
    parser.add_argument("--show", type=int, default=0, metavar="N", help="print about N of the differences")
    args = parser.parse_args()
    paths = sorted(
        path
        for folder in args.folders
        for path in folder.rglob("*")
        if path.is_file() and source_files.is_own_code(path.relative_to(folder).as_posix())
    )
    report("Python", by_python([path for path in paths if path.suffix == ".py"]), args.show)
    report("Go", by_go([path for path in paths if path.suffix == ".go"], args.go), args.show)


if __name__ == "__main__":
    main()
