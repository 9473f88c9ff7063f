"""Which definition a call is taken to mean."""

import pytest

from source_code import callees, callers, write

SHADOWED = {
    "a.py": "def save(): pass\ndef a(save: int = 1): save()\ndef b():\n x, save = 1, 2; save()\ndef c(x=save): save()",
    "a.js": "function save() {}\nconst a = save => save()\nfunction b() {\n const {save} = x; save() }\nsave()",
    "a.ts": "function save() {}\nfunction a({save}: P) { save() }\n{\n let save = x; save() }\nsave()",
    "a.go": "package a; func save() {}\nfunc a(save func()) { save() }\nfunc b() {\n { save := x; save() }\n save() }",
    "a.rs": "fn save() {}\nfn a(save: F) { save() }\nfn b() {\n { let save = x; save() }\n save() }",
    "a.c": "void save() {}\nvoid a(void (*save)()) { save(); }\n\nvoid b(F save) { save(); }\nvoid c() { save(); }",
    "a.rb": "def save; end\ndef a(save); save; end\ndef b\n save = 1; save; end\ndef c; save; end",
}


@pytest.mark.parametrize("path", SHADOWED)
def test_a_parameter_or_a_local_variable_hides_a_function(cli, repo, path):
    write(repo, {path: SHADOWED[path] + "\n"})
    assert callers(cli, "save") == [f"{path}:5 certain", f"{path}:2 unlikely", f"{path}:4 unlikely"]


def test_a_local_function_hides_an_outer_one(cli, repo):
    write(repo, {"a.js": "function save() {}\nfunction run() {\n const save = () => 1\n save()\n}\nsave()"})
    assert callers(cli, "run.save") == ["a.js:4 certain"]


def test_a_go_variable_hides_a_package_only_after_its_declaration(cli, repo):
    store = "package store\nfunc Open() {}\ntype Box int\nfunc (b Box) Open() {}\n"
    user = 'package main\nimport "x.org/shop/store"\nfunc run() {\n store := store.Open()\n store.Open()\n}\n'
    write(repo, {"store/a.go": store, "main.go": user, "store.go": "package main\nfunc Open() {}\n"})
    assert callers(cli, "Box.Open") == ["main.go:5 possible"]
    assert callees(cli, "run") == ["store/a.go:Open certain", "store/a.go:Open possible"]


def test_a_go_package_need_not_have_its_folders_name(cli, repo):
    user = 'package main\nimport ("x.org/shop/go-store"; "x.org/shop")\nfunc run() { store.Save(); shop.Open() }\n'
    files = {"go-store/a.go": "package store\nfunc Save() {}\n", "a.go": "package shop\nfunc Open() {}\n"}
    write(repo, {**files, "cmd/main.go": user})
    assert callees(cli, "run") == ["go-store/a.go:Save certain", "a.go:Open possible"]


def test_a_field_named_like_an_interface_does_not_hide_what_implements_it(cli, repo):
    types = "package a\ntype Store interface { Save() }\ntype Disk int\nfunc (d Disk) Save() {}\n"
    write(repo, {"a.go": types + "func run(app App) { app.Store.Save() }\n"})
    assert callers(cli, "Disk.Save") == ["a.go:5 possible"]


def test_a_script_is_followed_through_exports(cli, repo):
    files = {
        "store/disk.ts": "export function save() {}\nexport default function open() {}",
        "store/all.ts": "export { save as keep, default as start } from './disk'\nexport * from '.'",
        "store/index.ts": "export * from './all'",
        "other.ts": "export function save() {}\nexport function keep() {}",
        "a.ts": "import { keep, start } from './store'\nfunction run() { keep()\n start() }",
        "b.ts": "import begin from './store/disk'\nbegin()",
        "c.ts": "async function late() { const { save } = await import('./store/disk')\n save() }",
    }
    write(repo, files)
    assert callers(cli, "disk.ts:save") == ["a.ts:2 certain", "c.ts:2 certain"]
    assert callers(cli, "open") == ["a.ts:3 certain", "b.ts:2 certain"]
    assert callers(cli, "other.ts:save") == callers(cli, "other.ts:keep") == []
    assert callees(cli, "run") == ["store/disk.ts:save certain", "store/disk.ts:open certain"]


def test_python_is_followed_through_a_package(cli, repo):
    files = {"shop/disk.py": "def save(): pass", "shop/__init__.py": "from .disk import save as keep"}
    write(repo, {**files, "a.py": "import shop\nfrom shop import keep as put\nshop.keep()\nput()"})
    assert callers(cli, "save") == ["a.py:3 certain", "a.py:4 certain"]


def test_a_module_deep_in_the_repository_may_be_on_the_import_path(cli, repo):
    write(repo, {"tests/support/tools.py": "def save(): pass", "a.py": "from tools import save\nsave()"})
    assert callers(cli, "save") == ["a.py:2 possible"]


def test_a_librarys_class_is_not_ours_of_the_same_name(cli, repo):
    write(repo, {"ours.py": "class Path:\n def cwd(): pass", "a.py": "from pathlib import Path\nPath.cwd()"})
    assert callers(cli, "cwd") == ["a.py:2 unlikely"]


def test_a_function_that_is_handed_out_in_an_object_may_be_called(cli, repo):
    hook = "export function useStore() { const save = useCallback(() => 1)\n return { save, open: () => 2 } }"
    write(repo, {"a.ts": hook, "b.ts": "function run() { const { save } = useStore()\n save()\n useStore().open() }"})
    assert callers(cli, "save") == ["b.ts:2 possible"]
    assert callers(cli, "open") == ["b.ts:3 possible"]


def test_calling_a_class_calls_its_constructor(cli, repo):
    write(repo, {"a.py": "class Box:\n def __init__(self): pass\nBox()"})
    assert callers(cli, "Box.__init__") == ["a.py:3 certain"]


def test_two_calls_on_one_line_count_once(cli, repo):
    write(repo, {"a.py": "def save(): pass\ndef run(): x.save(save(), save())"})
    assert callers(cli, "save") == ["a.py:2 certain"]
    assert cli("code", "callees", "run")["results"][0]["called_at"] == [2]
