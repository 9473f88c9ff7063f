"""Read an import statement's text, and tell whether a module's name can mean a file."""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from callimachus.symbols.records import DEFAULT, EVERYTHING, PACKAGE, Import

_QUOTED = r"""["'`<]([^"'`<>]*)["'`>]"""
_STANDS_FOR_ITS_FOLDER = ("__init__", "index", "mod", "lib")
_MEANS_THIS_PROJECT = ("@", "~", "#", "crate", "self", "super")
_LONGEST = 20_000
_DEFAULT_EXPORT = r"export\s+default\s+(?:async\s+|abstract\s+)?(?:function\b[\s*]*|class\s+|[\w.]+\()?([\w$]+)"


def _aliases(text: str) -> Iterator[tuple[str, str]]:
    """The names in a list such as `a, b as c`, each with what the file calls it."""
    for item in text.split(","):
        words = [word for word in item.replace(":", " as ").split() if word != "type"]
        if words:
            yield words[0], words[-1]


def _python(text: str) -> Iterator[Import]:
    text = " ".join(re.sub(r"#.*|[()\\]", " ", text).split())
    if text.startswith("import "):
        for module, local in _aliases(text.removeprefix("import ")):
            yield Import(local, module.replace(".", "/"), "")
        return
    source, _, names = text.removeprefix("from").replace(".import ", ". import ").partition(" import")
    source = source.strip()
    dots = len(source) - len(source.lstrip("."))
    start = "./" + "../" * (dots - 1) if dots else ""
    for name, local in _aliases(names):
        yield Import(local, start + source[dots:].replace(".", "/"), name)


def _without_comments(script: str) -> str:
    return re.sub(r"(?m)(?:^|\s)//.*|/\*[^*]{0,200}\*/", " ", script)


def _exported(text: str) -> Iterator[Import]:
    """What an `export` passes on from another module, or gives another name."""
    if default := re.match(_DEFAULT_EXPORT, text):
        yield Import(DEFAULT, "", default[1])
    elif start := re.match(r"export\s*(?:type\s*)?([{*])", text):
        text = _without_comments(text[start.start(1) :])
        source = re.search(_QUOTED, text)
        module = source[1] if source else ""
        if text.startswith("*"):
            alias = re.match(r"\*\s*as\s+([\w$]+)", text)
            yield Import(alias[1] if alias else EVERYTHING, module, "")
            return
        for name, local in _aliases(text[1:].partition("}")[0]):
            if module or name != local:
                yield Import(local, module, name)


def _script(text: str) -> Iterator[Import]:
    if re.match(r"export\b", text):
        yield from _exported(text)
        return
    text = _without_comments(text)
    if not (source := re.search(_QUOTED, text)):
        return
    clause = re.sub(r"^import\b|\bfrom\s*$|=\s*(?:require|await import)\(\s*$", "", text[: source.start()])
    whole, _, listed = clause.partition("{")
    for name, local in _aliases(listed.partition("}")[0]):
        yield Import(local, source[1], name)
    member = re.match(r"\)\.([\w$]+)", text[source.end() :])  # As in `require("./store").save`.
    for _, local in _aliases(whole):
        yield Import(local, source[1], member[1] if member else "")


def _go(text: str) -> Iterator[Import]:
    if own := re.match(r"package\s+(\w+)", text):
        yield Import(PACKAGE, "", own[1])
    elif source := re.search(_QUOTED, text):
        alias = text[: source.start()].strip()
        package = posixpath.basename(re.sub(r"[/.]v\d+$", "", source[1]))
        yield Import(EVERYTHING if alias == "." else alias or package, source[1], "")


def _dotted(text: str) -> Iterator[Import]:
    """Such as `import a.b.C as D`, `use a::{b, c::*}` and `using X = A.B`."""
    text = re.sub(r"//.*|;", " ", text)
    text = re.sub(r"^.*?\b(?:import|using|use)\s+(?:(?:static|function|const)\s+)?", "", text, count=1)
    alias, equals, path = text.partition("=")
    if equals:
        text = f"{path} as {alias}"
    prefixes = [""]
    for item, mark in re.findall(r"([^{},]*)([{},]|$)", re.sub(r"::|[.\\]", "/", text)):
        words = item.split()
        if mark == "{":
            prefixes.append(prefixes[-1] + "".join(words))
        elif words:
            module, _, name = (prefixes[-1] + words[0]).removesuffix("/self").strip("/").rpartition("/")
            yield Import(words[-1] if len(words) > 1 else name, module or name, name if module else "")
        if mark == "}" and len(prefixes) > 1:
            prefixes.pop()


def _whole_file(text: str) -> Iterator[Import]:
    if source := re.search(_QUOTED, text):
        start = "./" if text.startswith("require_relative") else ""
        yield Import(EVERYTHING, start + source[1], "")


_READERS: dict[str, Callable[[str], Iterator[Import]]] = {
    "python": _python,
    "script": _script,
    "go": _go,
    "dotted": _dotted,
    "whole file": _whole_file,
}


def read(style: str, statement: str) -> tuple[Import, ...]:
    """What a statement brings into its file."""
    return _read(style, statement[:_LONGEST])


@lru_cache(maxsize=1 << 10)  # Most files of a project begin with the same few statements.
def _read(style: str, statement: str) -> tuple[Import, ...]:
    return tuple(_READERS[style](statement))


def _without_suffix(path: str) -> str:
    return re.sub(r"\.(?:[cm]?[jt]sx?|h|hh|hpp|rb)$", "", path)


def last_part(module: str, importer: str) -> str:
    """The name of the file or folder that a module's name ends in."""
    if module.startswith("."):
        module = posixpath.normpath(posixpath.join(posixpath.dirname(importer), module))
    return posixpath.basename(_without_suffix(module))


def module_names(path: str) -> list[str]:
    """What the name of a module that means a file can end in: the file's name, and for some its folder's."""
    folder, _, file = path.rpartition("/")
    stem = file.rpartition(".")[0]
    return [stem, folder.rpartition("/")[2] or "."] if stem in _STANDS_FOR_ITS_FOLDER else [stem]


def means(module: str, importer: str, path: str, *, by_folder: bool) -> bool:
    """Whether the module that one file imports can be another file. With `by_folder`, a module may be a whole folder.

    No build file is read, so a name that is not relative is taken to mean any file whose path ends as it does.
    """
    folder, file = posixpath.split(posixpath.splitext(path)[0])
    places = [posixpath.join(folder, file)]
    if path.endswith(".go") and importer:
        places = [folder]  # Go imports only folders, and `store.go` often lies beside a package `store`.
    elif by_folder or file in _STANDS_FOR_ITS_FOLDER:
        places.append(folder)
    module = _without_suffix(module)
    if module.startswith("."):
        wanted = posixpath.normpath(posixpath.join(posixpath.dirname(importer), module))
        return any(wanted == (place or ".") for place in places)
    parts = [part for part in module.split("/") if part]
    is_ours = bool(parts) and parts[0] in _MEANS_THIS_PROJECT
    parts = [part for part in parts if part not in _MEANS_THIS_PROJECT]
    return any(_ends_alike(parts, place, importer, is_ours) for place in places if place)


def _ends_alike(parts: list[str], place: str, importer: str, is_ours: bool) -> bool:
    own = place.split("/")
    shared = min(len(parts), len(own))
    if not shared or parts[-shared:] != own[-shared:]:
        return False
    # One word, such as `json` or `errors`, is more likely a library than a file deep in the repository.
    is_near = own[:-1] in ([], ["src"], ["lib"]) or posixpath.dirname(place) == posixpath.dirname(importer)
    return len(parts) > 1 or is_ours or is_near
