"""An agent's Markdown, laid out for a terminal."""

import io

from markdown_it import MarkdownIt
from rich.console import Console
from rich.markdown import Markdown
from rich.theme import Theme

from callimachus.cli import style

# With HTML on, the parser would swallow `List<T>` and any tag that a conversation is about.
_PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
_THEME = Theme({"markdown.code": "cyan"})  # The default's black background suits only a dark terminal.


def rendered(text: str) -> list[str]:
    """The lines of a text that holds no control sequences, with its code coloured in the terminal's own palette."""
    document = Markdown("", code_theme="ansi_dark", hyperlinks=False)
    document.parsed = _PARSER.parse(text)
    page = io.StringIO()
    console = Console(
        file=page,
        width=style.width(),
        theme=_THEME,
        color_system="standard" if style.coloured() else None,
        force_terminal=True,
    )
    console.print(document)
    return [line.rstrip() for line in page.getvalue().splitlines()]
