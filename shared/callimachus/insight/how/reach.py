"""How much of a project a question is about, and whether a command covers that much."""

from __future__ import annotations

import re

from callimachus.insight.how.wording import Wording

_PLAIN_JOBS = "test unit lint format typecheck build install dependency setup check fix error vet coverage tidy module"
_SUITES = "e2e integration"
"""A question with only words of these two lists is about the whole project, or a whole suite."""
_EVERYTHING = r"(?i)\b(?:all|every|everything|whole|entire)\b"
_PACKAGE = r" (?:--filter|-F|--workspace|workspace|--prefix|--cwd|--dir|-C|--package)[ =]([^-\s]\S*)"
_PATH = r"""(?<!\S)["']?(?!-)(\S*\w/[\w*]\S*|\./\w\S*|\S+[._](?:test|spec)\.\w+|test_\w+\.py)"""
_OUTPUT = r" (?:-o|-f|--config|--output)[ =]\S+"
_GO_PROGRAM = r" -o[ =]|go build(?: -\S+)*(?: \.| \./cmd/[\w-]+/?| \S+\.go)?$"


class Reach:
    def __init__(self, question: str, wanted: frozenset[str], wording: Wording) -> None:
        self._wanted, self._wording = wanted, wording
        is_plain = bool(wanted) and wanted <= wording.of(f"{_PLAIN_JOBS} {_SUITES}")
        self._is_whole = is_plain or bool(re.search(_EVERYTHING, question))
        self._is_single = wording.of("single") <= wanted
        names_a_product = not self._is_whole or bool(re.search(r"(?i)\b(?:binary|executable)\b", question))
        self._wants_product = names_a_product and wanted & wording.of("build check") == wording.of("build")

    def fits_command(self, command: str, name: str) -> bool:
        """Whether a command's arguments cover what is asked: no part for the whole, and no glob for one file."""
        if self._is_single:
            return "*" not in command
        if self._wants_product and _only_checks(command):
            return False
        if not self._is_whole or _builds_go_program(command):
            return True
        arguments = re.sub(_OUTPUT, "", command)
        paths = [path for path in re.findall(_PATH, arguments) if path not in name and "=" not in path]
        picks_tests = self._wording.of("single") <= self._wording.of_command(command)
        return not picks_tests and all(map(self._is_asked, [*paths, *re.findall(_PACKAGE, arguments)]))

    def fits_folder(self, folder: str) -> bool:
        """Whether a command that ran in this folder of the repository will do. The top folder is empty."""
        return not folder or not self._is_whole or self._is_asked(folder)

    def _is_asked(self, part: str) -> bool:
        """Whether the question names a part. `tests/unit` is named by "unit tests", but `api/tests` is not."""
        named = self._wording.of(part)
        innermost = self._wording.of(part.rstrip("/.").rpartition("/")[2])
        is_singled_out = bool(innermost - self._wording.of(_PLAIN_JOBS)) and innermost <= self._wanted
        return is_singled_out or (bool(named) and named <= self._wanted)


def _builds_go_program(command: str) -> bool:
    return "go build" in command and bool(re.search(_GO_PROGRAM, command))


def _only_checks(command: str) -> bool:
    """Whether a build leaves nothing behind. Go writes a binary only for one main package."""
    if re.search(r"\bgo build\b", command):
        return not _builds_go_program(command)
    return bool(re.search(r"\bcargo check\b|--noEmit\b|--dry-run\b", command))
