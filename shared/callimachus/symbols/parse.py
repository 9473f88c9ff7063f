"""Read a file's definitions, calls and imports with ast-grep. Where there is a syntax error, the rest is still read."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cache, lru_cache
from typing import Any, NamedTuple

from ast_grep_py import SgNode, SgRoot

from callimachus.core import Json
from callimachus.symbols import imports, languages, variables
from callimachus.symbols.languages import CLASS, EXTENSION, FUNCTION, METHOD, TYPE, Calls, Defines, Language
from callimachus.symbols.records import EXPRESSION, SELF, Call, Definition, Parsed

_NAME = re.compile(r"(?:[^\W\d]|[$#~])[\w$]*[?!=]?|operator\W{1,3}")
_WORD = re.compile(r"[\w$]+")
_DOTTED_NAME = re.compile(r"[\w$@.#]+")
_SEPARATOR = re.compile(r"->|::|\\")
_WORDS_FOR_SELF = frozenset(("self", "Self", "this", "$this", "cls", "static"))
_LONGEST_CALLEE = 120
"""A chain of calls can be pages long, and only its end names what is called."""
_DEEPEST = 50
"""Each definition names all those around it, so without a limit a file could cost the square of its size."""


class _Name(NamedTuple):
    before: str
    last: str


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


@lru_cache(maxsize=1 << 14)
def _split(text: str, brackets: str) -> _Name | None:
    """A name that may be qualified, in its two parts. None if the text does not end in a name."""
    text = _SEPARATOR.sub(".", text.lstrip("\\").removeprefix("::"))
    if brackets[0] in text and "operator" not in text:
        text = _without_type_arguments(text, brackets).replace("..", ".").removesuffix(".")
    before, dot, last = text.rpartition(".")
    words = last.split("\n")[-1].split()  # A comment may follow the dot, and Swift's `try` precedes the name.
    if not words or not _NAME.fullmatch(name := words[-1].lstrip("*&!")):
        return None
    return _Name(_receiver(before) if dot else "", name)


def _receiver(text: str) -> str:
    text = text.strip().rstrip("?!&").removeprefix("await ")
    if text in _WORDS_FOR_SELF:
        return SELF
    return text.lstrip(".") if _DOTTED_NAME.fullmatch(text) else EXPRESSION


def _part(node: SgNode, name: str) -> SgNode | None:
    if not name:
        return node
    if name == "0":
        return next(iter(node.named_children()), None)
    return node.field(name) or next((child for child in node.named_children() if child.kind() == name), None)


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


class _Grammar(NamedTuple):
    wanted: Any
    """The rule for every definition, call and import, so that a tree is walked once."""
    definitions: dict[str, list[Defines]]
    calls: dict[str, Calls]
    imports: dict[str, Json]
    """For each kind of node, the rule that makes it an import."""
    brackets: str
    """Those around type arguments."""


@cache
def _grammar(name: str) -> _Grammar:
    [language] = [language for language in languages.LANGUAGES if language.name == name]
    definitions = defaultdict(list)
    for shape in language.definitions:
        definitions[shape.node].append(shape)
    rules = [*map(_rule, language.calls), *map(_rule, language.definitions), *language.imports]
    # Every declaration of a variable is wanted, so a narrower rule for its kind would only cost time.
    declarations = language.variables.parts
    rules = [rule for rule in rules if rule.get("kind") not in declarations] + [{"kind": kind} for kind in declarations]
    import_kinds = {each["kind"]: each for rule in language.imports for each in rule.get("any", [rule])}
    calls = {shape.node: shape for shape in language.calls}
    return _Grammar({"rule": {"any": rules}}, dict(definitions), calls, import_kinds, "[]" if name == "go" else "<>")


class _Scope(NamedTuple):
    end: int
    """The offset in the text at which it ends."""
    full_name: str
    holds_methods: bool
    caller: int
    own_name: str = ""
    """What a Go method calls its receiver."""


class _Use(NamedTuple):
    offset: int
    name: str
    position: int
    """Among the calls of that name."""


class Reader:
    """One walk over a file. The nodes come in the order of the text, so a stack tells what each is inside of."""

    def __init__(self, text: str, language: Language) -> None:
        self.parsed = Parsed([], defaultdict(list), [])
        self.nodes: list[SgNode] = []
        """The node of each definition."""
        self._language = language
        self._offsets: dict[str, list[int]] = defaultdict(list)
        """Where each call begins, in the order of `parsed.calls`."""
        self._grammar = grammar = _grammar(language.name)
        self._scopes = [_Scope(len(text) * 4 + 1, "", False, -1)]
        self._declarations: list[tuple[SgNode, str]] = []
        """The nodes that may declare variables, each with the part that holds the names."""
        self.root = SgRoot(text, language.name).root()
        for node in self.root.find_all(grammar.wanted):
            kind = node.kind()
            if kind in grammar.imports and _meets(node, grammar.imports[kind]):
                self.parsed.imports.extend(imports.read(language.import_style, node.text()))
            elif kind in grammar.calls:
                self._add_call(node, grammar.calls[kind])
            elif kind in grammar.definitions and (shape := self._shape_of(node, grammar.definitions[kind])):
                self._add_definition(node, shape)
            elif kind in language.variables.parts:
                self._declarations.append((node, language.variables.parts[kind]))

    def _shape_of(self, node: SgNode, shapes: list[Defines]) -> Defines | None:
        for shape in shapes:
            if (not shape.under or self._is_at_the_top(node, shape.under)) and _meets(node, shape.only_if):
                return shape
        return None

    def _is_at_the_top(self, node: SgNode, under: tuple[str, ...]) -> bool:
        if self._scope_at(node.range().start.index).full_name:
            return False
        parent = node.parent()
        grandparent = parent.parent() if parent else None
        return grandparent is not None and grandparent.kind() in under

    def _scope_at(self, offset: int) -> _Scope:
        while self._scopes[-1].end <= offset:
            self._scopes.pop()
        return self._scopes[-1]

    def _add_call(self, node: SgNode, shape: Calls) -> None:
        callee = _part(node, shape.callee)
        if not callee or not (name := _split(callee.text()[-_LONGEST_CALLEE:], self._grammar.brackets)):
            return
        span = callee.range()
        offset = node.range().start.index if shape.receiver else span.start.index
        scope = self._scope_at(offset)
        receiver = name.before
        if shape.receiver and (part := node.field(shape.receiver)):
            receiver = _receiver(_SEPARATOR.sub(".", part.text()[-_LONGEST_CALLEE:]))
        elif not shape.callee and not receiver:
            receiver = _receiver_among_tokens(node)
        if name.last == "new" and self._language.name == "ruby" and receiver[:1].isupper():
            receiver, _, created = receiver.rpartition(".")
            name = _Name(receiver, created)
        if receiver and receiver == scope.own_name:
            receiver = SELF
        self.parsed.calls[name.last].append(Call(span.end.line + 1, receiver, scope.caller))
        self._offsets[name.last].append(offset)

    def mark_variables(self) -> None:
        """Mark the calls whose bare name, or imported receiver, is hidden by a parameter or a local variable."""
        shape, calls = self._language.variables, self.parsed.calls
        imported = {each.local for each in self.parsed.imports}
        uses: dict[str, list[_Use]] = defaultdict(list)
        for name, found in calls.items():
            for position, call in enumerate(found):
                if not call.receiver or call.receiver in imported:
                    uses[call.receiver or name].append(_Use(self._offsets[name][position], name, position))
        if not uses or not self._declarations:
            return
        wanted = set(uses)
        for found_uses in uses.values():
            found_uses.sort()
        # A local function stays what its name means when it is assigned to, as in `save = cached(save)`.
        defined = defaultdict(list)
        for definition in self.parsed.definitions:
            defined[definition.name].append(definition.line - 1)
        for node, field in self._declarations:
            part = node.field(field) if field else node
            if not part or wanted.isdisjoint(_WORD.findall(part.text())):
                continue
            for variable in variables.declared(node, part, shape, wanted):
                span, left = variable.scope.range(), uses[variable.name]
                if field and any(span.start.line <= line <= span.end.line for line in defined[variable.name]):
                    continue
                hidden = slice(bisect_left(left, (variable.start,)), bisect_left(left, (span.end.index,)))
                for _, name, position in left[hidden]:
                    calls[name][position] = calls[name][position]._replace(is_variable=True)
                del left[hidden]

    def _add_definition(self, node: SgNode, shape: Defines) -> None:
        part = _part(node, shape.name)
        if not part or not (name := _split((part := _declared_name(part)).text().strip("\"'"), self._grammar.brackets)):
            return
        span = node.range()
        outer = self._scope_at(span.start.index)
        if len(self._scopes) > _DEEPEST:
            return
        own_name, receiver_type = self._receiver_of(node)
        named_owner = receiver_type or (name.before and _owner_in(name.before))
        owner = ".".join(filter(None, (outer.full_name, named_owner)))
        kind = METHOD if shape.kind == FUNCTION and (outer.holds_methods or named_owner) else shape.kind
        line = part.range().start.line + 1
        end_line = span.end.line + 1 if span.end.column else span.end.line  # A C macro takes in its line break.
        definition = Definition(name.last, owner, kind, line, max(line, end_line))
        caller = outer.caller
        if kind != EXTENSION:
            caller = len(self.nodes)
            self.parsed.definitions.append(definition)
            self.nodes.append(node)
        holds_methods = kind in (CLASS, TYPE, EXTENSION)
        self._scopes.append(_Scope(span.end.index, definition.full_name, holds_methods, caller, own_name))

    def _receiver_of(self, node: SgNode) -> tuple[str, str]:
        """The name and the type in a Go method's `(s *Server)`. Both are empty for any other definition."""
        receiver = node.field("receiver") if node.kind() == "method_declaration" else None
        words = re.findall(r"\w+", receiver.text().partition("[")[0]) if receiver else []
        if not words:
            return "", ""
        return words[0] if len(words) > 1 else "", words[-1]


def _owner_in(qualifier: str) -> str:
    """The owner that a name such as `Box::open` or `Box.prototype.open` gives. `exports.open` gives none."""
    no_owners = (SELF, EXPRESSION, "module", "exports", "prototype")
    return ".".join(part for part in qualifier.split(".") if part not in no_owners)


def parse(text: str, language: Language) -> Parsed:
    """What a file's text defines, calls and imports."""
    reader = Reader(text, language)
    reader.mark_variables()
    return reader.parsed
