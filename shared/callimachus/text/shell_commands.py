"""The commands that a shell line runs, behind whatever starts them, and the files that they show."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callimachus.core import compiled
from callimachus.text import shell_programs as programs
from callimachus.text import shell_syntax
from callimachus.text.shell_syntax import Simple, Subshell

LONGEST_LINE = 100_000
MOST_COMMANDS = 500
_MOST_LAYERS = 8
"""How many programs may start each other, as `sudo env uv run pytest` has four."""
_KEYWORDS = frozenset("! { } if then elif else fi while until do done esac".split())
_NOT_COMMANDS = frozenset("for case select function foreach".split())
_ASSIGNMENT = r"[A-Za-z_]\w{0,200}\+?="
_POWERSHELL_ASSIGNMENT = r"\$[\w:]{1,200}\+?="
_UNKNOWN_FOLDER = "/$"

Words = tuple[str, ...]


class Command(NamedTuple):
    """One simple command of a line."""

    layers: tuple[Words, ...]
    """The command as written, and then without each prefix or program that only starts the next."""
    folder: str
    """Where earlier `cd`s have led, from the line's own folder. It holds a `$` if that cannot be known."""
    inputs: Words = ()
    """The files that `<` feeds it."""
    outputs: Words = ()
    """The files that `>` or `>>` sends its output to."""

    @property
    def words(self) -> Words:
        """The program that does the work, by its bare name, and its arguments."""
        return (programs.name_of(self.layers[-1][0]), *self.layers[-1][1:])

    def spellings(self) -> list[str]:
        """Each way to write the command that a pattern may mean. Prose, such as a commit's message, is left out."""
        found: list[Words] = []
        prose = programs.prose_in(self.words)
        for program, *arguments in self.layers:
            name = programs.name_of(program)
            kept = ["…" if word in prose else word for word in arguments]
            from_subcommand = programs.from_subcommand(name, kept)
            without_options = [word for word in from_subcommand if not word.startswith("-")]
            for spelled in (program.replace("\\", "/").removeprefix("./"), name, programs.ALIASES.get(name, name)):
                found += [(spelled, *rest) for rest in (kept, from_subcommand, without_options)]
        return [" ".join(words) for words in dict.fromkeys(found)]

    def works_in(self, cwd: str) -> str:
        """The folder that it works in, if the line starts in `cwd`. It holds a `$` if that cannot be known."""
        folder = joined(cwd, self.folder)
        name, *arguments = self.words
        if name != "git":
            return folder
        options = arguments[: len(arguments) - len(programs.from_subcommand(name, arguments))]
        return joined(folder, options[options.index("-C") + 1]) if "-C" in options[:-1] else folder


def commands_in(line: str | Sequence[str], *, powershell: bool | None = None) -> list[Command]:
    """The simple commands of a shell line or of a list of arguments, in order. Text that is only quoted, commented out
    or fed to a program is no command. Unless `powershell` says which shell reads the line, its spelling decides."""
    walk = _Walk()
    if isinstance(line, str):
        walk.line(line, "", powershell, 0)
    else:
        walk.parts([Simple(list(line), [], [], [])], "", bool(powershell), 0)
    return walk.found


class _Walk:
    def __init__(self) -> None:
        self.found: list[Command] = []
        self.unread = LONGEST_LINE
        """What is left of the limit, which the scripts inside a line share with it."""

    def line(self, text: str, folder: str, powershell: bool | None, depth: int) -> None:
        text = text[: self.unread if depth else LONGEST_LINE]
        if depth:
            self.unread -= len(text)
        if powershell is None:
            powershell = shell_syntax.looks_like_powershell(text)
        self.parts(shell_syntax.parse(text, powershell=powershell), folder, powershell, depth)

    def parts(self, parts: list[Simple | Subshell], folder: str, powershell: bool, depth: int) -> None:
        left: list[str] = []
        previous = _UNKNOWN_FOLDER
        for part in parts:
            if len(self.found) >= MOST_COMMANDS:
                return
            if isinstance(part, Subshell):
                self.parts(part.parts, folder, powershell, depth)
            elif layers := tuple(_layers(_without_keywords(part.words))):
                command = Command(layers, folder, tuple(part.inputs), tuple(part.outputs))
                self.found.append(command)
                script = programs.script_of(command.words, part.documents)
                if script and depth < _MOST_LAYERS:
                    self.line(script.text, folder, script.powershell, depth + 1)
                if (moved := _folder_after(command, left, previous)) is not None:
                    previous, folder = folder, moved


def _without_keywords(words: list[str]) -> Words:
    start = next((at for at, word in enumerate(words) if word not in _KEYWORDS), len(words))
    rest = tuple(words[start:])
    if rest and rest[0] in _NOT_COMMANDS:
        return ()
    if rest[1:2] == ("=",) and rest[0].startswith("$"):  # PowerShell's `$result = git push`.
        return rest[2:]
    if rest and (assigned := compiled(_POWERSHELL_ASSIGNMENT).match(rest[0])):
        return (rest[0][assigned.end() :], *rest[1:]) if rest[1:] else ()
    return rest


def _layers(words: Words) -> Iterator[Words]:
    for _ in range(_MOST_LAYERS):
        if not words:
            return
        yield words
        start = next((at for at, word in enumerate(words) if not compiled(_ASSIGNMENT).match(word)), len(words))
        words = words[start:] if start else programs.started_by(words)


def _folder_after(command: Command, left: list[str], previous: str) -> str | None:
    """The folder to which a command changes, if it does. `left` is the stack of `pushd`."""
    name, *arguments = command.words
    if name in ("popd", "pop-location"):
        return left.pop() if left else _UNKNOWN_FOLDER
    if name in ("pushd", "push-location"):
        left.append(command.folder)
    elif name not in ("cd", "chdir", "set-location", "sl"):
        return None
    if arguments == ["-"]:
        return previous
    targets = [word for word in arguments if not word.startswith("-") and word.lower() != "/d"]
    return joined(command.folder, targets[0]) if targets else _UNKNOWN_FOLDER


def joined(folder: str, path: str) -> str:
    """A path as seen from a folder, with forward slashes, whichever system wrote them."""
    folder, path = folder.replace("\\", "/"), path.replace("\\", "/")
    if path.startswith(("/", "~", "$")) or path[1:2] == ":":
        return posixpath.normpath(path)
    return posixpath.normpath(posixpath.join(folder, path))


def files_read(
    line: str | Sequence[str], cwd: str, *, top: str | None = None, powershell: bool | None = None
) -> list[str]:
    """The files whose text a line shows or searches, as paths from `cwd` with forward slashes. Those whose names depend
    on a variable are left out. `top` is the checkout's top folder, from which `git show REV:file` counts."""
    return files_read_by(commands_in(line, powershell=powershell), cwd, top)


def files_read_by(commands: list[Command], cwd: str, top: str | None = None) -> list[str]:
    """As `files_read`, for a line that has been parsed."""
    found = []
    for command in commands:
        folder = joined(cwd, command.folder)
        names = [*command.inputs, *programs.files_shown(command.words)]
        if command.words[0] == "git":
            names += _shown_by_git(command.words[1:], command.works_in(cwd), top)
        found += _known_files(folder, names)
    return list(dict.fromkeys(found))


def files_edited_by(commands: list[Command], cwd: str) -> list[str]:
    """The files that commands write by a redirection, `tee`, `sed -i` or the like, as paths from `cwd`."""
    found = []
    for command in commands:
        found += _known_files(joined(cwd, command.folder), [*command.outputs, *programs.files_changed(command.words)])
    return list(dict.fromkeys(found))


def _known_files(folder: str, names: list[str]) -> list[str]:
    paths = [joined(folder, name) for name in names if name not in ("", "-") and "{}" not in name]
    return [path for path in paths if "$" not in path and not path.startswith("/dev/")]


def _shown_by_git(arguments: Words, folder: str, top: str | None) -> list[str]:
    subcommand, *rest = programs.from_subcommand("git", arguments) or ("",)
    if top is None or not f"{folder}/".startswith(f"{joined(top, '')}/"):
        top = folder
    if subcommand in ("show", "cat-file"):
        names = [word.rpartition(":")[2] for word in rest if ":" in word and not word.startswith("-")]
        return [joined(folder if name.startswith(("./", "../")) else top, name) for name in names if name]
    return [joined(folder, rest[-1])] if subcommand == "blame" and rest and programs.has_extension(rest[-1]) else []
