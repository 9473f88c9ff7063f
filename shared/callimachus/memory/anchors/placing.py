"""Tie the names in a fact to the code of one tree."""

from __future__ import annotations

import re
from collections.abc import Sequence

from callimachus import core
from callimachus.core import StoredAnchor
from callimachus.memory.anchors.names import Mention, Names
from callimachus.memory.anchors.trees import Found, Tree
from callimachus.memory.model import MOST_ANCHORS, MOST_NAMESAKES
from callimachus.symbols import fingerprint, languages, source_files
from callimachus.symbols.graph import Name
from callimachus.text import globs


def place(tree: Tree, names: Names, text: str, patterns: Sequence[str]) -> list[StoredAnchor]:
    """An anchor for each name that means one thing. A path that only says where another anchor is gets none."""
    in_full = [name for name in names.paths if not any(other.endswith(f"/{name}") for other in names.paths)]
    paths = list(dict.fromkeys(filter(None, (_path_meant(tree, name) for name in in_full))))
    lasts = [Name.parse(mention.text).last for mention in names.symbols]
    tree.look_for([*lasts, *(last.rstrip("?!") for last in lasts)])
    places = [f"/{path}" for path in paths] + [pattern for pattern in patterns if not pattern.startswith("!")]
    meant = filter(None, (_symbol_meant(tree, mention, text, places) for mention in names.symbols))
    symbols = list(dict.fromkeys((found.path, found.definition.full_name) for found in meant))[:MOST_ANCHORS]
    anchors = [on_symbol(tree, path, symbol) for path, symbol in symbols]
    with_symbols = [path for path, _ in symbols]
    bare = [path for path in paths if path not in with_symbols]
    bare = [path for path in bare if not any(other.startswith(f"{path}/") for other in [*with_symbols, *paths])]
    return anchors + [on_path(tree, path) for path in bare[: MOST_ANCHORS - len(anchors)]]


def mark_of(path: str) -> str:
    """What stands for a file among an anchor's `namesakes`."""
    return core.digest(path)[:6]


def on_symbol(tree: Tree, path: str, symbol: str) -> StoredAnchor:
    """The anchor notes the other files that define the name, so that none of them is later taken for its new place."""
    anchor: StoredAnchor = {"symbol": symbol, "path": path, "hash": tree.hash_of(path, symbol) or ""}
    others = {
        found.path for found in tree.defined_as(symbol.rpartition(".")[2]) if found.definition.full_name == symbol
    }
    if namesakes := sorted(map(mark_of, others - {path})):
        anchor["namesakes"] = namesakes[:MOST_NAMESAKES]
    return anchor


def on_path(tree: Tree, path: str) -> StoredAnchor:
    text = tree.text(path) if path in tree.files else ""
    return {"path": path, "hash": fingerprint.sample_of(text, languages.of_path(path))}


def _path_meant(tree: Tree, name: str) -> str | None:
    """The file or folder with this path from the top, or else the only file whose path ends in it."""
    name = name.removeprefix(f"{tree.top}/").removeprefix("./")
    path = name.strip("/")
    if path in tree.files or any(file.startswith(f"{path}/") for file in tree.files):
        return path
    files = [file for file in tree.files if file.endswith(f"/{name}") and not source_files.is_vendored(file)]
    return files[0] if len(files) == 1 else None


def _symbol_meant(tree: Tree, mention: Mention, text: str, places: list[str]) -> Found | None:
    """The one definition that a name can mean. Of several, the fact may settle on one by naming its file or class."""
    name = Name.parse(mention.text)
    if not tree.defined_as(name.last):
        name = name._replace(last=name.last.rstrip("?!"))
    fitting = [found for found in tree.defined_as(name.last) if name.fits(found.path, found.definition)]
    in_places = [
        found for found in fitting if any(globs.matches_path(globs.path_pattern(each), found.path) for each in places)
    ]
    fitting = in_places or fitting
    words = set(re.findall(r"\w+", text))
    in_owners = [found for found in fitting if found.definition.class_name in words]
    fitting = in_owners or fitting
    fitting = [found for found in fitting if found.definition.kind != languages.SIGNATURE] or fitting
    if len({(found.path, found.definition.full_name) for found in fitting}) != 1:
        return None
    found = fitting[0]
    return found if in_places or in_owners or _is_likely(mention, found) else None


def _is_likely(mention: Mention, found: Found) -> bool:
    """Whether the only definition of a name is what a fact means, although the fact does not say where it is."""
    definition = found.definition
    if source_files.is_test(found.path, definition.namespace):  # Tests define stand-ins for other people's names.
        return mention.is_certain and "test" in definition.full_name.lower()
    is_plain_member = bool(definition.owner) and definition.name.isalpha() and definition.name.islower()
    return mention.is_certain or not (definition.kind in languages.MINOR_KINDS or is_plain_member)
