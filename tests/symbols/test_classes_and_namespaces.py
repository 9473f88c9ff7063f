"""Base classes and namespaces decide what a call can mean, and how a name can be written."""

import pytest

from source_code import callees, callers, write

OVERRIDES = {
    "py": (
        "class Base:\n  def save(self): self.check()\n  def check(self): pass",
        "class Order(Base):\n  def check(self): super().check()",
        "class Other:\n  def check(self): pass",
    ),
    "ts": (
        "class Base {\n save() { this.check() }\n check() {} }",
        "class Order extends Base<Item> {\n check() { super.check() } }",
        "class Other {\n check() {} }",
    ),
    "java": (
        "class Base {\n void save() { check(); }\n void check() {} }",
        "class Order extends Base {\n void check() { super.check(); } }",
        "class Other {\n void check() {} }",
    ),
    "kt": (
        "open class Base {\n fun save() = check()\n open fun check() = 1\n}",
        "class Order : Base() {\n override fun check() = super.check()\n}",
        "class Other(val base: Base) {\n fun check() = 1\n}",
    ),
    "cs": (
        "class Base {\n void save() { check(); }\n void check() {} }",
        "class Order : Base {\n void check() { base.check(); } }",
        "class Other {\n void check() {} }",
    ),
    "php": (
        "<?php class Base {\n function save() { $this->check(); }\n function check() {} }",
        "<?php class Order extends Base {\n function check() { parent::check(); } }",
        "<?php class Other {\n function check() {} }",
    ),
    "swift": (
        "class Base {\n func save() { check() }\n func check() {} }",
        "class Order: Base {\n override func check() { super.check() } }",
        "class Other {\n func check() {} }",
    ),
}


@pytest.mark.parametrize("suffix", OVERRIDES)
def test_a_base_class_may_call_an_override_and_an_override_calls_its_base(cli, repo, suffix):
    base, order, other = (f"{name}.{suffix}" for name in ("base", "order", "other"))
    write(repo, {path: f"{text}\n" for path, text in zip((base, order, other), OVERRIDES[suffix], strict=True)})
    assert callers(cli, "Order.check") == [f"{base}:2 possible", f"{order}:2 unlikely"]
    assert f"{base}:2 possible" not in callers(cli, "Other.check")
    assert callees(cli, "Order.check") == [f"{base}:check possible"]


def test_a_constructor_is_not_called_by_every_subclass_of_something(cli, repo):
    subclasses = "".join(f"class Of{base}({base}):\n  def __init__(self): super().__init__()\n" for base in ("A", "B"))
    write(repo, {"a.py": "class A:\n  def __init__(self): pass\n" + subclasses})
    assert callers(cli, "A.__init__") == ["a.py:4 possible", "a.py:6 unlikely"]


def test_a_trait_may_call_what_implements_it(cli, repo):
    trait = "trait Saver { fn save(&self);\n fn twice(&self) { self.save() } }\n"
    write(repo, {"lib.rs": trait + "impl Saver for Store { fn save(&self) {} }"})
    assert callers(cli, "Store::save") == ["lib.rs:2 possible"]


@pytest.mark.parametrize(
    ("path", "name", "text"),
    [
        ("a.cpp", "shop::tax::rate", "namespace shop::tax { int rate() {} }\nint f() { tax::rate(); }"),
        ("a.rs", "tax::rate", "mod tax { pub fn rate() {} }\nfn f() { tax::rate() }"),
        ("a.ts", "Tax.rate", "namespace Tax { export function rate() {} }\nTax.rate()"),
        ("a.cs", "Shop.Tax.Rate", "namespace Shop; class Tax { static void Rate() {}\n void F() { Rate(); } }"),
        ("a.php", r"\Shop\rate", "<?php namespace Old; namespace Shop; function rate() {}\n\\Shop\\rate();"),
    ],
)
def test_a_name_may_be_qualified_by_its_namespace(cli, repo, path, name, text):
    write(repo, {path: text})
    assert callers(cli, name) == [f"{path}:2 certain"]


@pytest.mark.parametrize("target", ["rate", "lib.rs"])
def test_rusts_tests_are_found_in_the_file_that_they_test(cli, repo, target):
    write(repo, {"lib.rs": "fn rate() {}\n#[cfg(test)]\nmod tests {\n #[test]\n fn rounds() { rate(); }\n}"})
    assert [test["name"] for test in cli("code", "impact", target)["tests"]] == ["rounds"]


@pytest.mark.parametrize(
    ("path", "name", "text"),
    [
        ("a.py", "नमस्ते", "def नमस्ते(): rate()"),
        ("a.kt", "rounds up", "fun `rounds up`() = rate()\n"),
        ("a.cpp", "operator bool", "class Box { operator bool() const { return rate(); } };"),
    ],
)
def test_unusual_names(cli, repo, path, name, text):
    write(repo, {path: text})
    assert cli("code", "callees", name)["unresolved"] == ["rate"]


def test_in_a_subfolder_a_path_may_be_from_there_or_from_the_top(cli, repo, monkeypatch):
    write(repo, {"src/tax.py": "def rate(): pass\nrate()", "docs/make.lua": "function rate() end"})
    monkeypatch.chdir(repo / "docs")
    for path in "src/tax.py", "../src/tax.py", repo / "src/tax.py":
        assert len(cli("code", "outline", str(path))["results"]) == 1
        assert len(cli("code", "impact", str(path))["definitions"]) == 1
        for action in "callers", "impact":
            assert len(cli("code", action, f"{path}:rate")["results"]) == 1
    assert "not in a language that is supported" in cli.run("code", "callers", "make.lua:rate").err
