"""The language in which models are asked to write facts."""

from callimachus import core
from callimachus.text.frame import one_line


def chosen() -> str:
    """The user's choice. It is empty if facts are to follow their conversation."""
    return one_line(core.setting("memory.language"), 60)


def instruction(what: str) -> str:
    """Sentences that ask for `what` in the chosen language, or nothing if none is chosen."""
    if not chosen():
        return ""
    return (
        f"Write {what} in {chosen()}, whatever language the user or the records use. "
        "Never translate a quote, a command or a name from the code."
    )


def added_to(system: str, what: str) -> str:
    """An engine's instructions, followed by any on the language."""
    return "\n\n".join(filter(None, [system, instruction(what)]))
