"""Follow an imported name through the files that pass it on, perhaps under another name, to the one that defines it."""

import posixpath
from collections.abc import Iterator

from callimachus.symbols import imports, languages
from callimachus.symbols.cache import Code, SourceFile
from callimachus.symbols.records import DEFAULT, EVERYTHING, Call, Import
from callimachus.symbols.resolve import Origin, Site


def _files_of(code: Code, importer: SourceFile, module: str) -> list[SourceFile]:
    """The files that a module's name can mean. With no name, it is the importing file itself."""
    if not module:
        return [importer]
    paths = code.paths_of_module(imports.last_part(module, importer.path))
    meant = (path for path in paths if imports.means(module, importer.path, path, by_folder=False))
    return [file for file in map(code.file, meant) if file and languages.can_call(importer.language, file.language)]


def _origin(code: Code, importer: SourceFile, module: str, name: str) -> Origin | None:
    """Where a module's name is defined, if that is one place."""
    waiting = [(file, name) for file in _files_of(code, importer, module)]
    seen, found = set(), set()
    while waiting:
        file, name = waiting.pop()
        if (here := Origin(file.path, name)) in seen:
            continue
        seen.add(here)
        if any(each.name == name and not each.owner for each in file.definitions):
            found.add(here)
            continue
        for each in file.imports:
            if each.local in (name, EVERYTHING):
                there = name if each.local == EVERYTHING else each.name or DEFAULT
                waiting += [(source, there) for source in _files_of(code, file, each.module)]
    return found.pop() if len(found) == 1 else None


def site_of(code: Code, file: SourceFile, name: str, call: Call) -> Site:
    """A call, with the definition that its file's imports lead to, if they lead to one."""
    site = Site(file, name, call)
    each = site.import_of(call.receiver or name)
    if not each or call.is_variable or file.language.sees != "file":
        return site
    if call.receiver:
        module = posixpath.join(each.module, each.name).removesuffix("/")
        return site._replace(origin=_origin(code, file, module, name))
    return site._replace(origin=_origin(code, file, each.module, each.name or DEFAULT))


def _importing(code: Code, exporter: SourceFile, name: str) -> Iterator[tuple[SourceFile, Import]]:
    """The imports that may bring in what a file has under a name."""
    if name != DEFAULT:
        yield from ((file, each) for file in code.files_using(name) for each in file.imports if each.name == name)
        return
    for module in imports.module_names(exporter.path):
        for file in code.files_using(module):
            for each in file.imports:
                if each.name in ("", DEFAULT) and imports.means(each.module, file.path, exporter.path, by_folder=False):
                    yield file, each


def other_names(code: Code, name: str) -> set[str]:
    """The names that imports and exports anywhere give to things with a name."""
    waiting = [(file, each) for file in code.files_using(name) for each in file.imports if each.name == name]
    found, seen = set(), {("", name)}
    while waiting:
        file, each = waiting.pop()
        key = (file.path if each.local == DEFAULT else "", each.local)
        if key not in seen:
            seen.add(key)
            found.add(each.local)
            waiting += _importing(code, file, each.local)
    return found - {DEFAULT, EVERYTHING}
