"""Count the lines of ordinary library code that redaction changes, and the made-up secrets that it removes.

    python benchmarks/redaction.py FOLDER... [--show]

Each FOLDER holds installed libraries. Their Python, JavaScript and Go files are read, apart from tests and minified
files. To measure another version, run this with that version's Python and name its --module.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
import secret_shapes

LANGUAGES = {".py": "Python", ".js": "JavaScript", ".go": "Go"}
TEST_FOLDERS = {"test", "tests", "testdata", "__tests__"}
LONGEST_LINE = 2000


def library_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        is_test = path.stem.endswith("_test") or not TEST_FOLDERS.isdisjoint(path.relative_to(folder).parts)
        if path.suffix in LANGUAGES and path.is_file() and not is_test:
            yield path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--show", action="store_true", help="print each line that is changed")
    parser.add_argument("--module", default="callimachus.text.redact", help="the module that has `redact`")
    args = parser.parse_args()
    redact = import_module(args.module).redact
    read: Counter[str] = Counter()
    changed: Counter[str] = Counter()
    for path in (path for folder in args.folders for path in library_files(folder)):
        text = path.read_text("utf-8", "replace")
        lines = text.split("\n")
        if max(map(len, lines)) > LONGEST_LINE:
            continue
        lost = Counter(lines) - Counter(redact(text).split("\n"))
        read[LANGUAGES[path.suffix]] += len(lines)
        changed[LANGUAGES[path.suffix]] += lost.total()
        if args.show:
            for line in lost:
                print(f"{path.name}: {line.strip()[:130]}")
    for language, count in read.items():
        print(f"{language}: {changed[language]} of {count:,} lines changed")
    for name, shapes in secret_shapes.SETS.items():
        removed = sum(secret_shapes.is_removed(shape, redact) for shape in shapes)
        print(f"{name}: {removed} of {len(shapes)} secrets removed")


if __name__ == "__main__":
    main()
