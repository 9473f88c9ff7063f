"""Patterns for paths and for commands. docs/patterns.md says what they mean.

Both rest on `fnmatch`, whose time grows with the pattern's length times the text's, and never faster.
"""

from fnmatch import fnmatchcase

from callimachus.core import compiled
from callimachus.text.shell_programs import name_of

_SET = r"\[!?\]?[^\]]{0,200}\]"


def pieces_of(pattern: str) -> list[str]:
    """The plain pieces of a pattern, in lower case, which all that it matches must hold.

    They have no character that JSON, a shell or another system would write differently.
    """
    return compiled(r"[a-z0-9_.-]+").findall(compiled(_SET).sub("*", pattern).lower())


def literal_of(pattern: str) -> str:
    """The longest of a pattern's plain pieces. It is empty if there is none."""
    return max(reversed(pieces_of(pattern)), key=len, default="")


def path_pattern(written: str) -> str:
    """A pattern for paths in its one spelling: from the top, with forward slashes."""
    pattern = written.strip().replace("\\", "/")
    is_anchored = "/" in pattern.rstrip("/")
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    if not parts:
        return "*" if pattern else ""
    # A final slash or `/**` means what is in a folder, and a folder that matches covers all below it.
    if parts[-1] == "**":
        parts[-1] = "*"
    if pattern.endswith("/"):
        parts.append("*")
    return "/".join(parts if is_anchored else ["**", *parts])


def matches_path(pattern: str, path: str) -> bool:
    """Whether a pattern from `path_pattern` matches a path from the top, or a folder that the path lies in."""
    names = path.split("/")
    reached = [0]
    """How many of the names the pattern so far may have used up."""
    for part in pattern.split("/"):
        if part == "**":
            reached = list(range(reached[0], len(names)))
        else:
            # Web frameworks name folders `[id]`, so a part also stands for itself.
            reached = [at + 1 for at in reached if at < len(names) and _matches_name(names[at], part)]
        if not reached:
            return False
    return True


def _matches_name(name: str, part: str) -> bool:
    return name == part or fnmatchcase(name, part)


def command_pattern(written: str) -> str:
    """A pattern for commands in the form that `matches_command` takes. It is empty if it has no words."""
    words = written.replace('"', "").replace("'", "").split()
    if not words:
        return ""
    program = words[0].replace("\\", "/").removeprefix("./")
    # Two spaces part the words, so that a star between them can stand for any number of words, or none.
    pattern = program.lower() if "/" in program else name_of(program).lower()
    for word in words[1:]:
        pattern += f" * {word}" if word.startswith("-") else f"  {word}"
    if pattern.endswith("  *"):
        return pattern.removesuffix("  *") + " *"
    return pattern if pattern.endswith("*") else f"{pattern} *"


def command_text(spelling: str) -> str:
    """A command in the form that `matches_command` takes."""
    program, *arguments = spelling.split() or [""]
    return "  ".join([program.lower(), *arguments]) + " "


def matches_command(pattern: str, text: str) -> bool:
    """Whether a pattern from `command_pattern` matches a text from `command_text`."""
    return fnmatchcase(text, pattern)
