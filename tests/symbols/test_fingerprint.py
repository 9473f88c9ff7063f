"""Formatting and comments leave a definition's hash alone, and nothing else does."""

import pytest

from callimachus.symbols import fingerprint, languages
from callimachus.symbols.parse import Reader


def hashed(suffix, text):
    language = languages.of_path(f"a.{suffix}")
    return fingerprint.of_definitions(Reader(text, language).nodes[:1], language)


@pytest.mark.parametrize(
    ("suffix", "before", "after"),
    [
        ("py", "def f(a,b): return a+b", 'def f(\n  a,\n  b,\n):\n  """Add."""\n  # So.\n  return (\n a + b\n)'),
        ("py", "def f():\n  return 'it\\'s', 0XA", 'def f():\n    return ("it\'s", 0xa,)'),
        ("py", "def f():\n  return a + \\\n b", "def f():\n  return a + b"),
        ("py", "def f(): return f'{a+1} {b[\"c\"]}' ' d'", "def f(): return f\"{a + 1} {b['c']} d\""),
        ("py", "def f(): return bR'a', '\\xAB'", "def f(): return Rb'a', '\\xab'"),
        ("py", "def f(): a = b = 1", "def f(): a = (\n b\n) = 1"),
        ("ts", "const f = () => g({ a: `x${h('y',1)}` })", 'const f = () => g({ "a": `x${h("y", 1)}` })'),
        ("ts", "const f = a => { return g('x', [a]) }", 'const f = (a) => {\n /* So. */ return g("x", [a,],);\n};'),
        ("tsx", "function F() { return <p>a b</p> }", "function F() {\n return (\n<p>\n a\n b\n</p>\n);\n}"),
        ("go", "package a\nfunc f() { g(1); h() }", "package a\n// Doc.\nfunc f() {\n g(\n1,\n) // So.\n h()\n}"),
        ("rs", "fn f(a: u8) { g(a) }", "/// Doc.\nfn f(\n a: u8,\n) {\n // So.\n g(a)\n}"),
        ("java", "class A { void f() { g(); } }", "class A {\n /** Doc. */\n void f() {\n g();\n }\n}"),
        ("c", "# define F(a) g (a,1)\n", "#define F(a) \\\n  g(a, 1) // So.\n"),
        ("rb", "def f; g('a'); end", 'def f\n # So.\n g("a")\nend'),
    ],
)
def test_formatting_is_no_change(suffix, before, after):
    assert hashed(suffix, before) == hashed(suffix, after)


@pytest.mark.parametrize(
    ("suffix", "before", "after"),
    [
        ("py", "def f():\n  if a:\n    b()\n    c()", "def f():\n  if a:\n    b()\n  c()"),
        ("py", "def f(): pass", "@cache\ndef f(): pass"),
        ("py", "def f(): return (a + b) * c", "def f(): return a + b * c"),
        ("py", "def f(): return (a,)", "def f(): return (a)"),
        ("py", "def f(): return 'a b\\n'", "def f(): return 'a  b\\n'"),
        ("py", "def f(): return '# a'", "def f(): return '# b'"),
        ("py", "def f(): return f'{a}'", "def f(): return '{a}'"),
        ("py", "def f(): return f'{a:>5}'", "def f(): return f'{a:>6}'"),
        ("py", "def f(): return f'{a} {b}'", "def f(): return f'{a}{b}'"),
        ("py", "def f(): return ['a', 'b']", "def f(): return ['a' 'b']"),
        ("js", "function f() { return `a${b}` }", "function f() { return `a${c}` }"),
        ("kt", "fun f() = 'a'\n", "fun f() = 'b'\n"),
        ("c", '#define A "a // b"\n', '#define A "a // c"\n'),
        ("js", "async function f() { (await a).b }", "async function f() { await a.b }"),
        ("rs", "fn f() -> u8 { g() }", "fn f() -> u8 { g(); }"),
        ("rs", "fn f() {}", "#[inline]\nfn f() {}"),
        ("go", 'package a\nfunc f() { g("a") }', 'package a\nfunc f() { g("b") }'),
    ],
)
def test_meaning_is_a_change(suffix, before, after):
    assert hashed(suffix, before) != hashed(suffix, after)
