"""Read a file's definitions, calls and imports with ast-grep. Where there is a syntax error, the rest is still read."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple

from ast_grep_py import SgNode, SgRoot
from msgspec import Struct, structs

from callimachus.core import Json
from callimachus.symbols import imports, languages, variables
from callimachus.symbols.languages import CLASS, EXTENSION, FUNCTION, METHOD, NAMESPACE, TYPE, Calls, Defines, Language
from callimachus.symbols.records import EXPRESSION, SELF, Definition, Import

_NAME = re.compile(r"(?:[^\W\d]|[$#~])[\w$]*[?!=]?|operator\W{1,3}")
_WORD = re.compile(r"[\w$]+")
_DOTTED_NAME = re.compile(r"[\w$@.#]+")
_PYTHONS_SUPER = re.compile(r"super\([\w\s,.]*\)")
_SEPARATOR = re.compile(r"->|::|\\")
_WORDS_FOR_SELF = frozenset(("self", "Self", "this", "$this", "cls", "static"))
_LONGEST_CALLEE = 120
"""A chain of calls can be pages long, and only its end names what is called."""
_LONGEST_BASES = 200
_HOLD_METHODS = (CLASS, TYPE, EXTENSION)
_OFFSET = itemgetter(0)
_DEEPEST = 50
"""Each definition names all those around it, so without a limit a file could cost the square of its size."""


class FoundCall(Struct, array_like=True, gc=False):
    """A `records.Call` in a form that is quicker to make and to encode. Only what parses needs to load msgspec."""

    line: int
    receiver: str
    caller: int
    is_variable: bool = False


class Parsed(NamedTuple):
    definitions: list[Definition]
    calls: dict[str, list[FoundCall]]
    """By the name that is called."""
    imports: list[Import]


def _without_type_arguments(text: str, brackets: str) -> str:
    """`Box<T>.open<U>` as `Box.open`."""
    kept, depth = [], 0
    for character in text:
        if character == brackets[0]:
            depth += 1
        elif character == brackets[1] and depth:
            depth -= 1
        elif not depth:
            kept.append(character)
    return text if depth else "".join(kept)


def _split(brackets: str, text: str) -> tuple[str, str]:
    """What stands before a name's last dot, and the name. Both are empty if the text does not end in a name."""
    before, dot, last = text.rpartition(".")
    if last.isidentifier() and (not dot or before.isidentifier()):  # Nearly all are this plain.
        return SELF if before in _WORDS_FOR_SELF else before, last
    text = _SEPARATOR.sub(".", text.lstrip("\\").removeprefix("::"))
    if brackets[0] in text and "operator" not in text:
        text = _without_type_arguments(text, brackets).replace("..", ".").removesuffix(".")
    before, dot, last = text.rpartition(".")
    words = last.split("\n")[-1].split()  # A comment may follow the dot, and Swift's `try` precedes the name.
    if not words or not _NAME.fullmatch(name := words[-1].lstrip("*&!")):
        return "", ""
    return _receiver(before) if dot else "", name


def _receiver(text: str) -> str:
    text = text.strip().rstrip("?!&").removeprefix("await ")
    if text in _WORDS_FOR_SELF:
        return SELF
    if _PYTHONS_SUPER.fullmatch(text):
        return "super"
    return text.lstrip(".") if _DOTTED_NAME.fullmatch(text) else EXPRESSION


@lru_cache(maxsize=1 << 12)
def _words(text: str) -> list[str]:
    return _WORD.findall(text)


def _part(node: SgNode, name: str) -> SgNode | None:
    """A part that is no field: the node itself, its first child, or its first child of a kind."""
    if not name:
        return node
    return next((child for child in node.named_children() if name in ("0", child.kind())), None)


def _receiver_among_tokens(name: SgNode) -> str:
    """The arguments of a Rust macro are not parsed, so there a receiver is the token before the dot."""
    dot = name.prev()
    before = dot.prev() if dot and dot.kind() in (".", "::") else None
    return _receiver(before.text()[-_LONGEST_CALLEE:]) if before else ""


def _declared_name(node: SgNode) -> SgNode:
    """In C and C++ the name is the innermost declarator, within its pointers and parameters."""
    while node.kind().endswith("_declarator") and (inner := node.field("declarator") or _part(node, "0")):
        node = inner
    return node


def _rule(shape: Defines | Calls) -> Any:
    return {"kind": shape.node, **(shape.only_if or {})}


def _meets(node: SgNode, rule: Json | None) -> bool:
    """Whether a node of the right kind meets a rule that says at most what one of its fields holds.

    ast-grep compiles a rule each time that it is asked, which for single nodes costs more than parsing did.
    """
    if not rule or "has" not in rule:
        return True
    has = rule["has"]
    if not (part := node.field(has["field"])):
        return False
    return bool(re.search(has["regex"], part.text())) if "regex" in has else {"kind": part.kind()} in has["any"]


def _is_under(node: SgNode, shape: Defines) -> bool:
    parent = node.parent()
    grandparent = parent.parent() if parent else None
    return grandparent is not None and grandparent.kind() in shape.under


class _Grammar(NamedTuple):
    wanted: Any
    """The rule for every definition, call and import, so that a tree is walked once."""
    definitions: dict[str, list[Defines]]
    calls: dict[str, Calls]
    imports: dict[str, Json]
    """For each kind of node, the rule that makes it an import."""
    split: Callable[[str], tuple[str, str]]
    """`_split` with the language's brackets for type arguments."""


@cache
def _grammar(name: str) -> _Grammar:
    [language] = [language for language in languages.LANGUAGES if language.name == name]
    definitions = defaultdict(list)
    for shape in language.definitions:
        definitions[shape.node].append(shape)
    import_rules = {each["kind"]: each for rule in language.imports for each in rule.get("any", [rule])}
    # Every declaration of a variable is wanted, so a narrower rule for its kind would only cost time.
    declarations = language.variables.parts
    rules = [
        *map(_rule, language.calls),
        *({"kind": kind} for kind in declarations),
        *(_rule(shape) for shape in language.definitions if shape.node not in declarations),
        *(rule for kind, rule in import_rules.items() if kind not in declarations),
    ]
    kinds = ", ".join(dict.fromkeys(rule["kind"] for rule in rules if len(rule) == 1))
    rules = [
        {"kind": kinds},
        *(rule for rule in rules if len(rule) > 1),
    ]  # One list is compiled sooner than many rules.
    calls = {shape.node: shape for shape in language.calls}
    split = lru_cache(maxsize=1 << 14)(partial(_split, "[]" if name == "go" else "<>"))
    return _Grammar({"rule": {"any": rules}}, dict(definitions), calls, import_rules, split)


class _Scope(Struct, gc=False):
    """A definition that the walk is inside of."""

    end: int
    """The offset in the text at which it ends."""
    full_name: str = ""
    holds_methods: bool = False
    caller: int = -1
    own_name: str = ""
    """What a Go method calls its receiver."""
    namespace: str = ""
    bases: str = ""


class Reader:
    """One walk over a file. The nodes come in the order of the text, so a stack tells what each is inside of.

    The work for each node is most of what an index costs beyond parsing, so ast-grep is asked as little as possible.
    """

    def __init__(self, text: str, language: Language) -> None:
        self._calls: dict[str, list[FoundCall]] = defaultdict(list)
        self.parsed = Parsed([], self._calls, [])
        self.nodes: list[SgNode] = []
        """The node of each definition."""
        self._language = language
        self._imported: set[str] = set()
        self._uses: dict[str, list[tuple[int, FoundCall]]] = defaultdict(list)
        """The calls that a variable could hide, by their bare name or imported receiver, with where their names end."""
        self._scopes = [_Scope(len(text) * 4 + 1)]
        self._declarations: list[tuple[SgNode, str]] = []
        """The nodes that may declare variables, each with the part that holds the names."""
        wanted, definitions, calls, import_rules, self._split = _grammar(language.name)
        declarations = language.variables.parts
        self.root = SgRoot(text, language.name).root()
        for node in self.root.find_all(wanted):
            kind = node.kind()
            if kind in import_rules and _meets(node, import_rules[kind]):
                self._add_imports(node)
            elif kind in calls:
                self._add_call(node, calls[kind])
            elif kind in definitions and (shape := self._shape_of(node, definitions[kind])):
                self._add_definition(node, shape)
            elif kind in declarations:
                self._declarations.append((node, declarations[kind]))

    def _add_imports(self, node: SgNode) -> None:
        for each in imports.read(self._language.import_style, node.text()):
            self.parsed.imports.append(each)
            self._imported.add(each.local)

    def _shape_of(self, node: SgNode, shapes: list[Defines]) -> Defines | None:
        for shape in shapes:
            if shape.under and (self._scope_around(node.range().end.index).full_name or not _is_under(node, shape)):
                continue
            if not shape.only_if or _meets(node, shape.only_if):
                return shape
        return None

    def _scope_around(self, end: int) -> _Scope:
        """The scope of the present node, which ends at this offset or has a part that does."""
        scopes = self._scopes
        while scopes[-1].end < end:
            scopes.pop()
        return scopes[-1]

    def _add_call(self, node: SgNode, shape: Calls) -> None:
        callee = node.field(shape.callee)
        if callee is None and (callee := _part(node, shape.callee)) is None:
            return
        text = callee.text()
        receiver, name = self._split(text if len(text) <= _LONGEST_CALLEE else text[-_LONGEST_CALLEE:])
        if not name:
            return
        if shape.receiver and (part := node.field(shape.receiver)):
            receiver = _receiver(_SEPARATOR.sub(".", part.text()[-_LONGEST_CALLEE:]))
        elif not receiver and not shape.callee:
            receiver = _receiver_among_tokens(node)
        if name == "new" and self._language.name == "ruby" and receiver[:1].isupper():
            receiver, _, name = receiver.rpartition(".")
        end = callee.range().end
        offset, scope = end.index, self._scopes[-1]
        if scope.end < offset:
            scope = self._scope_around(offset)
        call = FoundCall(end.line + 1, receiver, scope.caller)
        self._calls[name].append(call)
        if not receiver:
            self._uses[name].append((offset, call))
        elif receiver == scope.own_name:
            call.receiver = SELF
        elif receiver in self._imported:
            self._uses[receiver].append((offset, call))

    def mark_variables(self) -> None:
        """Mark the calls whose bare name, or imported receiver, is hidden by a parameter or a local variable."""
        wanted = set(self._uses)
        # A local function stays what its name means when it is assigned to, as in `save = cached(save)`.
        defined = defaultdict(list)
        for definition in self.parsed.definitions:
            if definition.name in wanted:
                defined[definition.name].append(definition.line - 1)
        for node, field in self._declarations:
            part = node.field(field) if field else node
            if part is None or wanted.isdisjoint(_words(part.text())):
                continue
            for variable in variables.declared(node, part, self._language.variables, wanted):
                span, left = variable.scope.range(), self._uses[variable.name]
                if field and any(span.start.line <= line <= span.end.line for line in defined[variable.name]):
                    continue
                first, last = (bisect_right(left, offset, key=_OFFSET) for offset in (variable.start, span.end.index))
                for _, call in left[first:last]:
                    call.is_variable = True
                del left[first:last]

    def _add_definition(self, node: SgNode, shape: Defines) -> None:
        node_kind, kind, name_part, _, _ = shape
        if (part := node.field(name_part) or _part(node, name_part)) is None:
            return
        if name_part == "declarator":
            part = _declared_name(part)
        end = node.range().end
        offset, name = end.index, part.text()
        outer = self._scope_around(offset)
        if len(self._scopes) > _DEEPEST:
            return
        if kind == NAMESPACE:
            self._enter_namespace(outer, name, offset if node.field("body") else outer.end)
            return
        qualifier, name = ("", name) if name.isidentifier() else self._unusual_name(name)
        if not name:
            return
        own_name, named_owner = "", qualifier and _owner_in(qualifier)
        if node_kind == "method_declaration" and (receiver := node.field("receiver")):
            own_name, named_owner = _go_receiver(receiver.text())
        owner, caller, namespace, bases = outer.full_name, outer.caller, outer.namespace, outer.bases
        if named_owner:
            owner = f"{owner}.{named_owner}" if owner else named_owner
        if kind == FUNCTION and (outer.holds_methods or named_owner):
            kind = METHOD
        if holds_methods := kind in _HOLD_METHODS:
            bases = _bases_of(node, self._language.bases.split())
        if kind != EXTENSION:
            line = part.range().start.line + 1
            end_line = end.line + 1 if end.column else max(line, end.line)  # A C macro takes in its line break.
            caller = len(self.nodes)
            self.parsed.definitions.append(Definition(name, owner, kind, line, end_line, namespace, bases))
            self.nodes.append(node)
        full_name = f"{owner}.{name}" if owner else name
        self._scopes.append(_Scope(offset, full_name, holds_methods, caller, own_name, namespace, bases))

    def _enter_namespace(self, outer: _Scope, name: str, end: int) -> None:
        if outer.end == self._scopes[0].end:  # One that reaches to the end of the file gives way to the next.
            del self._scopes[1:]
            outer = self._scopes[0]
        namespace = f"{outer.namespace}.{_SEPARATOR.sub('.', name)}".lstrip(".")
        self._scopes.append(structs.replace(outer, end=end, namespace=namespace))

    def _unusual_name(self, text: str) -> tuple[str, str]:
        """The qualifier and the name of a definition whose name is no plain word."""
        if text.startswith("`"):  # A Kotlin test is named by a sentence.
            return "", text.strip("`")
        if conversion := re.match(r"operator\s+(\w+)", text):
            return "", f"operator {conversion[1]}"
        return self._split(text.strip("\"'"))


def _bases_of(node: SgNode, parts: list[str]) -> str:
    found = [part for part in map(node.field, parts) if part]
    found = found or [child for child in node.named_children() if child.kind() in parts]
    return " ".join(_WORD.findall(" ".join([part.text() for part in found])[:_LONGEST_BASES]))


def _go_receiver(text: str) -> tuple[str, str]:
    """The name and the type in a Go method's `(s *Server)`."""
    words = _WORD.findall(text.partition("[")[0])
    return words[0] if len(words) > 1 else "", words[-1] if words else ""


def _owner_in(qualifier: str) -> str:
    """The owner that a name such as `Box::open` or `Box.prototype.open` gives. `exports.open` gives none."""
    no_owners = (SELF, EXPRESSION, "module", "exports", "prototype")
    return ".".join(part for part in qualifier.split(".") if part not in no_owners)


def parse(text: str, language: Language) -> Parsed:
    """What a file's text defines, calls and imports."""
    reader = Reader(text, language)
    reader.mark_variables()
    return reader.parsed
