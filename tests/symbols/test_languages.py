"""Each language's outline, calls and imports. In every sample `run` calls the `save` of another file."""

from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callimachus.symbols import imports, languages
from callimachus.symbols.parse import parse
from source_code import callees, callers, write


class Sample(NamedTuple):
    library_path: str
    library: str
    outline: str
    user_path: str
    user: str
    """Its last line calls `save`."""
    calls: str
    match: str = "certain"


SAMPLES = {
    "python": Sample(
        "shop/store.py",
        "class Box:\n    @cached\n    async def open(self):\n        def inner(): pass\ndef save(): pass",
        "class Box, method Box.open, function Box.open.inner, function save",
        "app.py",
        "from shop.store import (Box,  # a box\n    save as keep)\ndef run():\n    Box().open()\n    keep()",
        "Box ….open keep",
    ),
    "javascript": Sample(
        "lib/store.js",
        "class Box { #shut() {}\n lid = () => 1 }\nBox.prototype.open = function () {}\nexports.save = () => {}",
        "class Box, method Box.#shut, method Box.lid, method Box.open, function save",
        "app.js",
        "const store = require('./lib/store')\nfunction run() { new store.Box()?.open()\n store.save() }",
        "require store.Box ….open store.save",
    ),
    "typescript": Sample(
        "src/store.ts",
        "interface Lid { shut(): void }\nabstract class Box<T> { open(): T {} }\nexport const save = <T,>(x: T) => x",
        "type Lid, class Box, method Box.open, function save",
        "src/app.ts",
        "import { type Lid, /* ours */ save } from './store.js'\nfunction run(lid: Lid) { lid!.shut()\n save<1>(1) }",
        "lid.shut save",
    ),
    "tsx": Sample(
        "src/store.tsx",
        "export const Box = () => <div />\nexport function save() {}",
        "function Box, function save",
        "src/ui/app.tsx",
        "import { Box, save } from '@/store'\nconst run = () => <p><Box />\n{save()}</p>",
        "Box save",
    ),
    "go": Sample(
        "store/store.go",
        "package store\ntype Box[T any] struct{}\nfunc (b *Box[T]) Open() {}\nfunc save[T any](x T) {}",
        "type Box, method Box.Open, function save",
        "store/app.go",
        'package store\nimport "fmt"\nfunc run() { defer fmt.Println()\n save[int](1) }',
        "fmt.Println save",
    ),
    "rust": Sample(
        "src/store.rs",
        "pub struct Bin<T>(T);\nimpl<T> Lid for Bin<T> { fn open(&self) {} }\npub fn save() {}",
        "type Bin, method Bin.open, function save",
        "src/main.rs",
        "use crate::{store::{self, Bin}};\nfn run() { assert!(bin.open(), Bin::new());\n store::save::<u8>(); }",
        "assert bin.open Bin.new store.save",
    ),
    "java": Sample(
        "src/shop/Store.java",
        "package shop;\nclass Store { Store() {}\n static void save() {}\n enum Lid {} }",
        "class Store, method Store.Store, method Store.save, type Store.Lid",
        "src/app/App.java",
        "import shop.Store;\nclass App { void run() { new Box<Lid>().each(this::show);\n Store.save(); } }",
        "Box ….each self.show Store.save",
    ),
    "kotlin": Sample(
        "src/shop/Store.kt",
        "package shop\nclass Box {\n fun open() = 1\n}\nfun save() {}",
        "class Box, method Box.open, function save",
        "src/app/App.kt",
        "import shop.save\nfun run() { box?.open()\n save() }",
        "box.open save",
    ),
    "c": Sample(
        "store.c",
        "#define TWICE(x) x\nstruct box { int lid; };\nchar *save(void) { return 0; }",
        "macro TWICE, type box, function save",
        "app.c",
        '#include "store.h"\nvoid run(struct box *b) { b->open();\n save(); }',
        "b.open save",
    ),
    "cpp": Sample(
        "store.cpp",
        "class Box { ~Box() {} };\nint &Box::open() {}\ntemplate <class T> void save(T x) {}",
        "class Box, method Box.~Box, method Box.open, function save",
        "app.cpp",
        '#include "store.hpp"\nvoid run() { std::make_unique<Box>();\n ::save<int>(1); }',
        "std.make_unique save",
    ),
    "csharp": Sample(
        "Shop/Store.cs",
        "namespace Shop;\nclass Store { int Size => 1;\n public static void save<T>() {} }",
        "class Store, method Store.Size, method Store.save",
        "App.cs",
        "using Shop;\nclass App { void run() { var box = new Box(); box?.Open();\n Store.save<int>(); } }",
        "Box box.Open Store.save",
    ),
    "ruby": Sample(
        "lib/store.rb",
        "module Shop\n class Box\n  def open?; end\n end\nend\ndef save(x); end",
        "class Shop, class Shop.Box, method Shop.Box.open?, function save",
        "app.rb",
        "require_relative 'lib/store'\ndef run\n Shop::Box.new.open?\n tidy\n save 1; end",
        "Shop.Box Shop.Box.new.open? tidy save",
    ),
    "php": Sample(
        "src/Shop/Store.php",
        "<?php namespace Shop;\nclass Store { static function save() {} }\ninterface Lid {}",
        "class Store, method Store.save, type Lid",
        "app.php",
        "<?php use Shop\\Store as S;\nfunction run() { $box = new \\Box(); $box?->open();\n S::save(); }",
        "Box $box.open S.save",
    ),
    "swift": Sample(
        "Store.swift",
        "struct Box {\n init() {}\n}\nextension Box {\n func open() {}\n}\nfunc save() throws {}",
        "class Box, method Box.init, method Box.open, function save",
        "App.swift",
        "import Foundation\nfunc run() { boxes[0].open()\n try save() }",
        "….open save",
        match="possible",
    ),
}
each_language = pytest.mark.parametrize("language", languages.LANGUAGES, ids=lambda language: language.name)


@each_language
def test_outline_and_a_call_across_two_files(cli, repo, language):
    sample = SAMPLES[language.name]
    write(repo, {sample.library_path: sample.library + "\n", sample.user_path: sample.user + "\n"})
    outline = cli("code", "outline", sample.library_path)["results"]
    names = [f"{each['kind']} {'.'.join(filter(None, (each['owner'], each['name'])))}" for each in outline]
    assert ", ".join(names) == sample.outline
    assert callers(cli, "save") == [f"{sample.user_path}:{len(sample.user.splitlines())} {sample.match}"]
    assert f"{sample.library_path}:save {sample.match}" in callees(cli, "run")


@each_language
def test_calls(language):
    sample = SAMPLES[language.name]
    calls = parse(sample.user + "\n", language).calls
    found = {f"{call.receiver}.{name}".lstrip(".") for name in calls for call in calls[name]}
    assert found == set(sample.calls.split())


@each_language
def test_what_precedes_a_syntax_error_is_read(language):
    parsed = parse(SAMPLES[language.name].library + "\n\nbroken(1, \n", language)
    assert "save" in [each.name for each in parsed.definitions]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "A = 1\nB: int = 2\ndef f():\n c = 3\nclass D:\n e = 4\n"),
        ("a.ts", "const A = 1\nexport const B = 2\nit(() => { const c = 3 })\nconst d = require('d')\n"),
        ("a.go", "package a\nconst (\n A = 1\n)\nvar (\n B = 2\n)\nfunc f() {\n var (\n c = 3\n)\n}\n"),
    ],
)
def test_only_what_is_at_the_top_is_a_constant(path, text):
    definitions = parse(text, languages.of_path(path)).definitions
    assert [each.name for each in definitions if each.kind == languages.CONSTANT] == ["A", "B"]


def test_a_c_macro_ends_on_its_own_line():
    [macro] = parse("#define TWICE(x) \\\n  x\nint y;\n", languages.of_path("a.c")).definitions
    assert (macro.line, macro.end_line) == (1, 2)


def test_very_deep_nesting_costs_no_more_than_its_size():
    text = "function f(g) { g()\n" * 3000 + "}" * 3000
    parsed = parse(text, languages.of_path("a.js"))
    assert len(parsed.calls["g"]) == 3000
    assert sum(len(each.owner) for each in parsed.definitions) < len(text)
    assert len(parse("f(\n" * 5000 + ")" * 5000, languages.of_path("a.py")).calls["f"]) == 5000


PIECES = st.sampled_from([*"(){}[]<>\"'`,.:;*#=\\\n\0é😀", "::", "//", "/*", " as ", "import ", "export ", "from "])
EDITS = st.lists(st.tuples(st.integers(0, 200), st.integers(0, 9), PIECES), max_size=8)


@each_language
@given(edits=EDITS)
def test_mangled_code_is_read_without_a_crash(language, edits):
    sample = SAMPLES[language.name]
    text = f"{sample.user}\n{sample.library}"
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    parsed, lines = parse(text, language), text.count("\n") + 1
    assert all(each.name and 1 <= each.line <= each.end_line <= lines for each in parsed.definitions)
    for calls in parsed.calls.values():
        assert all(1 <= call.line <= lines and -1 <= call.caller < len(parsed.definitions) for call in calls)


@pytest.mark.parametrize("style", sorted({language.import_style for language in languages.LANGUAGES}))
@given(pieces=st.lists(PIECES | st.text(max_size=3), max_size=20))
def test_a_mangled_import_is_read_without_a_crash(style, pieces):
    for each in imports.read(style, "".join(pieces)):
        assert imports.means(each.module, "a/b.py", "no such/file.py", by_folder=True) is False
