"""What common programs do with their arguments: which start another command, and which show a file."""

from collections.abc import Sequence
from typing import NamedTuple

from callimachus.core import compiled

ALIASES = {
    "copy-item": "cp",
    "get-childitem": "ls",
    "get-content": "cat",
    "move-item": "mv",
    "remove-item": "rm",
    "set-location": "cd",
    "stop-process": "kill",
}
"""PowerShell's commands, with the short names by which it knows them too."""

_PYTHON_RUNNER = (
    "-p --python -w --with --with-editable --with-requirements --from --project --directory --package --extra --group "
    "--env-file --index --spec"
)
_NODE_RUNNER = "-p --package -w --workspace --filter"
_STARTERS = {
    "builtin": "",
    "bun x": _NODE_RUNNER,
    "bundle exec": "",
    "bunx": _NODE_RUNNER,
    "command": "",
    "conda run": "-n --name -p --prefix",
    "corepack": "",
    "cross-env": "",
    "doas": "-u",
    "env": "-u --unset -C --chdir",
    "exec": "-a",
    "gtimeout": "-k --kill-after -s --signal",
    "hatch run": "",
    "mise exec": "",
    "mise x": "",
    "nice": "-n",
    "nohup": "",
    "npm exec": _NODE_RUNNER,
    "npx": _NODE_RUNNER,
    "pdm run": "",
    "pipenv run": "",
    "pipx run": _PYTHON_RUNNER,
    "pixi run": "-e --environment",
    "pnpm dlx": _NODE_RUNNER,
    "pnpm exec": _NODE_RUNNER,
    "pnpx": _NODE_RUNNER,
    "poetry run": "",
    "rtk": "",
    "rtk proxy": "",
    "setsid": "",
    "stdbuf": "-i -o -e",
    "sudo": "-u --user -g --group -h -p -C -D",
    "time": "-f -o",
    "timeout": "-k --kill-after -s --signal",
    "uv run": _PYTHON_RUNNER,
    "uvx": _PYTHON_RUNNER,
    "watch": "-n --interval",
    "xargs": "-I -n -P -L -d -a -s -E",
    "yarn dlx": _NODE_RUNNER,
    "yarn exec": "",
}
"""Programs that run the rest of their arguments as a command, each with those of its options that take a value."""

_COMPOSE = "-f --file -p --project-name --profile --env-file --project-directory"
_BEFORE_SUBCOMMAND = {
    "aws": "--profile --region --output --endpoint-url",
    "bun": "--cwd --filter",
    "cargo": "-C -Z --config",
    "docker": "-H --host -c --context --config",
    "docker compose": _COMPOSE,
    "docker-compose": _COMPOSE,
    "gh": "-R --repo",
    "git": "-C -c --git-dir --work-tree --namespace",
    "go": "-C",
    "helm": "-n --namespace --kube-context",
    "just": "-f --justfile -d",
    "kubectl": "-n --namespace --context --kubeconfig",
    "make": "-C -f --directory",
    "mise": "-C --cd",
    "npm": "--prefix -w --workspace",
    "pip": "--python",
    "pnpm": "-C --dir -F --filter",
    "poetry": "-C --directory",
    "terraform": "",
    "uv": "--directory --project",
    "yarn": "--cwd",
}
"""Programs that take options before their subcommand, each with those that take a value."""

_SHELLS = frozenset("sh bash zsh dash ksh fish".split())
_MESSAGE_OPTION = r"(?:-[a-z]{0,3}m|--message|--body|--title|--notes)(=|$)"
_PRINTS_OR_SEARCHES = frozenset("echo printf write-host write-output grep egrep rg".split())

_VIEWERS = {
    "bat": "-r --line-range -l --language --style",
    "cat": "",
    "head": "-n -c",
    "less": "",
    "more": "",
    "nl": "-b -w -s -v -n -i",
    "tac": "",
    "tail": "-n -c",
}
_GREP = "-A -B -C -m -e -f --regexp --file --include --exclude --exclude-dir --max-count --context"
_FILTERS = {
    "awk": "-F -v -f",
    "egrep": _GREP,
    "grep": _GREP,
    "jq": "-f --indent",
    "rg": f"{_GREP} -g --glob --iglob -t --type -T --type-not -M -r --replace --max-depth --color --sort",
    "sed": "-e -f --expression --file",
    "yq": "-o -p",
}
"""Programs whose first operand is a script or a pattern, unless an option gives it."""
_GIVES_SCRIPT = frozenset("-e -f --regexp --expression --file".split())
_ONLY_LISTS = r"--files(?:-with\S{0,20})?$|--count$|--quiet$|-[a-zA-Z]{0,5}[lLcq][a-zA-Z]{0,5}$"
_POWERSHELL_VALUES = "-totalcount -head -first -tail -last -encoding -erroraction -readcount -context -pattern"


class Script(NamedTuple):
    """Shell text that a command is given to run."""

    text: str
    powershell: bool | None


def name_of(program: str) -> str:
    """A program's name in lower case, without its folder or a Windows extension."""
    if "=" in program:
        return program
    name = program.replace("\\", "/").rpartition("/")[2].lower()
    stem, _, extension = name.rpartition(".")
    return stem if stem and extension in ("exe", "cmd", "bat") else name


def has_extension(path: str) -> bool:
    """Whether a path's last part looks like a file's name rather than a folder's."""
    return bool(compiled(r"[^/\\.]\.\w{1,12}$").search(path))


def _after_options(arguments: Sequence[str], with_value: str) -> tuple[str, ...]:
    valued, at = with_value.split(), 0
    while at < len(arguments) and arguments[at].startswith(("-", "+")):
        at += 2 if arguments[at] in valued else 1
    return tuple(arguments[at:])


def from_subcommand(name: str, arguments: Sequence[str]) -> tuple[str, ...]:
    """A program's arguments from its subcommand on: `push` for `git -C . push`. Other programs keep them all."""
    if name not in _BEFORE_SUBCOMMAND:
        return tuple(arguments)
    rest = _after_options(arguments, _BEFORE_SUBCOMMAND[name]) or tuple(arguments)
    return (rest[0], *from_subcommand(f"{name} {rest[0]}", rest[1:])) if rest else ()


def started_by(words: Sequence[str]) -> tuple[str, ...]:
    """The command that a command such as `sudo`, `uv run` or `python -m` starts. It is empty if there is none."""
    name = name_of(words[0])
    arguments = from_subcommand(name, words[1:])
    if arguments and f"{name} {arguments[0]}" in _STARTERS:
        name, arguments = f"{name} {arguments[0]}", arguments[1:]
    if name == "command" and arguments[:1] in (("-v",), ("-V",)):
        return ()
    if name.startswith("mise ") and "--" in arguments:
        return arguments[arguments.index("--") + 1 :]
    if name in _STARTERS:
        started = _after_options(arguments, _STARTERS[name])
        if name.endswith("timeout"):
            return started[1:]
        if started and _STARTERS[name] in (_NODE_RUNNER, _PYTHON_RUNNER):  # A package may come with its version.
            return (compiled(r"(?<=\w)@.*").sub("", started[0]), *started[1:])
        return started
    if name == "find":
        return next((arguments[at + 1 :] for at, word in enumerate(arguments) if word in ("-exec", "-execdir")), ())
    if compiled(r"py(?:thon[\d.]{0,5})?$").match(name):
        rest = _after_options(arguments, "-W -X")
        return () if {"-c", "-"} & set(arguments[: len(arguments) - len(rest)]) else rest
    if name in _SHELLS and not any(compiled(r"-[a-z]{0,5}[cns][a-z]{0,5}$").match(word) for word in arguments):
        return _after_options(arguments, "-o")
    return ()


def script_of(words: Sequence[str], documents: Sequence[str]) -> Script | None:
    """The text that a shell, or `eval`, is given to run. `documents` is what the command is fed."""
    name, *arguments = words
    if name in _SHELLS:
        for at, word in enumerate(arguments):
            if compiled(r"-[a-z]{0,5}c[a-z]{0,5}$").match(word):
                return Script("".join(_after_options(arguments[at:], "-o")[:1]), False)
        return Script("\n".join(documents), False) if documents else None
    if name in ("pwsh", "powershell", "cmd"):
        for at, word in enumerate(arguments):
            if word.lower() in ("-c", "-command", "/c"):
                return Script(" ".join(arguments[at + 1 :]), True)
    if name in ("eval", "iex", "invoke-expression"):
        return Script(" ".join(arguments), name != "eval")
    return None


def prose_in(words: Sequence[str]) -> set[str]:
    """The arguments that are only something to say or to look for, such as a commit's message."""
    name, *arguments = words
    if name in _PRINTS_OR_SEARCHES or name in _SHELLS:  # A shell's script is read as commands of its own.
        return {word for word in arguments if " " in word}
    found = set()
    if name in ("git", "gh", "glab", "hg", "jj"):
        for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
            option = compiled(_MESSAGE_OPTION).match(word)
            if option and not option[1]:
                found.add(following)
            elif option or (" " in word and "=" not in word.partition(" ")[0]):
                found.add(word)
    return found


def _operands(arguments: Sequence[str], with_value: str, *, any_case: bool = False) -> list[str]:
    valued, is_value = with_value.split(), False
    found: list[str] = []
    for at, word in enumerate(arguments):
        if is_value:
            is_value = False
        elif word == "--":
            return [*found, *arguments[at + 1 :]]
        elif word.startswith(("-", "+")):
            is_value = (word.lower() if any_case else word) in valued
        else:
            found.append(word)
    return found


def files_shown(words: Sequence[str]) -> list[str]:
    """The files whose text a command prints, whole or in part. A search of a folder names none."""
    name, *arguments = words
    if name in _VIEWERS:
        return _operands(arguments, _VIEWERS[name])
    if name in ("get-content", "gc", "type", "select-string", "sls"):
        operands = _operands(arguments, _POWERSHELL_VALUES, any_case=True)
        if name in ("select-string", "sls") and "-pattern" not in map(str.lower, arguments):
            has_path_first = [word.lower() for word in arguments[:1]] in (["-path"], ["-literalpath"])
            return operands[:1] if has_path_first else operands[1:]
        return [word for word in operands if name != "type" or has_extension(word)]
    return _filtered(name, arguments) if name in _FILTERS else []


def files_changed(words: Sequence[str]) -> list[str]:
    """The files that a command writes text into, for the few programs with which agents edit."""
    name, *arguments = words
    if name == "tee":
        return _operands(arguments, "")
    if name in ("set-content", "add-content", "out-file"):
        return _operands(arguments, "-value -inputobject -encoding -erroraction", any_case=True)[:1]
    options = [word.partition("=")[0] for word in arguments if word.startswith("-")]
    if name == "perl" and any(compiled(r"-[0-9lnpw]{0,8}i").match(option) for option in options):
        return _operands(arguments, "")[1:]
    if name != "sed" or not _is_in_place(options):
        return []
    operands = list(filter(None, _operands(arguments, _FILTERS[name])))  # On macOS, `-i` takes an empty word.
    return operands if _GIVES_SCRIPT.intersection(options) else operands[1:]


def _is_in_place(options_of_sed: list[str]) -> bool:
    return any(compiled(r"-[nEr]{0,3}i|--in-place").match(option) for option in options_of_sed)


def _filtered(name: str, arguments: list[str]) -> list[str]:
    operands = _operands(arguments, _FILTERS[name])
    options = [word.partition("=")[0] for word in arguments if word.startswith("-")]
    if name in ("jq", "yq"):  # Their options take varying numbers of values, and their `-e` takes none.
        return [word for word in operands[1:] if word.endswith((".json", ".jsonl", ".yaml", ".yml"))]
    files = operands if _GIVES_SCRIPT.intersection(options) else operands[1:]
    if name == "sed":
        return [] if _is_in_place(options) else files
    if name == "awk":
        return [word for word in files if "=" not in word]
    if any(compiled(_ONLY_LISTS).match(option) for option in options):
        return []
    enters_folders = name == "rg" or any(compiled(r"-[a-zA-Z]{0,5}[rR]|--recursive").match(word) for word in options)
    return [word for word in files if not enters_folders or has_extension(word) or word.endswith("file")]
