"""Bring a folder's pages into line with memory, touching only those that are ours and unedited."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypedDict
from unicodedata import normalize

from callimachus import core
from callimachus.store import export_log
from callimachus.store.index import Db
from callimachus.text import page_hash
from callimachus.text.page_hash import State
from callimachus.upkeep.wiki import contents, pages


class Left(TypedDict):
    path: str
    reason: str
    """edited, obsolete (edited, and no longer part of the wiki) or foreign (not ours)."""


class WikiReport(TypedDict):
    folder: str
    projects: int
    facts: int
    handoffs: int
    written: list[str]
    unchanged: int
    removed: list[str]
    left: list[Left]
    problems: list[str]


def resolved(text: str) -> Path:
    """A path as typed, made absolute and with its links followed."""
    return Path(os.path.realpath(os.path.expanduser(text)))


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Hold the lock for writing pages, and turn a disk error into a Failure."""
    try:
        with core.lock("wiki"):
            yield
    except OSError as error:
        where = error.filename or path
        raise core.Failure(f"cannot write {where}: {error.strerror}", "correct that, or name another place") from None


def save(path: Path, text: str) -> None:
    """Write a page with the user's usual permissions, since it is their document and not our store."""
    path.parent.mkdir(parents=True, exist_ok=True)
    core.replace_file(path, text.encode(), mode=0o666)


def possible_pages(folder: Path) -> dict[str, Path]:
    """By name, the files that lie where a page could."""
    found = sorted(path for pattern in pages.PATTERNS for path in folder.glob(pattern))
    return {path.relative_to(folder).as_posix(): path for path in found}


def inspect(folder: Path, name: str) -> tuple[State, str]:
    """Whether a page is ours and unedited, and its text. A page below a link counts as foreign, so that a cloned wiki
    cannot steer us elsewhere; so does one whose subfolder is a file."""
    subfolders = [folder / parent for parent in Path(name).parents[:-1]]
    if any(path.is_symlink() or path.is_file() for path in subfolders):
        return State.FOREIGN, ""
    return page_hash.inspect(folder / name, page_hash.WIKI, normalize("NFC", name))


def write(db: Db, folder: Path, *, private: bool) -> WikiReport:
    """Write the pages that have changed and remove those that no longer apply."""
    if folder.exists() and not folder.is_dir():
        raise core.Failure(f"{folder} is a file", "name a folder for the wiki")
    with writing_to(folder):  # Memory is read under the lock, or a slow pass could bring back what was just forgotten.
        shown = contents.gather(db, private=private)
        wanted = pages.render(shown, {id: path.stem for id, path in export_log.notes_near(folder).items()})
        folder.mkdir(parents=True, exist_ok=True)
        export_log.note_wiki(folder, private)
        report: WikiReport = {
            "folder": str(folder),
            "projects": len(shown.projects),
            "facts": sum(len(project.facts) for project in shown.projects) + len(shown.everywhere),
            "handoffs": sum(len(project.handoffs) for project in shown.projects),
            "written": [],
            "unchanged": 0,
            "removed": [],
            "left": [],
            "problems": shown.problems,
        }
        for name in possible_pages(folder):
            if normalize("NFC", name) not in wanted:  # Some disks list names decomposed.
                _remove_obsolete(folder, name, report)
        for name, text in wanted.items():
            _write_page(folder, name, page_hash.sealed(text, page_hash.WIKI, name), report)
    return report


def _write_page(folder: Path, name: str, text: str, report: WikiReport) -> None:
    state, present = inspect(folder, name)
    if state in (State.EDITED, State.FOREIGN):
        report["left"].append({"path": name, "reason": state.value})
    elif present == text:
        report["unchanged"] += 1
    else:
        save(folder / name, text)
        report["written"].append(name)


def _remove_obsolete(folder: Path, name: str, report: WikiReport) -> None:
    state, _ = inspect(folder, name)
    if state is State.EDITED:
        report["left"].append({"path": name, "reason": "obsolete"})
    elif state is State.INTACT:
        (folder / name).unlink()
        report["removed"].append(name)
        with suppress(OSError):  # As far up as they are empty.
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()
