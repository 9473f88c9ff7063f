"""Aider: one Markdown file a repository, in which each launch is a thread."""

from __future__ import annotations

import os
import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby, pairwise
from math import inf
from typing import NamedTuple

from callimachus import core
from callimachus.sources import billing
from callimachus.sources.contract import Item, file_item, file_text, leads_outside
from callimachus.sources.transcript import Reading, Transcript

LARGEST_HISTORY = 64 << 20
_LAUNCH = r"(?m)^# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) *\n"
_REASONING = r"(?s)\A\s*<(think|thinking|reasoning|thinking-content-\w+)>.*?(?:</\1>|\Z)"
_ASKING = ("/ask", "/code", "/architect", "/context", "/help")
_RUNNING = {"/run": "", "/test": "", "/git": "git "}


class _SpokenLine(NamedTuple):
    speaker: str
    """`user`, `model` or `program`, which is Aider itself."""
    text: str


def find(roots: list[str]) -> Iterable[Item]:
    """List the history files. A root is such a file, or the folder that holds one."""
    paths = (os.path.join(root, ".aider.chat.history.md") if os.path.isdir(root) else root for root in roots)
    return [file_item(path) for path in dict.fromkeys(paths) if os.path.isfile(path)]


def read(item: Item, cursor: core.Json | None) -> Reading:
    """Read a history file whole, making a thread of each launch that has messages."""
    folder, reading = os.path.dirname(item.path), Reading()
    if item.size > LARGEST_HISTORY:
        reading.skip(f"only its last {LARGEST_HISTORY >> 20} MB are read; move the rest to a file in roots.aider")
    before, *pieces = re.split(_LAUNCH, _whole_lines(item.path))
    if before.strip():
        reading.skip("there is text before the first launch")
    launches: dict[str, list[str]] = {}
    for started, text in zip(pieces[::2], pieces[1::2], strict=True):
        launches.setdefault(started, []).append(text)  # Two launches in one second share their id.
    inputs = _timed_inputs(folder)
    starts = [_local_time(started) for started in launches]
    for index, (started, texts) in enumerate(launches.items()):
        thread = Transcript("aider", started, scope=os.path.realpath(folder))
        thread.set_folder(folder)
        thread.at = starts[index]
        launch = _Launch(thread, inputs, until=starts[index + 1] if index + 1 < len(starts) else None)
        stretches = groupby(_attributed("".join(texts)), key=lambda line: line.speaker)
        for number, (speaker, lines) in enumerate(stretches):
            with reading.record():
                launch.add(str(number), speaker, [line.text for line in lines])
        if thread.messages:
            reading.threads.append(thread)
    return reading


def _whole_lines(path: str) -> str:
    """A file's text up to its last line feed. An unfinished line waits, since its end tells who wrote it."""
    if os.path.basename(path).startswith(".aider.") and leads_outside(path, os.path.dirname(path)):
        raise ValueError("it is a link that leaves its project; to have it read, add its target to roots.aider")
    if (excess := os.path.getsize(path) - LARGEST_HISTORY) > 0:
        with open(path, "rb") as file:
            file.seek(excess)
            text = core.decode_text(file.read(LARGEST_HISTORY), "replace")
    else:
        text = file_text(path, errors="replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text[: text.rfind("\n") + 1]


def _local_time(text: str) -> int | None:
    with suppress(ValueError, OverflowError, OSError):
        return core.to_millis(datetime.fromisoformat(text).astimezone().isoformat())
    return None


def _timed_inputs(folder: str) -> dict[str, list[int]]:
    """When each input was typed. The chat file itself has only the time of each launch."""
    times: dict[str, list[int]] = {}
    with suppress(OSError, ValueError):
        history = _whole_lines(os.path.join(folder, ".aider.input.history"))
        for when, lines in re.findall(r"(?m)^# (.+)\n((?:\+.*\n)+)", history):
            if at := _local_time(when):
                times.setdefault(lines[1:].replace("\n+", "\n").strip(), []).append(at)
    return {text: sorted(ats) for text, ats in times.items()}


def _attributed(text: str) -> Iterator[_SpokenLine]:
    """Each line and who wrote it. Two closing spaces tell Aider's markers from an answer's headings and quotes."""
    ending = "  " if "  \n" in text else ""  # An editor may have trimmed them all.
    speaker, unfinished = "model", False
    for line in text.split("\n"):
        closed = line.endswith(ending)
        if closed and (line.startswith("#### ") or line == "####"):
            speaker, unfinished, line = "user", False, line[5:].removesuffix(ending)
        elif unfinished:  # Output of several lines has its marker on the first and its spaces on the last.
            unfinished, line = not closed, line if line.startswith("Cost: $") else ""
        elif (line.startswith("> ") or line == ">") and (
            closed or speaker != "model" or re.match(r"> Tokens: \S+ sent, ", line)
        ):
            speaker, unfinished, line = "program", not closed, line[2:].strip()
        else:
            speaker = "model"
        yield _SpokenLine(speaker, line)


class _Launch:
    """Fills the thread of one launch. `until` is when the next launch began."""

    def __init__(self, thread: Transcript, inputs: dict[str, list[int]], until: int | None) -> None:
        self.thread = thread
        self.inputs = inputs
        self.until = until
        self.model = ""
        self.edits: dict[str, list[dict[str, str]]] = {}
        """What the last answer replaces, by file."""
        self.forwarded = ""
        """The question of an `/ask` or the like, which Aider logs once more as it passes it on."""

    def add(self, id: str, speaker: str, lines: list[str]) -> None:
        """Add consecutive lines of one speaker."""
        text = "\n".join(lines).strip()
        if speaker == "program":
            for index, line in enumerate(lines):
                self._output(f"{id}:{index}", line)
        elif speaker == "user":
            self._input(id, text)
        elif text:
            answer = re.sub(_REASONING, "", text)
            self.edits, self.forwarded = _replacements(answer), ""
            self.thread.answer(id, answer, self.model)

    def _input(self, id: str, text: str) -> None:
        thread = self.thread
        forwarded, self.forwarded = self.forwarded, ""
        if text in ("", "<blank>", forwarded):
            return
        times = self.inputs.get(text, [])
        later = bisect(times, thread.at or 0)
        if later < len(times) and times[later] < (self.until or inf):
            thread.at = times[later]
        command = text.split(maxsplit=1)[0]
        rest = text[len(command) :].strip()
        if command in _ASKING:
            self.forwarded = rest
            thread.prompt(id, rest)
        elif command in _RUNNING and rest:
            thread.call(id, command, _RUNNING[command] + rest, action="shell")
        elif text.startswith("!"):
            thread.call(id, "/run", text[1:].strip(), action="shell")
        elif not text.startswith("/"):
            thread.prompt(id, text)

    def _output(self, id: str, line: str) -> None:
        thread = self.thread
        if found := re.match(r"(?:Main model|Models?): (\S+) with ", line):
            self.model = found[1]
        elif found := re.match(r"(?:Tokens: .*)?Cost: \$(\d+\.\d+) message", line):
            billing.cost_alone(thread, id, self.model, float(found[1]))
        elif found := re.fullmatch(r"Applied edit to (.+)", line):
            thread.call(id, "edit", {"edits": self.edits.pop(found[1], [])}, paths=[found[1]])
        elif found := re.fullmatch(r"Added (?!\d+ lines? of output)(.+) to (?:the chat|read-only files)\.?", line):
            thread.call(id, "/add", {}, action="read", paths=[found[1].removesuffix(" (read-only)")])
        elif found := re.fullmatch(r"Running (.+)", line):
            thread.call(id, "run", found[1], action="shell")
        elif found := re.match(r"Commit ([0-9a-f]{7,40}) ", line):
            thread.call(id, "commit", {})
            thread.result(id, line)
            thread.messages[id]["commits"] = [found[1]]


def _replacements(answer: str) -> dict[str, list[dict[str, str]]]:
    """The SEARCH/REPLACE blocks by file, whose name stands just before or just inside their fence."""
    edits: dict[str, list[dict[str, str]]] = {}
    paths: set[str] = set()
    pieces = re.split(r"(?m)^<{5,9} SEARCH>? *\n", answer)
    for before, block in pairwise(pieces):
        names = [line.strip("`*#: ") for line in before.splitlines()[-2:] if not line.startswith(("```", ">>>>>"))]
        if any(names) and not before.rstrip().endswith("> REPLACE"):
            paths = set(names)
        sides = re.split(r"(?m)^(?:={5,9}|>{5,9} REPLACE) *$", block, maxsplit=2)
        if len(sides) == 3:
            old, new, _ = sides
            for path in paths:
                edits.setdefault(path, []).append({"old_string": old, "new_string": new.strip("\n")})
    return edits
