"""Questions about a checkout's code: what a file defines, what calls a name, and what a name calls."""

import os
from collections.abc import Iterator
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.symbols import imports, languages, reexports, resolve, source_files
from callimachus.symbols.cache import Code, SourceFile, Symbol
from callimachus.symbols.records import EXPRESSION, Definition
from callimachus.symbols.resolve import CERTAIN, POSSIBLE, UNLIKELY, Site, Verdict
from callimachus.text.frame import one_line
from callimachus.text.redact import redact

TOP_LEVEL = "(top level)"
CAVEAT = "Calls are matched by name, and types are not resolved."
_LONGEST_TEXT = 160
_MOST_CANDIDATES = 3
"""A call that could mean more definitions than this says little about any of them."""


class Place(TypedDict):
    name: str
    path: str
    """From the top of the repository."""
    line: int
    owner: str | None
    """The class or function that it is defined in."""


class Defined(Place):
    kind: str
    end_line: int


class Outlined(Defined):
    text: str
    """Its first line."""


class Caller(Place):
    """The definition that holds a call, with the line of the call."""

    match: str
    """certain, possible or unlikely: whether the call means what was asked for, and not another of that name."""
    reason: str
    test: bool
    text: str


class Callee(Defined):
    match: str
    reason: str
    called_at: list[int]
    """The lines of the calls."""


class Callers(TypedDict):
    definitions: list[Defined]
    results: list[Caller]
    omitted: int


class Callees(TypedDict):
    definitions: list[Defined]
    results: list[Callee]
    unresolved: list[str]
    """What it calls that is not defined here, or that could be too many things."""


class Judged(NamedTuple):
    site: Site
    verdict: Verdict


def _defined(path: str, definition: Definition) -> Defined:
    name, owner, kind, line, end_line, *_ = definition
    return {"name": name, "path": path, "line": line, "owner": owner or None, "kind": kind, "end_line": end_line}


def described(symbol: Symbol) -> Defined:
    return _defined(symbol.file.path, symbol.definition)


def _shown(lines: list[str], number: int) -> str:
    """A line of code as it may be shown. The file can have changed since it was read."""
    line = lines[number - 1] if number <= len(lines) else ""
    return one_line(redact(line[: _LONGEST_TEXT * 4]), _LONGEST_TEXT)


def in_full(folder: str, path: str) -> str:
    """A path that someone wrote in a folder. Answers give paths from the top of the checkout, so those work too."""
    here = os.path.abspath(os.path.join(folder, os.path.expanduser(path)))
    checkout = None if os.path.lexists(here) else core.find_checkout(folder)
    from_top = os.path.join(checkout.top, path) if checkout else here
    return from_top if os.path.lexists(from_top) else here


def name_in_full(folder: str, text: str) -> str:
    """A name that someone wrote in a folder. If it is `FILE:NAME` and that file is there, FILE is put from the top."""
    name = Name.parse(text)
    if not name.file or not os.path.isfile(path := in_full(folder, name.file)):
        return text
    top = source_files.top_of(folder)
    return f"{path_from_top(top, path)}:{name.full_name}"


def path_from_top(top: str, path: str) -> str:
    """The path from the top of a source file that is given by its full path. Any other file is refused."""
    real = core.normal_path(os.path.realpath(path))
    if not os.path.isfile(real):
        raise core.Failure(f"{path} is not a file", "name one source file")
    if not core.is_within(real, top):
        raise core.Failure(f"{path} is outside {top}", "give that file's own checkout as the project")
    if not languages.of_path(real):
        raise core.Failure(f"{path} is not in a language that is supported", f"those are {languages.labels()}")
    if os.path.getsize(real) > source_files.LARGEST:
        raise core.Failure(f"{path} is over {source_files.LARGEST >> 20} MB, so it is not read", "search it with grep")
    return real[len(top) :].lstrip("/")


def outline(top: str, path: str, *, minor: bool = False) -> list[Outlined]:
    """What a file defines, in order. It needs no index. With `minor`, constants and signatures are listed too."""
    from callimachus.symbols.parse import parse

    text, language = source_files.read(top, path), languages.of_path(path)
    assert language
    lines = text.split("\n")
    return [
        {**_defined(path, definition), "text": _shown(lines, definition.line)}
        for definition in parse(text, language).definitions
        if minor or definition.kind not in languages.MINOR_KINDS
    ]


class Name(NamedTuple):
    """A symbol as someone wrote it: `save`, `Store.save`, `store::save`, `save()` or `src/store.py:save`."""

    file: str
    qualifier: str
    last: str

    @classmethod
    def parse(cls, text: str) -> "Name":
        text = text.strip().removesuffix("()").replace("::", ".").replace("->", ".")
        file, _, name = text.rpartition(":")
        file, name = file.replace("\\", "/"), name.replace("\\", ".").lstrip(".")
        name = core.compiled(r"[(*)]").sub("", name)  # Go writes `(*Store).save`.
        qualifier, _, last = core.compiled(r"(?<=\w)#").sub(".", name).rpartition(".")
        return cls(file.removeprefix("./"), qualifier, last)

    @property
    def full_name(self) -> str:
        return f"{self.qualifier}.{self.last}" if self.qualifier else self.last

    def fits(self, path: str, definition: Definition) -> bool:
        """Whether it can mean a definition. A qualifier is its class, its module or namespace, or both."""
        if definition.name != self.last or not f"/{path}".endswith(f"/{self.file}" if self.file else ""):
            return False
        around = ".".join(filter(None, (definition.namespace, definition.owner)))
        if not self.qualifier or f".{around}".endswith(f".{self.qualifier}"):
            return True
        module = self.qualifier.removesuffix(f".{around}").removesuffix(f".{definition.owner}").replace(".", "/")
        return imports.means(f"crate/{module}", "", path, by_folder=True)


def lookup(code: Code, text: str) -> list[Symbol]:
    """The definitions that a name can mean, with those in tests last. There may be none."""
    name = Name.parse(text)
    found = [symbol for symbol in code.defined_as(name.last) if name.fits(symbol.file.path, symbol.definition)]
    if name.file:  # Otherwise `store.py:save` could never be told from `old/store.py:save` or `store.py:Store.save`.
        found = [symbol for symbol in found if symbol.file.path == name.file] or found
        found = [symbol for symbol in found if symbol.definition.full_name == name.full_name] or found
    return sorted(found, key=lambda symbol: symbol.is_test)


def find(code: Code, text: str) -> list[Symbol]:
    """The definitions that a name can mean. With none, the failure suggests what was meant."""
    if found := lookup(code, text):
        return found
    raise core.Failure(f"nothing named {text!r} is defined in {code.top}", _what_was_meant(code, text))


def _what_was_meant(code: Code, text: str) -> str:
    from difflib import get_close_matches

    paths, name = code.paths(), Name.parse(text)
    if not paths:
        return f"it has no code in a supported language: {languages.labels()}"
    file = name.file if name.last.isdecimal() else text.removeprefix("./")
    if files := [path for path in paths if f"/{path}".endswith(f"/{file}")]:
        return f"that is a file, whose names `callimachus code outline {files[0]}` lists"
    close = [f"{symbol.file.path}:{symbol.definition.full_name}" for symbol in code.defined_as(name.last)[:3]]
    close = close or get_close_matches(name.last, code.all_names(), 3, 0.75)
    return f"did you mean {' or '.join(close)}?" if close else "`callimachus code outline FILE` lists a file's names"


def _sites(code: Code, name: str) -> Iterator[Site]:
    """Every call of a name, also under the names that imports give it."""
    for file in code.files_using(name):
        for local in dict.fromkeys([name, *(each.local for each in file.imports if each.name == name)]):
            calls = (call for call in code.calls_of(file, local) if local == name or not call.receiver)
            sites = (reexports.site_of(code, file, local, call) for call in calls)
            yield from (site for site in sites if not site.origin or site.origin.name == name)
    for other in sorted(reexports.other_names(code, name)):
        for file in code.files_using(other):
            sites = (reexports.site_of(code, file, other, call) for call in code.calls_of(file, other))
            yield from (site for site in sites if site.origin and site.origin.name == name)


def _one_a_line(calls: list[Judged]) -> list[Judged]:
    """The likeliest call on each line."""
    best: dict[tuple[str, int], Judged] = {}
    for judged in sorted(calls, key=lambda judged: judged.verdict.rank):
        best.setdefault((judged.site.file.path, judged.site.call.line), judged)
    return list(best.values())


def _classes_made_by(targets: list[Symbol]) -> dict[str, list[Symbol]]:
    """By name, the classes whose constructors are among some definitions."""
    found: dict[str, list[Symbol]] = {}
    for file, position in targets:
        if file.definitions[position].name == file.language.constructor:
            for number, each in enumerate(file.definitions):
                if each.kind == languages.CLASS and each.full_name == file.definitions[position].owner:
                    found.setdefault(each.name, []).append(Symbol(file, number))
    return found


def calls_to(code: Code, targets: list[Symbol]) -> list[Judged]:
    """The calls that may mean any of some definitions with one name. Those that surely mean another are left out.

    A call of a class counts for its constructor, and a line counts once.
    """
    groups = [targets, *_classes_made_by(targets).values()]
    return _one_a_line([judged for group in groups for judged in _calls_by_name(code, group)])


def _calls_by_name(code: Code, targets: list[Symbol]) -> list[Judged]:
    name = targets[0].definition.name
    candidates, wanted = code.defined_as(name), {target.key for target in targets}
    found = []
    for site in _sites(code, name):
        verdicts = resolve.verdicts(site, candidates)
        own = (verdict for each, verdict in zip(candidates, verdicts, strict=True) if each.key in wanted)
        best = min(own, key=lambda verdict: verdict.rank)
        if best.match != UNLIKELY or all(verdict.match != CERTAIN for verdict in verdicts):
            found.append(Judged(site, best))
    return found


def as_callers(code: Code, calls: list[Judged]) -> list[Caller]:
    """Calls in the form in which they are shown."""
    lines = {path: source_files.read(code.top, path).split("\n") for path in {site.file.path for site, _ in calls}}
    return [
        {
            "name": site.caller.definition.name if site.caller else TOP_LEVEL,
            "path": site.file.path,
            "line": site.call.line,
            "owner": (site.caller and site.caller.definition.owner) or None,
            "match": verdict.match,
            "reason": verdict.reason,
            "test": site.is_test,
            "text": _shown(lines[site.file.path], site.call.line),
        }
        for site, verdict in calls
    ]


def likeliest_first(judged: Judged) -> tuple[int, int, bool, str, int]:
    """The order of calls: by how surely they match, then those outside tests, then by place."""
    site, verdict = judged
    match, distance = verdict.rank
    return match, distance if verdict.match == POSSIBLE else 0, site.is_test, site.file.path, site.call.line


def callers(code: Code, text: str, limit: int | None = None) -> Callers:
    """What calls a name. One that is only used here, such as a library's, has callers too."""
    name = Name.parse(text)
    if targets := lookup(code, text):
        calls = calls_to(code, targets)
    else:
        verdict = Verdict(POSSIBLE, "no indexed file defines it")
        sites = () if name.file else _sites(code, name.last)
        calls = [
            Judged(site, verdict)
            for site in sites
            if f".{site.call.receiver}".endswith(name.qualifier and f".{name.qualifier}")
        ]
        if not (calls := _one_a_line(calls)):
            find(code, text)
    shown = sorted(calls, key=likeliest_first)[:limit]
    return {
        "definitions": list(map(described, targets)),
        "results": as_callers(code, shown),
        "omitted": len(calls) - len(shown),
    }


def _sites_within(code: Code, symbol: Symbol) -> list[Site]:
    """The calls in a definition and in those nested in it, in order."""
    file, whole = symbol.file, symbol.definition
    held = {symbol.position} | {
        position
        for position, inner in enumerate(file.definitions)
        if whole.line <= inner.line <= whole.end_line and f"{inner.owner}.".startswith(f"{whole.full_name}.")
    }
    sites = (
        reexports.site_of(code, file, name, call)
        for name, calls in code.calls_in(file).items()
        for call in calls
        if call.caller in held
    )
    return sorted(sites, key=lambda site: site.call.line)


def _meant_by(code: Code, site: Site) -> list[tuple[Symbol, Verdict]]:
    """The few definitions that a call most likely means."""
    each = None if site.call.receiver else site.import_of(site.name)
    candidates = code.defined_as(site.origin.name if site.origin else (each and each.name) or site.name)
    judged = list(zip(candidates, resolve.verdicts(site, candidates), strict=True))
    best = min((verdict.rank for _, verdict in judged), default=None)
    likely = [(symbol, verdict) for symbol, verdict in judged if verdict.rank == best and verdict.match != UNLIKELY]
    return likely if len(likely) <= _MOST_CANDIDATES or likely[0][1].match == CERTAIN else []


def callees(code: Code, text: str) -> Callees:
    """What a name calls, each with the place of its definition."""
    targets = find(code, text)
    found: dict[tuple[str, int], Callee] = {}
    unresolved: dict[str, None] = {}
    for site in (site for target in targets for site in _sites_within(code, target)):
        meant = _meant_by(code, site)
        if not meant:
            receiver = site.call.receiver.replace(EXPRESSION, "")
            unresolved[f"{receiver}.{site.name}" if site.call.receiver else site.name] = None
        for symbol, (match, reason, _) in meant:
            callee = found.setdefault(
                symbol.key, {**described(symbol), "match": match, "reason": reason, "called_at": []}
            )
            if site.call.line not in callee["called_at"]:
                callee["called_at"].append(site.call.line)
            if match == CERTAIN:
                callee["match"], callee["reason"] = match, reason
    results = sorted(found.values(), key=lambda callee: callee["match"] != CERTAIN)
    return {"definitions": list(map(described, targets)), "results": results, "unresolved": list(unresolved)}


def top_level(file: SourceFile) -> list[Symbol]:
    """The definitions of a file that other files can call."""
    functions = {each.full_name for each in file.definitions if each.kind in (languages.FUNCTION, languages.METHOD)}
    return [Symbol(file, position) for position, each in enumerate(file.definitions) if each.owner not in functions]
