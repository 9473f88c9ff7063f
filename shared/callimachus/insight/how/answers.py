"""Choose the commands that answer "how do I …?" in a project."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections import Counter, defaultdict
from math import log1p
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.insight.how import forms, risks
from callimachus.insight.how.reach import Reach
from callimachus.insight.how.wording import Wording
from callimachus.search.query import checked
from callimachus.store import index, traces
from callimachus.store.index import MESSAGE_BITS, Db

_NAME_WEIGHT = 3.0
"""What a name that holds the whole question adds to a score. Use adds the logarithm of a count of conversations."""
_TASK_WEIGHT = 1.0
_UNASKED_WEIGHT = 0.4
"""What each word of a name costs that the question lacks, so that `test` comes before `test:e2e`."""
_MARGIN = 1.2
"""How far behind the best command another may be and still be shown."""
_MOST_DETAILS = 4
"""Words beyond the question. A command with more, which only one conversation used, was made for that occasion."""
_LONGEST_REQUEST = 80
"""Characters. A longer prompt is about more than one command."""
_GENERIC = "add check create update remove package module generate set put list"
"""Words that many jobs share. A question with no other word needs a command that means just that."""
_MOST_LOOKUPS = 12
"""How many runs of a command are read to find one in a folder that fits."""
_CHANGE_OF_FOLDER = re.compile(r"""\bcd ["']?([\w./@-]+)["']? *(?:&&|;|\n)""")
_NAMES_A_PACKAGE = re.compile(r"(?:npm|pnpm|yarn|bun) (?:--filter|-F|--workspace|workspace)\b")


class WorkingCommand(TypedDict):
    command: str
    purpose: str | None
    runs: int
    threads: int
    last_at: str
    thread: str


class _Run(NamedTuple):
    """One step of a shell call that passed."""

    form: forms.Form
    message: int
    at: int
    thread: str
    conversation: int
    purpose: str
    """Empty unless the step was alone in its call, since a description may be of any of a call's steps."""
    prompt: str


class _Candidate(NamedTuple):
    score: float
    runs: list[_Run]
    example: list[_Run]
    """The runs of the variant to show. Once it is placed, only the one that is cited."""
    folder: str = ""


def worked(db: Db, project: str, question: str, limit: int) -> list[WorkingCommand]:
    """The commands that worked in a project and do what is asked, best first, with one example of each.

    Nothing is returned unless every word that says something is accounted for. A question with no such word, like
    "run the app", asks how to start the project, and an empty one asks for the commands in widest use.
    """
    wording = Wording(db)
    wanted = wording.of(checked(question)) or wording.of("start" if question.strip() else "")
    variants = defaultdict(list)
    for run in _runs_in(db, project):
        variants[run.form.name].append(run)
    reach = Reach(question, wanted, wording)
    texts = index.Texts(db)
    candidates = []
    for runs in variants.values():
        found = _assess(runs, question, wanted, wording, reach)
        if found and (placed := _placed(db, texts, found, reach)):
            candidates.append(placed)
    candidates.sort(key=lambda found: (found.score, found.runs[-1].at), reverse=True)
    if wanted:
        candidates[1:] = [found for found in candidates[1:] if _is_alternative(found, candidates[0], wanted, wording)]
    return [_described(found) for found in candidates[:limit]]


def _runs_in(db: Db, project: str) -> list[_Run]:
    """Oldest first."""
    rows = index.rows(
        db,
        f"""SELECT r.value, r.message, m.at, t.id, t.conversation,
            (SELECT value FROM traces WHERE message = r.message AND kind = ?),
            (SELECT preview FROM messages WHERE id BETWEEN t.no << {MESSAGE_BITS} AND r.message
                AND role = {index.USER} ORDER BY id DESC LIMIT 1)
        FROM threads t
        JOIN traces r ON r.message BETWEEN t.no << {MESSAGE_BITS} AND ((t.no + 1) << {MESSAGE_BITS}) - 1
        JOIN messages m ON m.id = r.message
        WHERE t.project = ? AND t.author IS NULL AND r.kind = ? AND NOT m.inherited ORDER BY m.at""",
        traces.PURPOSE,
        project,
        traces.RAN,
    )
    steps_in_call = Counter(message for _, message, *_ in rows)
    form_of = {step: forms.of(step) for step in {step for step, *_ in rows}}
    runs = []
    for step, message, at, thread, conversation, purpose, prompt in rows:
        if form := form_of[step]:
            own_purpose = purpose if purpose and steps_in_call[message] == 1 else ""
            request = prompt if prompt and len(prompt) <= _LONGEST_REQUEST else ""
            runs.append(_Run(form, message, at, thread, conversation, own_purpose, request))
    return runs


def _assess(
    runs: list[_Run], question: str, wanted: frozenset[str], wording: Wording, reach: Reach
) -> _Candidate | None:
    """Score the variants of one command by those of their runs that fit the question. None if it does not fit."""
    name = runs[0].form.name
    named = wanted & (wording.of(name) | wording.jobs_by_name(name))
    unasked = wording.of(name.partition(" ")[2]) - wanted
    is_its_job = wanted <= wording.jobs_by_name(name) or (named == wanted and not unasked)
    if wanted <= wording.of(_GENERIC) and not is_its_job:
        return None
    fitting = []
    for run in runs:
        missing = wanted - named - wording.of(run.purpose)
        if named or not missing or wanted & wording.of(run.purpose):
            missing -= wording.of_command(run.form.command)
        if named and len(missing) < len(named):  # A prompt leads to many commands, so it can only add a detail.
            missing -= wording.of(run.prompt)
        command = run.form.command
        if not missing and not risks.is_unasked(command, question) and reach.fits_command(command, name):
            fitting.append(run)
    if not fitting:
        return None
    if not named and wanted:
        # Descriptions mention all sorts of things in passing. They count when they are what the command is for.
        described = [run for run in runs if run.purpose]
        in_arguments = any(wanted <= wording.of_command(run.form.command) for run in fitting)
        is_usual = 2 * len(fitting) >= len(described) and _conversations(fitting) > 1
        if not is_usual and not (in_arguments and _conversations(fitting) > 1):
            return None
    example = _best_example(fitting, wanted, wording)
    details = wording.of_command(example[0].form.command) - wanted
    is_the_task = runs[0].form.is_task and named == wanted
    if _conversations(fitting) == 1 and len(details) > _MOST_DETAILS and not is_the_task:
        return None
    score = log1p(_conversations(fitting)) + _TASK_WEIGHT * runs[0].form.is_task
    if wanted:
        score += _NAME_WEIGHT * len(named) / len(wanted) - _UNASKED_WEIGHT * len(unasked)
    return _Candidate(score, fitting, example)


def _conversations(runs: list[_Run]) -> int:
    return len({run.conversation for run in runs})


def _is_alternative(other: _Candidate, best: _Candidate, wanted: frozenset[str], wording: Wording) -> bool:
    """Whether a command is worth showing after the best: it is close behind, and in use or a task of that very name."""
    form = other.runs[0].form
    task = wording.of(form.name.split()[-1])
    is_the_task = form.is_task and bool(task) and task <= wanted
    return (is_the_task or _conversations(other.runs) > 1) and other.score >= best.score - _MARGIN


def _best_example(runs: list[_Run], wanted: frozenset[str], wording: Wording) -> list[_Run]:
    """The runs of the variant that says most of the question, and then is the plainest in wide use."""
    by_command = defaultdict(list)
    for run in runs:
        by_command[run.form.command].append(run)

    def merit(command: str) -> tuple[int, float]:
        held = wording.of_command(command)
        return len(wanted & held), log1p(_conversations(by_command[command])) - len(held - wanted)

    return by_command[max(by_command, key=merit)]


def _placed(db: Db, texts: index.Texts, found: _Candidate, reach: Reach) -> _Candidate | None:
    """The candidate with the run to cite and its folder. None if it ran only in parts that were not asked about."""
    purposes = Counter(run.purpose for run in found.example if run.purpose)
    ranked = sorted(found.example, key=lambda run: (purposes[run.purpose], -len(run.purpose), run.at), reverse=True)
    for run in ranked[:_MOST_LOOKUPS]:
        if reach.fits_folder(folder := _folder(db, texts, run)):
            return found._replace(example=[run], folder=folder)
    return None


def _described(found: _Candidate) -> WorkingCommand:
    [shown] = found.example
    return {
        "command": f"cd {shlex.quote(found.folder)} && {shown.form.command}" if found.folder else shown.form.command,
        "purpose": shown.purpose or None,
        "runs": len(found.runs),
        "threads": _conversations(found.runs),
        "last_at": core.iso(found.runs[-1].at),
        "thread": shown.thread,
    }


def _folder(db: Db, texts: index.Texts, run: _Run) -> str:
    """The folder inside the repository in which a command ran. Empty for the top, or if it names its own package."""
    program = run.form.name.partition(" ")[0]
    [top] = index.column(db, "SELECT coalesce(root, cwd) FROM threads WHERE id = ?", run.thread)
    message = texts.get(run.message)
    if not top or not message or program in ("git", "gh") or _NAMES_A_PACKAGE.match(run.form.command):
        return ""
    folder = message.get("cwd") or top
    before = message.get("text", "").partition(f"{program} ")[0]
    for target in _CHANGE_OF_FOLDER.findall(before):
        folder = posixpath.normpath(posixpath.join(folder, target))
    inside = folder.removeprefix(f"{top}/")
    return "" if inside == folder or "worktrees/" in inside else inside
