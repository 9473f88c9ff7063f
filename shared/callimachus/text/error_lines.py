"""Find the errors in a command's output, and reduce each to a signature that ignores paths, numbers and ids."""

from __future__ import annotations

import re

from callimachus.text.error_words import HINTS

USAGE = r"(?:[\w./-]+: )?(?i:unknown|unrecognized|illegal|invalid) (?:shorthand )?(?:flag|option|command)\b"
"""How a program begins to say that it was called wrongly."""
_ERROR = (
    r"(?:E +|Caused by: |Uncaught |Exception in thread \S+ )?(?P<a>[\w.$]*(?:Error|Exception)(?: \[\w+\])?: .+)"
    r"|(?P<b>--- FAIL: \S+).*|FAILED \S+(?: - (?P<c>.+))?"
    r"|(?:[\w./\\-]+(?::\d+){0,2}: |\S+\(\d+,\d+\): |\[[\w:-]+\] |npm |remote: )?"
    r"(?P<d>(?:(?i:error|fatal(?: error)?|panic)(?:\[\w+\]| [A-Z]+\d+)?:|ERROR\b|ERR!|\*\*\*) .+)"
    r"|(?:vet: )?[\w./\\-]+\.go:\d+:\d+: (?P<e>.+)"
    r"|(?:\S+ ){0,3}?(?P<f>(?:\S+: )?(?:command not found|[Pp]ermission denied|Connection refused)(?:[: ].*)?"
    r"|\S+: not found)"
    rf"|(?P<g>{USAGE}.+)|! +(?P<h>\[(?:remote )?rejected\] .+)"
)
_ROUTINE = (
    r"--- FAIL|\.\w{1,5}(?::\d+){1,2}: |\(\d+,\d+\): |(?i:error)(?:\[\w+\]| [A-Z]+\d+):|\bexpect\(|(?i:assert)"
    r"|\b(?:Syntax|Indentation|Name|UnboundLocal|Reference|Type|Attribute|Index|ZeroDivision|NullPointer)E"
    r"|^FAILED |panic: runtime error|Timeout of \d|[Tt]est timed out|\b(?:clippy|eslint|lint)/"
    # These only sum up a failure, whatever its cause was.
    r"|exited with|exit (?:code|status)|could not compile|failed to push some refs|^make\S* \*\*\*|ELIFECYCLE"
)
_OF_THE_MACHINE = r"(?i)operation not permitted|permission denied|missing go\.sum|command not found|connection refused"
_VARYING = (
    r"(?<=rejected\]) +\S+ -> \S+|\w+://\S+|(?<![\w])[\w.~@-]*[/\\][\w./\\@~+-]+|\b[\w-]+\.[a-z]{1,4}(?=:\d)"
    r"|\b(?=[a-f-]*\d)[0-9a-f-]{7,}\b|0x[0-9a-f]+|(?<![a-z\d])\d[\d.]*[a-z]{0,2}\b"
)
_GENERIC = frozenset(
    """a an and at be been build command code compilation could directory due error errors err exception exit exited
    fail failed failure fatal file for found has in is job no non not npm occurred of or panic previous process run
    script see some status such task test tests the this to unknown with zero assertionerror assert make above log
    details elifecycle abort aborting""".split()
)
_LONGEST = 240
_MOST = 5


def signature(line: str) -> str:
    return " ".join(re.sub(r"(?:\W*_)+\W*(?!\w)", " ", re.sub(_VARYING, "_", line.lower())).split())


def errors_in(output: str, *, routine: bool = True) -> dict[str, str]:
    """By signature, the first few lines that report something particular. A traceback is its exception line.

    Without `routine`, what compilers, linters and assertions say about the code being written is left out: the same
    words have another cause each time.
    """
    found: dict[str, str] = {}
    hints = list(filter(output.__contains__, HINTS))
    for line in output.split("\n") if hints else ():
        if any(map(line.__contains__, hints)):
            line = re.sub(r"\x1b\[[\d;]*m", "", line[: _LONGEST * 2]).strip()[:_LONGEST]
            if (match := re.fullmatch(_ERROR, line)) and match.lastgroup:
                text = match[match.lastgroup]
                mark = signature(text)
                if _is_particular(mark) and not text.endswith(("{", "(", ",", ";")):  # Those end lines of code.
                    if routine or not _is_routine(line):
                        found.setdefault(mark, text)
                    if len(found) == _MOST:
                        break
    return found


def _is_routine(line: str) -> bool:
    return bool(re.search(_ROUTINE, line)) and not re.search(_OF_THE_MACHINE, line)


def _is_particular(mark: str) -> bool:
    telling = [word for word in re.findall(r"[^\W\d_][\w.-]*", mark) if word.rstrip(".") not in _GENERIC]
    named = mark.startswith("--- fail") or "not found" in mark
    return len(telling) >= (1 if named else 2)
