"""What is known of one file's text. None of it depends on where the file is, so it can be kept by content."""

from typing import NamedTuple

SELF = "self"
"""Stands for every language's word for the object that a method was called on."""
EXPRESSION = "…"
"""Stands for a receiver that is no plain name, such as another call's result."""
EVERYTHING = "*"
DEFAULT = "default"
"""The name under which a script has its default export."""
PACKAGE = "package"
"""The name under which a Go file's own package is listed among its imports. No import can have it."""


class Definition(NamedTuple):
    name: str
    owner: str
    """The classes and functions around it, outermost first and joined by dots. It is empty at the top of a file."""
    kind: str
    line: int
    """The line of its name."""
    end_line: int
    namespace: str = ""
    """The namespaces and inline modules around it, joined by dots. They are no part of its full name."""
    bases: str = ""
    """The words with which its class names what it extends or implements, joined by spaces."""

    @property
    def class_name(self) -> str:
        """The innermost name of its owner."""
        return self.owner.rpartition(".")[2]

    @property
    def full_name(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


class Call(NamedTuple):
    line: int
    """The line of the name that is called."""
    receiver: str
    """What stands before the dot. It is empty for a bare name."""
    caller: int
    """The position among the file's definitions of the one that holds it, or -1 at the top of the file."""
    is_variable: bool = False
    """Whether a parameter or a local variable there has the bare name, or the name of the imported receiver."""


class Import(NamedTuple):
    """A name that a file brings in, or passes on."""

    local: str
    """What the file calls it, or EVERYTHING."""
    module: str
    """Where it is from, with slashes between the parts. A relative one begins with a dot. It is empty for a name
    of the file's own that it exports under another."""
    name: str
    """What the module calls it. It is empty if the module itself is imported."""
