"""Split a shell line into its simple commands and their words, as a POSIX shell or PowerShell would.

`shlex` knows quotes, but not substitutions, here-documents or PowerShell, and it refuses an open quote. Here nothing is
refused or expanded: a variable stays as it was written, and a substitution leaves `$()` in its word.
"""

from typing import NamedTuple

from callimachus.core import compiled

_DEEPEST = 20
"""Brackets within more brackets than this end the reading."""
_SUBSTITUTED = "$()"
_POWERSHELL_SIGN = (
    r"(?i)(?:^|[;|({=]) {0,9}(?:(?:get|set|new|remove|select|test|write|invoke|copy|move|start|stop|push|foreach|where)"
    r"-(?:content|childitem|location|item|object|string|path|host|output|expression|process|webrequest)\b"
    r"|\$env:\w|& ['\"$.]|\.\\\w)|^[^'\"\n]{0,200} `\r?\n|@['\"]\r?\n"
)
_REDIRECTION = r"[\d*&]?(<<<|<<-?|<(?!\()&?|>(?!\()[>&|]?)[ \t]*"
_OPEN_A_COMMAND = frozenset({"if", "elif", "then", "else", "while", "until", "do", "!", "{"})


class Simple(NamedTuple):
    """A command with its quotes and redirections taken away."""

    words: list[str]
    inputs: list[str]
    """The files that `<` feeds it."""
    documents: list[str]
    """The text that a here-document or a here-string feeds it."""
    outputs: list[str]
    """The files that `>` or `>>` sends its output to."""


class Subshell(NamedTuple):
    """Commands in brackets or in a substitution, whose `cd` does not outlast them."""

    parts: "list[Simple | Subshell]"


class _Document(NamedTuple):
    """A here-document that has been opened, and begins on the next line."""

    end: str
    expands: bool
    reader: Simple


class _Dialect(NamedTuple):
    escape: str
    gap: str
    """Blanks, continued lines and a comment."""
    separators: str
    plain: str
    """Characters that stand for themselves outside quotes."""
    plain_in_quotes: str


_POSIX = _Dialect("\\", r"(?:[ \t\r]|\\\r?\n)*+(?:#.*)?", ";&|\n", r"""[^ \t\r\n;&|()<>'"\\$`]+""", r'[^"\\$`]+')
_POWERSHELL = _Dialect("`", r"(?:[ \t\r,]|`\r?\n)*+(?:#.*)?", ";&|\n{}", r"""[^ \t\r\n;&|(){}<>,'"$`]+""", r'[^"$`]+')


def looks_like_powershell(line: str) -> bool:
    """Whether a line has a spelling that only PowerShell has. Lines without one mostly read the same in both."""
    return "<<" not in line and bool(compiled(_POWERSHELL_SIGN).search(line))


def parse(line: str, *, powershell: bool) -> list[Simple | Subshell]:
    """A line's commands in the order in which they start. Whatever is left open is closed by the line's end."""
    return _Reader(line, _POWERSHELL if powershell else _POSIX).commands()


class _Reader:
    def __init__(self, text: str, dialect: _Dialect, depth: int = 0) -> None:
        self.text, self.dialect, self.depth = text, dialect, depth
        self.at = 0
        self.parts: list[Simple | Subshell] = []
        self.documents: list[_Document] = []

    def _take(self, pattern: str) -> str:
        """Move past what a pattern matches here, and return it."""
        found = compiled(pattern).match(self.text, self.at)
        if not found:
            return ""
        self.at = found.end()
        return str(found[0])

    def _take_until(self, end: str) -> str:
        found = self.text.find(end, self.at)
        taken = self.text[self.at : found] if found >= 0 else self.text[self.at :]
        self.at += len(taken) + len(end)
        return taken

    def _next(self, count: int = 1) -> str:
        return self.text[self.at : self.at + count]

    def commands(self, *, in_brackets: bool = False) -> list[Simple | Subshell]:
        """Read to the end of the text, or past the bracket that closes these commands."""
        outer, self.parts = self.parts, []
        command = Simple([], [], [], [])
        in_condition = False
        while True:
            self._take(self.dialect.gap)
            char = self._next()
            if not char or (char == ")" and in_brackets):
                self.at += 1
                break
            if char == ")":  # What came before it was a label of `case`.
                self.at += 1
                command = Simple([], [], [], [])
            elif in_condition and (operator := self._take(r"[<>]|&&|\|\|")):  # In `[[ a > b ]]` these only compare.
                command.words.append(operator)
            elif redirection := compiled(_REDIRECTION).match(self.text, self.at):
                self.at = redirection.end()
                self._redirect(redirection[1], command)
            elif char in self.dialect.separators:
                self.at += 1
                self._add(command)
                command, in_condition = Simple([], [], [], []), False
                if char == "\n":
                    self._read_documents()
            elif char == "(":
                self._brackets_after(command)
            else:
                command.words.append(word := self._word())
                if word in ("[[", "]]"):
                    in_condition = word == "[[" and _OPEN_A_COMMAND.issuperset(command.words[:-1])
        self._add(command)
        found, self.parts = self.parts, outer
        return found

    def _add(self, command: Simple) -> None:
        if command.words:
            self.parts.append(command)

    def _subshell(self) -> Subshell:
        """Read from just after an opening bracket."""
        if self.depth >= _DEEPEST:
            self.at = len(self.text)
            return Subshell([])
        self.depth += 1
        parts = self.commands(in_brackets=True)
        self.depth -= 1
        return Subshell(parts)

    def _brackets_after(self, command: Simple) -> None:
        is_posix = self.dialect is _POSIX
        is_array = is_posix and self.text[self.at - 1 : self.at] == "="
        is_arithmetic = is_posix and self._next(2) == "(("
        if self._take(r"\(\)"):  # A function is being defined.
            command.words.clear()
        elif is_arithmetic and self._take(r"\(\([^()]{0,200}\)\)"):
            return
        else:
            self.at += 1
            subshell = self._subshell()
            if not is_array:
                self.parts.append(subshell)

    def _redirect(self, operator: str, command: Simple) -> None:
        start = self.at
        target = self._word()
        if operator == "<":
            command.inputs.append(target)
        elif operator in (">", ">>", ">|"):
            command.outputs.append(target)
        elif operator == "<<<":
            command.documents.append(target)
        elif operator.startswith("<<"):
            is_bare = self.text[start : self.at] == target and not target.startswith("\\")
            self.documents.append(_Document(target.lstrip("\\"), is_bare, command))

    def _read_documents(self) -> None:
        opened, self.documents = self.documents, []
        for document in opened:
            lines = []
            while self._next() and (line := self._take_until("\n")).strip() != document.end:
                lines.append(line)
            body = "\n".join(lines)
            document.reader.documents.append(body)
            if document.expands and self.depth < _DEEPEST:
                inner = _Reader(body, self.dialect, self.depth + 1)
                while inner._next():
                    inner._in_double_quotes()
                self.parts += inner.parts

    def _word(self) -> str:
        pieces = []
        if self.dialect is _POWERSHELL and (opening := self._take(r"""@['"]\r?\n""")):
            return self._take_until(f"\n{opening[1]}@")
        while char := self._next():
            if plain := self._take(self.dialect.plain):
                pieces.append(plain)
            elif self._take(r"[<>]\("):
                self.parts.append(self._subshell())
                pieces.append(_SUBSTITUTED)
            elif self._take("'"):
                pieces.append(self._take_until("'"))
            elif self._take('"'):
                pieces.append(self._in_double_quotes())
            elif escaped := self._take(r"(?s)\$'(?:[^'\\]|\\.)*+'?"):
                pieces.append(escaped[2:].removesuffix("'").replace("\\n", "\n").replace("\\'", "'"))
            elif char in ("$", "`", self.dialect.escape):
                pieces.append(self._special(in_quotes=False))
            else:
                break
        return "".join(pieces)

    def _in_double_quotes(self) -> str:
        pieces = []
        while self._next() and not self._take('"'):
            pieces.append(self._take(self.dialect.plain_in_quotes) or self._special(in_quotes=True))
        return "".join(pieces)

    def _special(self, *, in_quotes: bool) -> str:
        """Read an escape, a substitution or a variable."""
        if self._next() == self.dialect.escape:
            return self._escaped(in_quotes=in_quotes)
        if self._take("`"):
            inner = self._take_until("`")
            self.parts.append(Subshell(_Reader(inner, self.dialect, self.depth + 1).commands()))
            return _SUBSTITUTED
        if self._take(r"\$\(\([^()]{0,200}\)\)"):
            return _SUBSTITUTED
        if self._take(r"\$\("):
            self.parts.append(self._subshell())
            return _SUBSTITUTED
        return self._take(r"\$(?:\{[^{}$]{0,200}\})?")

    def _escaped(self, *, in_quotes: bool) -> str:
        self.at += 1
        if self._take(r"\r?\n"):
            return ""
        char = self._take(r"(?s).")
        if self.dialect is _POWERSHELL:
            return char
        # A shell would drop the backslash before a letter, but there it nearly always separates a Windows path.
        is_kept = char not in '"\\$`' if in_quotes else char.isalnum() or char in "._"
        return f"\\{char}" if is_kept else char
