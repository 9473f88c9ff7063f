"""Read, from what followed a failed shell call, a remedy that another agent could act on.

There are three kinds: the command written another way, commands that were run first, and the agent's explanation.
Each counts only if the command that failed is then seen to pass.
"""

from __future__ import annotations

from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from callimachus.core import Message, compiled
from callimachus.text import prose, shell_steps, test_runs
from callimachus.text.error_lines import signature
from callimachus.text.risks import is_risky
from callimachus.text.shell_steps import Part

_MOST_COMMANDS = 2
"""With more than these between a failure and a pass, there is no telling which of them mattered."""
_LONGEST_COMMAND = 140
_LONGEST_EXPLANATION = 360
_ALIKE = 0.6
_GIT_FOLDER = r"^git -C \S+"
_PUSHED_BRANCH = r"rejected\] +(\S+) ->"
_NO_REMEDY = r"git (?:add|commit|push|rebase --continue)\b|gh |curl |\S*(?:python3?|node|Rscript|ruby|sh) -[ce] |.*<<"
"""These record the work or probe the fault, in terms that fit only their own thread."""
_CAUSE = (
    r"(?i)\b(?:because|caused|due to|(?:cause|issue|problem|failure) (?:is|was)|requires?|needs?|expects?|missing|lacks"
    r"|(?:is|was|does|did|has|had)(?:n.t| not| no))\b"
)
_REMEDY = (
    r"(?i)\b(?:(?:fix|solution) (?:is|was)|(?:fixed|solved|resolved) (?:\w+ )?by|fixe[sd] (?:it|this)|must|instead)\b"
)


class Remedy(NamedTuple):
    summary: str
    """Whole sentences."""
    command: str | None
    files: list[str]


def culprit(command: str, error: str) -> str:
    """The command in a line that an error most likely came from: the one that it names, or else the last."""
    parts = shell_steps.parts(command)
    named = {*_words(signature(error)), *compiled(r"'(\S{1,200})'").findall(error.lower())}
    ranked = sorted(parts, key=lambda part: (len(named & set(part.text.lower().split())), not part.only_looks))
    return ranked[-1].text if ranked else ""


def program(step: str) -> str:
    """The name of the program that a command runs."""
    return next((word.rpartition("/")[2] for word in step.split() if "=" not in word and word != "env"), "")


def job(step: str) -> str:
    """The program with its subcommand, if it has one, such as `git add`."""
    words = [word for word in _plain(step).split() if "=" not in word and word != "env"]
    return " ".join([program(step), *(word for word in words[1:2] if word.isalpha())])


def has_passed(message: Message, step: str) -> bool:
    """Whether a call shows that one of its commands passed. The status of a pipe is its last command's."""
    tests = test_runs.in_call(message)
    if tests and tests.command == step:
        return tests.passed
    if message.get("exit") != 0 or message.get("failed") or "background" in message.get("output", "")[:100]:
        return False
    return any(part.text == step and part.sets_status for part in shell_steps.parts(message.get("text", "")))


def find(failure: Message, error: str, following: Iterable[Message], folder: str) -> Remedy | None:
    """The remedy for an error, given the messages after its call and the folder that the thread ran in."""
    step = culprit(failure.get("text", ""), error)
    between: list[Message] = []
    later = iter(following)
    for message in later:
        if message["role"] == "user":
            return None  # The person may have put it right, unseen.
        if message.get("action") == "shell":
            if signature(error) in shell_steps.errors_of(*shell_steps.call_in(message)):
                return None
            for part in shell_steps.parts(message.get("text", "")):
                is_retry = _plain(part.text) == _plain(step) or _is_rewording(step, part.text, error, failure)
                if is_retry and has_passed(message, part.text):
                    episode = _Episode(failure, error, step, between, message, part.text, folder)
                    return episode.remedy(afterwards=next(later, None))
                if is_retry:
                    return None  # The error is gone, so whatever comes next is about something else.
        between.append(message)
    return None


def _words(text: str) -> list[str]:
    return [word.strip(".:") for word in compiled(r"[\w.:@-]+").findall(text)]


def _plain(step: str) -> str:
    return str(compiled(_GIT_FOLDER).sub("git", step))


def _is_rewording(old: str, new: str, error: str, failure: Message) -> bool:
    """Whether two commands do the same job, and differ in a way that bears on the error."""
    if new.endswith(f" {old}"):  # A variable or a launcher was put in front.
        return not shell_steps.parts(new)[0].only_looks
    if old.endswith(f" {new}"):
        return program(old) != program(new) and program(old) in _words(failure.get("output", ""))
    before, after = old.split(), new.split()
    named = _words(signature(error))
    blamed = next((word for word in before if word.partition("=")[0].lower() in named and word not in after), None)
    if not blamed:
        return False
    if blamed.startswith("-"):
        operands = [word for word in after if not word.startswith("-")]
        return operands[:2] == [word for word in before if word in operands][:2] and len(operands) > 1
    changed = [(one, other) for one, other in zip(before, after, strict=False) if one != other]
    if len(before) != len(after) or len(changed) != 1:
        return False
    return SequenceMatcher(None, blamed, changed[0][1].rpartition("/")[2]).ratio() >= _ALIKE


def _only_drops_a_flag(old: str, new: str, error: str) -> bool:
    """Whether a command was mended by leaving out the flag that its error names, which needs no hint."""
    before, after = old.split(), new.split()
    named = _words(signature(error))
    dropped = [word for word in before if word.startswith("-") and word not in after]
    return set(after) <= set(before) and any(flag.partition("=")[0].lower() in named for flag in dropped)


class _Episode(NamedTuple):
    """A failure, the pass that ended it, and all that came between them."""

    failure: Message
    error: str
    failed_step: str
    between: list[Message]
    passed_in: Message
    passed_step: str
    folder: str

    def remedy(self, afterwards: Message | None) -> Remedy | None:
        run = self._run_before_the_pass()
        # If something was thrown away on the way, that may be what worked, and the rest would mislead.
        if any(is_risky(part.text) for part in run) or is_risky(self.passed_step):
            return None
        if _only_drops_a_flag(self.failed_step, self.passed_step, self.error):
            return None
        edits = [message for message in self.between if message.get("action") == "edit"]
        if not edits and (remedy := self._command(run)):
            return remedy
        explanation = self._explanation([*self.between, *filter(None, [afterwards])])
        if not explanation or not self._can_tell(self.passed_step):
            return None
        paths = (path.removeprefix(f"{self.folder}/") for edit in edits for path in edit.get("paths", ()))
        summary = f"`{self._told(self.passed_step)}` passed after a fix that the agent explained: {explanation}"
        return Remedy(summary, None, list(dict.fromkeys(paths)))

    def _run_before_the_pass(self) -> list[Part]:
        calls = [message for message in self.between if message.get("action") == "shell"]
        last = shell_steps.parts(self.passed_in.get("text", ""))
        position = [part.text for part in last].index(self.passed_step)
        return [part for call in calls for part in shell_steps.parts(call.get("text", ""))] + last[:position]

    def _command(self, run: list[Part]) -> Remedy | None:
        in_the_failure = {part.text for part in shell_steps.parts(self.failure.get("text", ""))}
        new = [part for part in run if part.text not in in_the_failure and part.text != self.passed_step]
        done = list(dict.fromkeys(part.text for part in new if not part.only_looks))
        if len(done) > _MOST_COMMANDS or not self._can_tell(self.passed_step, self.failed_step, *done):
            return None
        passed = self._told(self.passed_step)
        if _plain(self.passed_step) != _plain(self.failed_step):
            failed = self.failed_step.replace(self.folder or "\0", ".")
            return Remedy(f"`{passed}` worked in place of `{failed}`.", passed, [])
        if not done:
            return self._other_folder()
        calls = [*self.between, self.passed_in]
        if any(compiled(_NO_REMEDY).match(_plain(step)) for step in done):
            return None
        if not all(any(has_passed(call, step) for call in calls) for step in done):
            return None
        if any(test_runs.in_call({**self.passed_in, "text": step, "exit": 0}) for step in done):
            return None  # Running other tests mends nothing.
        command = " && ".join(map(self._told, done))
        return Remedy(f"`{passed}` passed after `{command}`.", command, [])

    def _other_folder(self) -> Remedy | None:
        """The same command passed, and all that changed is a `cd` to a folder of the project."""
        move = shell_steps.parts(self.passed_in.get("text", ""))[0].text
        if not self.folder or move in self.failure.get("text", "") or not f"{move}/".startswith(f"cd {self.folder}/"):
            return None
        inner = move.removeprefix(f"cd {self.folder}").strip("/")
        place = f"the project's `{inner}` folder" if inner else "the project's top folder"
        return Remedy(f"The same command passed when it was run in {place}.", None, [])

    def _can_tell(self, *steps: str) -> bool:
        """A command is told whole or not at all."""
        return all(len(self._told(step)) <= _LONGEST_COMMAND and not {"`", "$"} & set(step) for step in steps)

    def _told(self, step: str) -> str:
        """A command without the folder and the branch of its own thread, which would be wrong in another."""
        step = _plain(step).replace(self.folder or "\0", ".")
        branch = compiled(_PUSHED_BRANCH).search(self.failure.get("output", ""))
        return " ".join("<branch>" if branch and word == branch[1] else word for word in step.split())

    def _explanation(self, messages: list[Message]) -> str:
        """The sentences in which the agent gave this error's cause and its remedy, if it gave both."""
        telling = {word for word in _words(signature(self.error)) if len(word) > 4} - {"error", "fatal", "failed"}
        for message in reversed(messages):
            if message["role"] != "assistant" or "kind" in message or is_risky(message.get("text", "")):
                continue
            said = [sentence for sentence in prose.statements(message.get("text", "")) if sentence.endswith(".")]
            for position, cause in enumerate(said):
                if compiled(_CAUSE).search(cause) and telling & set(_words(cause.lower())):
                    remedy = next(filter(compiled(_REMEDY).search, said[position : position + 3]), None)
                    text = " ".join(dict.fromkeys([cause, remedy])) if remedy else ""
                    if 0 < len(text) <= _LONGEST_EXPLANATION:
                        return text
        return ""
