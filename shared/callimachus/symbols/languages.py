"""What each language's grammar calls its definitions, calls and imports. To add a language, add an entry here.

A part of a node is named by its field, or by its kind where the grammar has no fields. "0" is the first child.
"""

import os
from typing import NamedTuple

from callimachus.core import Json

FUNCTION, METHOD, CLASS, TYPE, MACRO = "function", "method", "class", "type", "macro"
CONSTANT, SIGNATURE = MINOR_KINDS = "constant", "signature"
"""These can be named and anchored to, but would crowd an outline."""
EXTENSION = "extension"
"""A block that adds methods to a type without defining it."""
NAMESPACE = "namespace"
"""It only qualifies the names in it. One without a `body` reaches to the end of the file."""


class Defines(NamedTuple):
    node: str
    kind: str
    name: str = "name"
    """The part that holds the name."""
    only_if: Json | None = None
    """What one of its fields must hold. Of several entries for one kind of node, the first that fits counts."""
    under: tuple[str, ...] = ()
    """If given, it counts only outside all other definitions, and two levels below a node of one of these kinds."""


class Calls(NamedTuple):
    node: str
    callee: str
    """The part that says what is called. If it is empty, the node itself does."""
    receiver: str = ""
    """The part before the dot, where the grammar keeps that apart from the callee."""
    only_if: Json | None = None


class Variables(NamedTuple):
    """Where a language declares parameters and local variables."""

    parts: dict[str, str]
    """For each kind of node, the part that holds the names. If it is empty, the node itself does."""
    scopes: str
    """The kinds of node at whose end they stop being visible."""


class Language(NamedTuple):
    name: str
    """ast-grep's name for it."""
    label: str
    suffixes: str
    definitions: tuple[Defines, ...]
    calls: tuple[Calls, ...]
    imports: tuple[Json, ...]
    import_style: str = "dotted"
    """Which reader in imports.py understands them."""
    sees: str = "file"
    """What a bare name reaches without an import: its `file`, its `folder`, or `everything`."""
    implicit_self: bool = False
    """Whether a bare name can be a method of the enclosing class."""
    family: str = ""
    """Languages of one family can call each other."""
    variables: Variables = Variables({}, "")
    constructor: str = ""
    """The name of the method that runs when a class is called."""
    bases: str = ""
    """The parts of a class that name what it extends or implements."""
    word_for_base: str = ""
    """The receiver through which a method calls one of its base class."""


def _each(kind: str, nodes: str, name: str = "name", only_if: Json | None = None) -> tuple[Defines, ...]:
    return tuple(Defines(node, kind, name, only_if) for node in nodes.split())


def _any(nodes: str) -> Json:
    return {"any": [{"kind": node} for node in nodes.split()]}


def _has(field: str, nodes: str) -> Json:
    return {"has": {"field": field, **_any(nodes)}}


def _named(field: str, pattern: str) -> Json:
    return {"has": {"field": field, "regex": pattern}}


_FUNCTION_VALUES = "arrow_function function_expression generator_function"
_WRAPPED_BY_REACT = r"^(React\.)?(useCallback|memo|forwardRef)[(<]"
_SCRIPT_DEFINITIONS = (
    *_each(FUNCTION, "function_declaration generator_function_declaration"),
    Defines("method_definition", METHOD),
    Defines("class_declaration", CLASS),
    Defines("variable_declarator", FUNCTION, only_if=_has("value", _FUNCTION_VALUES)),
    Defines("variable_declarator", FUNCTION, only_if=_named("value", _WRAPPED_BY_REACT)),
    Defines("variable_declarator", CLASS, only_if=_has("value", "class")),
    Defines("variable_declarator", CONSTANT, under=("program", "export_statement")),
    Defines("assignment_expression", FUNCTION, "left", _has("right", _FUNCTION_VALUES)),
    Defines("pair", METHOD, "key", _has("value", _FUNCTION_VALUES)),
)
_TYPED_DEFINITIONS = (
    *_SCRIPT_DEFINITIONS,
    Defines("public_field_definition", FUNCTION, only_if=_has("value", _FUNCTION_VALUES)),
    Defines("abstract_class_declaration", CLASS),
    *_each(TYPE, "interface_declaration type_alias_declaration enum_declaration"),
    Defines("internal_module", NAMESPACE),
    *_each(SIGNATURE, "method_signature abstract_method_signature function_signature"),
)
_SCRIPT_CALLS = (Calls("call_expression", "function"), Calls("new_expression", "constructor"))
_COMPONENTS = tuple(
    Calls(node, "name", only_if=_named("name", r"^[A-Z]|\."))
    for node in ("jsx_opening_element", "jsx_self_closing_element")
)
_SCRIPT_IMPORTS = (
    _any("import_statement export_statement"),
    {"kind": "variable_declarator", **_named("value", r"^(require|await import)\(")},
)
_SCRIPT_VARIABLES = Variables(
    {"formal_parameters": "", "arrow_function": "parameter", "variable_declarator": "name", "for_in_statement": "left"},
    f"{_FUNCTION_VALUES} function_declaration generator_function_declaration method_definition statement_block "
    "for_statement for_in_statement function_type method_signature abstract_method_signature function_signature",
)
_JAVASCRIPT = Language(
    "javascript",
    "JavaScript",
    ".js .jsx .mjs .cjs",
    (*_SCRIPT_DEFINITIONS, Defines("field_definition", FUNCTION, "property", _has("value", _FUNCTION_VALUES))),
    _SCRIPT_CALLS + _COMPONENTS,
    _SCRIPT_IMPORTS,
    import_style="script",
    family="script",
    variables=_SCRIPT_VARIABLES,
    constructor="constructor",
    bases="class_heritage",
    word_for_base="super",
)
_C_VARIABLES = Variables({"parameter_declaration": "declarator"}, "function_definition declaration lambda_expression")
_C_DEFINITIONS = (
    Defines("function_definition", FUNCTION, "declarator"),
    Defines("type_definition", TYPE, "declarator"),
    Defines("preproc_function_def", MACRO),
    Defines("preproc_def", CONSTANT, only_if=_has("value", "preproc_arg")),
    *_each(TYPE, "struct_specifier union_specifier", only_if=_has("body", "field_declaration_list")),
    Defines("enum_specifier", TYPE, only_if=_has("body", "enumerator_list")),
)
_IN_A_RUST_MACRO = {"inside": {"kind": "token_tree"}, "precedes": {"kind": "token_tree", "regex": r"^\("}}

LANGUAGES = (
    Language(
        "python",
        "Python",
        ".py .pyi .pyw",
        (
            Defines("function_definition", FUNCTION),
            Defines("class_definition", CLASS),
            Defines("assignment", CONSTANT, "left", _has("left", "identifier"), under=("module",)),
        ),
        (Calls("call", "function"),),
        (_any("import_statement import_from_statement"),),
        import_style="python",
        variables=Variables(
            {"parameters": "", "lambda_parameters": "", "as_pattern_target": "", "named_expression": "name"}
            | dict.fromkeys(("assignment", "for_statement"), "left"),
            "function_definition lambda",
        ),
        constructor="__init__",
        bases="superclasses",
        word_for_base="super",
    ),
    _JAVASCRIPT,
    _JAVASCRIPT._replace(
        name="typescript",
        label="TypeScript",
        suffixes=".ts .mts .cts",
        definitions=_TYPED_DEFINITIONS,
        calls=_SCRIPT_CALLS,
    ),
    _JAVASCRIPT._replace(name="tsx", label="TSX", suffixes=".tsx", definitions=_TYPED_DEFINITIONS),
    Language(
        "go",
        "Go",
        ".go",
        (
            *_each(FUNCTION, "function_declaration method_declaration"),
            *_each(TYPE, "type_spec type_alias"),
            Defines("method_elem", SIGNATURE),
            Defines("const_spec", CONSTANT, under=("source_file",)),
            Defines("var_spec", CONSTANT, under=("source_file", "var_declaration")),
        ),
        # The grammar cannot tell a generic call with one argument from a conversion.
        (
            Calls("call_expression", "function"),
            Calls("type_conversion_expression", "type", only_if=_has("type", "generic_type")),
        ),
        (_any("import_spec package_clause"),),
        import_style="go",
        variables=Variables(
            {"parameter_declaration": "", "var_spec": "", "short_var_declaration": "left", "range_clause": "left"},
            "block function_declaration method_declaration func_literal function_type method_elem if_statement "
            "for_statement expression_switch_statement expression_case type_case default_case communication_case",
        ),
        sees="folder",
    ),
    Language(
        "rust",
        "Rust",
        ".rs",
        (
            Defines("function_item", FUNCTION),
            Defines("function_signature_item", SIGNATURE),
            Defines("macro_definition", MACRO),
            Defines("impl_item", EXTENSION, "type"),
            Defines("mod_item", NAMESPACE, only_if=_has("body", "declaration_list")),
            *_each(TYPE, "struct_item enum_item union_item trait_item type_item"),
            *_each(CONSTANT, "const_item static_item"),
        ),
        (
            Calls("call_expression", "function"),
            Calls("macro_invocation", "macro"),
            Calls("identifier", "", only_if=_IN_A_RUST_MACRO),
        ),
        (_any("use_declaration"),),
        variables=Variables(
            {"closure_parameters": ""} | dict.fromkeys(("parameter", "let_declaration", "for_expression"), "pattern"),
            "block function_item function_signature_item closure_expression for_expression",
        ),
        bases="trait",
    ),
    Language(
        "java",
        "Java",
        ".java",
        (
            *_each(FUNCTION, "method_declaration constructor_declaration"),
            *_each(CLASS, "class_declaration record_declaration"),
            *_each(TYPE, "interface_declaration enum_declaration annotation_type_declaration"),
        ),
        (
            Calls("method_invocation", "name", "object"),
            Calls("object_creation_expression", "type"),
            Calls("method_reference", ""),
        ),
        (_any("import_declaration"),),
        bases="superclass interfaces extends_interfaces",
        word_for_base="super",
        sees="folder",
        implicit_self=True,
        family="jvm",
    ),
    Language(
        "kotlin",
        "Kotlin",
        ".kt .kts",
        (
            Defines("function_declaration", FUNCTION, "simple_identifier"),
            *_each(CLASS, "class_declaration object_declaration", "type_identifier"),
            Defines("type_alias", TYPE, "type_identifier"),
        ),
        (Calls("call_expression", "0"), Calls("constructor_invocation", "user_type")),
        (_any("import_header"),),
        bases="delegation_specifier",
        word_for_base="super",
        sees="folder",
        implicit_self=True,
        family="jvm",
    ),
    Language(
        "c",
        "C",
        ".c",
        _C_DEFINITIONS,
        (Calls("call_expression", "function"),),
        (_any("preproc_include"),),
        "whole file",
        "everything",
        family="c",
        variables=_C_VARIABLES,
    ),
    Language(
        "cpp",
        "C++",
        ".cc .cpp .cxx .h .hh .hpp .hxx",  # A header may be either language, and this grammar reads both.
        (
            *_C_DEFINITIONS,
            Defines("class_specifier", CLASS, only_if=_has("body", "field_declaration_list")),
            Defines("alias_declaration", TYPE),
            Defines("namespace_definition", NAMESPACE),
        ),
        (Calls("call_expression", "function"), Calls("new_expression", "type")),
        (_any("preproc_include"),),
        import_style="whole file",
        bases="base_class_clause",
        sees="everything",
        implicit_self=True,
        family="c",
        variables=_C_VARIABLES,
    ),
    Language(
        "csharp",
        "C#",
        ".cs",
        (
            *_each(
                FUNCTION, "method_declaration constructor_declaration local_function_statement property_declaration"
            ),
            *_each(CLASS, "class_declaration struct_declaration record_declaration"),
            *_each(TYPE, "interface_declaration enum_declaration delegate_declaration"),
            *_each(NAMESPACE, "namespace_declaration file_scoped_namespace_declaration"),
        ),
        (Calls("invocation_expression", "function"), Calls("object_creation_expression", "type")),
        (_any("using_directive"),),
        bases="base_list",
        word_for_base="base",
        sees="everything",
        implicit_self=True,
    ),
    Language(
        "ruby",
        "Ruby",
        ".rb .rake",
        (
            *_each(FUNCTION, "method singleton_method"),
            *_each(CLASS, "class module", only_if=_has("name", "constant scope_resolution")),
            Defines("assignment", CONSTANT, "left", _has("left", "constant")),
        ),
        # A name that is a statement by itself is a call. Elsewhere the grammar cannot tell one from a variable.
        (
            Calls("call", "method", "receiver"),
            Calls("identifier", "", only_if={"inside": _any("body_statement then else")}),
        ),
        ({"kind": "call", **_named("method", "^require(_relative)?$")},),
        import_style="whole file",
        sees="everything",
        implicit_self=True,
        variables=Variables(
            {"method_parameters": "", "block_parameters": "", "assignment": "left"},
            "method singleton_method block do_block",
        ),
        constructor="initialize",
        bases="superclass",
    ),
    Language(
        "php",
        "PHP",
        ".php",
        (
            *_each(FUNCTION, "function_definition method_declaration"),
            *_each(CLASS, "class_declaration trait_declaration"),
            *_each(TYPE, "interface_declaration enum_declaration"),
            Defines("namespace_definition", NAMESPACE),
        ),
        (
            Calls("function_call_expression", "function"),
            Calls("member_call_expression", "name", "object"),
            Calls("nullsafe_member_call_expression", "name", "object"),
            Calls("scoped_call_expression", "name", "scope"),
            Calls("object_creation_expression", "0"),
        ),
        (_any("namespace_use_declaration"),),
        constructor="__construct",
        bases="base_clause class_interface_clause",
        word_for_base="parent",
        sees="everything",
    ),
    Language(
        "swift",
        "Swift",
        ".swift",
        (
            *_each(FUNCTION, "function_declaration init_declaration"),
            Defines("protocol_function_declaration", SIGNATURE),
            Defines("class_declaration", EXTENSION, only_if=_named("declaration_kind", "^extension$")),
            Defines("class_declaration", CLASS),
            *_each(TYPE, "protocol_declaration typealias_declaration"),
        ),
        (Calls("call_expression", "0", only_if={"not": {"has": {"kind": "call_suffix", "regex": r"^\["}}}),),
        (_any("import_declaration"),),
        sees="everything",
        constructor="init",
        bases="inheritance_specifier",
        word_for_base="super",
        implicit_self=True,
    ),
)
_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes.split()}


def of_path(path: str) -> Language | None:
    """The language that a file's name says it is in, if that is one that we read."""
    return _BY_SUFFIX.get(os.path.splitext(path)[1].lower())


def can_call(caller: Language, callee: Language) -> bool:
    return (caller.family or caller.name) == (callee.family or callee.name)


def labels() -> str:
    """The languages, for use in a sentence."""
    return ", ".join(language.label for language in LANGUAGES)
