"""Every package that the source imports is declared, and none is declared for nothing."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from builders import ROOT


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def imported_modules():
    for path in (ROOT / "shared").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_imports_and_dependencies_agree():
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    declared = {canonical(re.match(r"[\w.-]+", requirement)[0]) for requirement in requirements}
    modules = {name.partition(".")[0] for name in imported_modules()} - sys.stdlib_module_names - {"callimachus"}
    installed = packages_distributions()
    providers = {module: {canonical(name) for name in [module, *installed[module]]} for module in modules}
    assert [module for module in modules if not providers[module] & declared] == []
    assert declared - set().union(*providers.values()) == set()
