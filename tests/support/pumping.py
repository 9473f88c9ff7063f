"""Find text on which one of the package's regular expressions takes more than linear time.

`python tests/support/pumping.py ROUNDS SEED` prints the slow ones. A text is a string that the pattern matches, cut
somewhere, with its last few characters repeated.
"""

import ast
import random
import re
import signal
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from re import _parser

import callimachus
from callimachus.text.redact import headers, labels, places, spans, tokens, values

PACKAGE = Path(callimachus.__file__).parent
METHODS = ("sub", "match", "search", "findall", "finditer", "split", "fullmatch")
SIZE = 30_000
PATIENCE = 0.5
"""CPU seconds. Most patterns need a thousandth of it, and a quadratic one several times as much."""
LETTERS = "aA1_ \n-./:\"'`<>[](){}=\\;|*#@é"


def patterns():
    """Each pattern's file, the pattern, and whether it is tried only at the start of a text."""
    for path in sorted(PACKAGE.rglob("*.py")):
        name, source = path.relative_to(PACKAGE).as_posix(), path.read_text("utf-8")
        if "import re\n" not in source and "compiled(" not in source:
            continue
        names = vars(import_module("callimachus." + name[:-3].replace("/", ".").removesuffix(".__init__")))
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in METHODS:
                direct = ast.unparse(node.func.value) == "re"
                with suppress(NameError):  # It is built from a local variable.
                    pattern = eval(ast.unparse(node.args[0] if direct else node.func.value), dict(names))
                    if direct:
                        flags = [arg for arg in map(ast.unparse, node.args) if re.fullmatch(r"re\.[A-Z]+", arg)]
                        pattern = re.compile(pattern, eval(flags[0]) if flags else 0)
                    if isinstance(pattern, re.Pattern) and isinstance(pattern.pattern, str):
                        yield name, pattern, node.func.attr if node.func.attr.endswith("match") else "findall"
    yield from redaction_patterns()


def redaction_patterns():
    """Those that search a whole text. The rest see a short piece of it, or start at one position."""
    searching = [
        *map(tokens.pattern_of, tokens.SHAPES),
        *(place.pattern for place in places.PLACES),
        *labels.HINTS.values(),
    ]
    searching += [spans._PRIVATE_KEY, places._DATA_BLOCK, places._DATA_ENTRY, places._SHORT_OPTION, headers._COOKIE]
    for pattern in searching:
        yield "text/redact", re.compile(pattern), "findall"
    for pattern in (labels.LABELLED, values._PLACEHOLDER, values._PATH, *(option for _, option in places.OPTIONS)):
        yield "text/redact", re.compile(pattern), "match"


def example(tree, chance):
    """Roughly a match: assertions are spelled out or left out at random."""
    text = ""
    for code, value in tree:
        kind = str(code)
        if kind == "LITERAL":
            text += chr(value)
        elif kind in ("ANY", "NOT_LITERAL", "IN"):
            one = re._compiler.compile(_parser.SubPattern(_parser.State(), [(code, value)]))
            text += chance.choice([letter for letter in LETTERS if one.match(letter)] or ["\ue200"])
        elif kind == "BRANCH":
            text += example(chance.choice(value[1]), chance)
        elif kind.endswith("REPEAT"):
            count = min(value[0] + chance.randrange(3), value[1])
            text += "".join(example(value[2], chance) for _ in range(count))
        elif kind in ("SUBPATTERN", "ATOMIC_GROUP") or (kind == "ASSERT" and chance.random() < 0.5):
            text += example(value if kind == "ATOMIC_GROUP" else value[-1], chance)
    return text


def pumps(pattern, chance, rounds):
    """A start, and what is repeated after it."""
    tree = _parser.parse(pattern.pattern, pattern.flags)
    for _ in range(rounds):
        if text := example(tree, chance):
            end = chance.randint(1, len(text))
            start = chance.choice([0, end - 1, chance.randrange(end)])
            yield text[:start], text[start:end]


def _too_slow(*_):
    raise TimeoutError


def slow_patterns(rounds, seed):
    signal.signal(signal.SIGVTALRM, _too_slow)
    for name, pattern, method in dict.fromkeys(patterns()):
        for start, unit in dict.fromkeys(pumps(pattern, random.Random(seed), rounds)):
            text = start + unit * (SIZE // len(unit)) + "\0 !\n\0"
            signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
            try:
                getattr(pattern, method)(text)
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            except TimeoutError:
                yield name, pattern.pattern, start, unit
                break


if __name__ == "__main__":
    for found in slow_patterns(int(sys.argv[1]), int(sys.argv[2])):
        print(found[0], ascii(found[1][:100]), *map(ascii, found[2:]), flush=True)
