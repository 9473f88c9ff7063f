"""Judge which definition a call means. Types are not known, so this goes by scope, imports and the receiver's name."""

import posixpath
from typing import NamedTuple

from callimachus.symbols import imports, languages, source_files
from callimachus.symbols.cache import SourceFile, Symbol
from callimachus.symbols.languages import CLASS, FUNCTION, METHOD, SIGNATURE, TYPE
from callimachus.symbols.records import EVERYTHING, PACKAGE, SELF, Call, Import

CERTAIN, POSSIBLE, UNLIKELY = MATCHES = "certain", "possible", "unlikely"
_SAME_CLASS = "same class"


class Verdict(NamedTuple):
    match: str
    reason: str
    distance: int = 0
    """Among verdicts with one match, the lowest wins: an inner scope hides an outer one."""

    @property
    def rank(self) -> tuple[int, int]:
        return MATCHES.index(self.match), self.distance


class Origin(NamedTuple):
    """Where an imported name is defined, and as what."""

    path: str
    name: str


class Site(NamedTuple):
    """A call, and where it is."""

    file: SourceFile
    name: str
    """The name as it is written there, which an import may have changed."""
    call: Call
    origin: Origin | None = None

    @property
    def caller(self) -> Symbol | None:
        return Symbol(self.file, self.call.caller) if self.call.caller >= 0 else None

    @property
    def scope(self) -> str:
        """The full name of the definition that holds the call."""
        return self.caller.definition.full_name if self.caller else ""

    @property
    def is_test(self) -> bool:
        return self.caller.is_test if self.caller else source_files.is_test(self.file.path)

    def import_of(self, local: str) -> Import | None:
        return next((each for each in self.file.imports if each.local == local), None)


def verdicts(site: Site, candidates: list[Symbol]) -> list[Verdict]:
    """How likely a call is to mean each of the definitions that have its name."""
    found = [_judge(site, candidate) for candidate in candidates]
    if not found:
        return found
    winner, best = min(zip(candidates, found, strict=True), key=lambda pair: pair[1].rank)
    if best.match != CERTAIN:
        return found
    for position, (candidate, verdict) in enumerate(zip(candidates, found, strict=True)):
        if verdict.rank == best.rank:
            continue
        if best.reason == _SAME_CLASS and verdict.match == POSSIBLE and _extends(candidate, winner):
            found[position] = Verdict(POSSIBLE, f"it overrides {winner.definition.full_name}")
        else:
            found[position] = Verdict(UNLIKELY, f"it means the one in {winner.file.path}")
    return found


def _extends(symbol: Symbol, other: Symbol) -> bool:
    """Whether the class of one definition names that of another among its bases."""
    return other.definition.class_name in symbol.definition.bases.split()


def _judge(site: Site, target: Symbol) -> Verdict:
    if not languages.can_call(site.file.language, target.file.language):
        return Verdict(UNLIKELY, "it is in another language")
    if site.origin == (target.file.path, target.definition.full_name):
        return Verdict(CERTAIN, "imported", 1)
    if not site.call.receiver:
        return _variable(site, target) if site.call.is_variable else _bare_name(site, target)
    if site.call.receiver == SELF:
        return _on_self(site, target)
    if site.call.receiver == site.file.language.word_for_base:
        return _on_base(site, target)
    return _on_receiver(site, target)


def _is_member(target: Symbol) -> bool:
    definition = target.definition
    return definition.kind == METHOD or (definition.kind == SIGNATURE and bool(definition.owner))


def _is_inside(scope: str, owner: str) -> bool:
    return f"{scope}.".startswith(f"{owner}.")


def _shares_folder(site: Site, target: Symbol) -> bool:
    return posixpath.dirname(site.file.path) == posixpath.dirname(target.file.path)


def _brings(site: Site, module: str, target: Symbol) -> bool:
    by_folder = site.file.language.sees == "folder"
    return imports.means(module, site.file.path, target.file.path, by_folder=by_folder)


def _brings_as_module(site: Site, each: Import, target: Symbol) -> bool:
    """`from a import b` may name a module as well as something in one."""
    return _brings(site, posixpath.join(each.module, each.name).removesuffix("/"), target)


def _variable(site: Site, target: Symbol) -> Verdict:
    """A script often takes functions out of an object, as in `const { save } = useStore()`."""
    if site.file.language.family == "script" and target.definition.owner:
        return Verdict(POSSIBLE, f"the variable {site.name} may hold it", 2)
    return Verdict(UNLIKELY, f"{site.name} is a variable there")


def _package_of(file: SourceFile) -> str:
    """A Go file's package. It is empty in any other language."""
    return next((each.name for each in file.imports if each.local == PACKAGE), "")


def _bare_name(site: Site, target: Symbol) -> Verdict:
    definition, language = target.definition, site.file.language
    is_same_file = site.file.path == target.file.path
    is_constructor = definition.class_name == definition.name and _is_member(target)
    if _is_member(target) and not is_constructor:
        if language.implicit_self and _is_inside(site.scope, definition.owner):
            return Verdict(CERTAIN, _SAME_CLASS, -definition.owner.count(".") - 1 if is_same_file else 0)
        if (each := site.import_of(site.name)) and _brings(site, each.module, target):
            return Verdict(CERTAIN, "imported", 1)
        if language.implicit_self:
            return _inherited(site, target)
        return Verdict(UNLIKELY, "a bare name is no method")
    if definition.owner and not is_constructor:
        if is_same_file and _is_inside(site.scope, definition.owner):
            return Verdict(CERTAIN, "same scope", -definition.owner.count(".") - 1)
        if definition.kind == FUNCTION:
            return Verdict(UNLIKELY, "it is local to another function")
    if is_same_file:
        return Verdict(CERTAIN, "same file")
    return _from_another_file(site, target)


def _from_another_file(site: Site, target: Symbol) -> Verdict:
    language = site.file.language
    if each := site.import_of(site.name):
        # A file may import one name from several modules, as a fallback or in different functions.
        for other in (other for other in site.file.imports if other.local == site.name):
            if _brings(site, other.module, target) or (other.name and _brings_as_module(site, other, target)):
                return Verdict(CERTAIN, "imported", 1)
        return _by_way_of(each, target)
    is_beside = _shares_folder(site, target) and _package_of(site.file) == _package_of(target.file)
    if language.sees == "folder" and is_beside:
        return Verdict(CERTAIN, "same package", 2)
    if any(each.local == EVERYTHING and _brings(site, each.module, target) for each in site.file.imports):
        return Verdict(CERTAIN, "imported", 3)
    if language.sees == "everything" or any(each.local == EVERYTHING for each in site.file.imports):
        return Verdict(POSSIBLE, "only the name matches")
    return Verdict(UNLIKELY, "it is not imported there")


def _by_way_of(each: Import, target: Symbol) -> Verdict:
    """A module that is not the target's own may pass the name on, if it is one of this project's."""
    parts, folders = each.module.rstrip("/").split("/"), posixpath.splitext(target.file.path)[0].split("/")
    if each.module.startswith((".", "crate", "super", "@/", "~/")) or parts[0] in folders or parts[-1] in folders:
        return Verdict(POSSIBLE, f"it is imported by way of {each.module}")
    return Verdict(UNLIKELY, f"it is imported from {each.module}")


def _on_self(site: Site, target: Symbol) -> Verdict:
    is_same_file = site.file.path == target.file.path
    if not _is_member(target):
        if is_same_file and target.definition.owner:
            return Verdict(POSSIBLE, "it may be assigned to the object", 2)
        return Verdict(UNLIKELY, "it is called as a method")
    can_span_files = site.file.language.import_style not in ("python", "script")
    is_near = is_same_file or (can_span_files and _shares_folder(site, target))
    if is_near and _is_inside(site.scope, target.definition.owner):
        return Verdict(CERTAIN, _SAME_CLASS, 0 if is_same_file else 1)
    return _inherited(site, target)


def _on_base(site: Site, target: Symbol) -> Verdict:
    verdict = _on_self(site, target)
    is_constructor = target.definition.name == target.file.language.constructor  # Nearly every class has its own.
    if verdict.match == CERTAIN or (is_constructor and not (site.caller and _extends(site.caller, target))):
        return Verdict(UNLIKELY, "it is called on the base class")
    return verdict


def _inherited(site: Site, target: Symbol) -> Verdict:
    if site.caller and _extends(site.caller, target):
        return Verdict(POSSIBLE, f"its class extends {target.definition.class_name}")
    return Verdict(POSSIBLE, "it may be inherited", 1)


def _on_receiver(site: Site, target: Symbol) -> Verdict:
    receiver, definition = site.call.receiver, target.definition
    last_word = receiver.rpartition(".")[2]
    owner = definition.class_name
    each = None if site.call.is_variable else site.import_of(receiver)
    if owner and owner in (last_word, each and each.name) and _may_be_a_class(site):
        return _on_its_class(site, target, each)
    if _is_member(target):
        if each and not each.name and site.file.language.import_style != "script":
            return Verdict(UNLIKELY, f"{receiver} is the module {each.module}")
        hint = last_word.strip("_$@").replace("_", "").casefold()
        if len(hint) > 2 and hint in owner.casefold():
            return Verdict(POSSIBLE, f"{receiver} is named like its class")
        return Verdict(POSSIBLE, "the receiver's type is not known", 1)
    if definition.owner and definition.kind not in (CLASS, TYPE):
        if site.file.language.family in ("script", "jvm"):
            return Verdict(POSSIBLE, "it may be handed out in an object", 2)
        return Verdict(UNLIKELY, "it is local to another function")
    return _in_module(site, target, each)


def _may_be_a_class(site: Site) -> bool:
    """In Go, and after `self.`, a receiver with a type's name is a variable or a field, and may hold another type."""
    first_word = site.call.receiver.partition(".")[0]
    return not site.call.is_variable and site.file.language.name != "go" and first_word not in (SELF, "this", "$this")


def _on_its_class(site: Site, target: Symbol, each: Import | None) -> Verdict:
    is_imported = each and (_brings(site, each.module, target) or _brings_as_module(site, each, target))
    if site.file.path == target.file.path or is_imported:
        return Verdict(CERTAIN, "called on its class")
    if each:
        return _by_way_of(each, target)
    if site.file.language.sees == "file":
        return Verdict(POSSIBLE, f"{site.call.receiver} is named like its class")
    return Verdict(CERTAIN, "called on its class", 1 if _shares_folder(site, target) else 2)


def _in_go_package(site: Site, target: Symbol, each: Import | None) -> Verdict:
    """A package's name need not be its folder's. One at the top has the module's name, which only go.mod gives."""
    is_its_name = site.call.receiver == _package_of(target.file) and not site.call.is_variable
    if each and _brings(site, each.module, target):
        return Verdict(CERTAIN, "imported", 1)
    if is_its_name and not each and any(_brings(site, other.module, target) for other in site.file.imports):
        return Verdict(CERTAIN, "imported", 1)
    is_standard_library = each is not None and "." not in each.module
    if is_its_name and not is_standard_library:
        return Verdict(POSSIBLE, f"{site.call.receiver} is the name of its package")
    return Verdict(UNLIKELY, f"it is imported from {each.module}" if each else "it is called as a method")


def _in_module(site: Site, target: Symbol, each: Import | None) -> Verdict:
    """A call with a receiver, of something that is no method. The receiver would have to be its module."""
    receiver = site.call.receiver
    if site.file.language.name == "go":
        return _in_go_package(site, target, each)
    if site.call.is_variable:
        return Verdict(UNLIKELY, f"{receiver} is a variable there")
    if each:
        if _brings_as_module(site, each, target) or (
            site.file.language.family == "script" and _brings(site, each.module, target)
        ):
            return Verdict(CERTAIN, "imported", 1)
        if site.file.language.sees == "folder":
            return Verdict(UNLIKELY, f"it is imported from {each.module}")
        return _by_way_of(each, target)
    if f".{target.definition.namespace}".endswith(f".{receiver}"):
        is_same_file = site.file.path == target.file.path
        if is_same_file or site.file.language.sees == "everything":
            return Verdict(CERTAIN, "called by its namespace", 0 if is_same_file else 1)
        return Verdict(POSSIBLE, f"{receiver} is named like its module")
    if _brings(site, "crate/" + receiver.replace(".", "/"), target):
        if receiver.startswith("crate."):
            return Verdict(CERTAIN, "called by its path", 1)
        return Verdict(POSSIBLE, f"{receiver} is named like its module")
    if site.file.language.sees == "everything" or site.file.language.family in ("script", "jvm"):
        return Verdict(POSSIBLE, "only the name matches", 2)
    return Verdict(UNLIKELY, "it is called as a method")
