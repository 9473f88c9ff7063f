"""How search hits are shown to a person."""

import sys
from collections.abc import Iterator

from callimachus.cli import style
from callimachus.search.finding import Hit

_MANY_SNIPPETS = 3
"""A hit with more than this lists messages of one thread, so each needs its id."""
_CLOSING_ROWS = 3
"""The count of hits left out, the next command, and the shell's prompt."""
_FEWEST_IN_VIEW = 3
"""If fewer hits would fit the screen, all but the best are cut down to the start of one quote."""
_BRIEF = 120


def lines(hits: list[Hit], notice: str | None = None, *, fit: bool = False) -> Iterator[str]:
    """The hits, best first. With `fit`, a terminal gets only as many as leave the best in view above the notice."""
    blocks = [list(_hit_lines(hit)) for hit in hits]
    shown = len(blocks)
    if fit and sys.stdout.isatty():
        if _fitting(blocks, notice) < min(len(hits), _FEWEST_IN_VIEW):
            blocks[1:] = [list(_hit_lines(_in_brief(hit))) for hit in hits[1:]]
        shown = _fitting(blocks, notice)
    for block in blocks[:shown]:
        yield from block
    if shown < len(hits):
        yield style.dim(f"{len(hits) - shown} more: -n {len(hits)} shows them all.")
    if hits:
        best = hits[0]
        command = f"callimachus cat {best['id'][:8]}"
        if best["snippets"]:
            command += f" --around {best['snippets'][0]['message'][:8]}"
        yield style.dim(f"Read on: {command}")


def _in_brief(hit: Hit) -> Hit:
    brief = hit.copy()
    brief["snippets"] = [snippet.copy() for snippet in hit["snippets"][:1]]
    for snippet in brief["snippets"]:
        if len(text := snippet["text"]) > _BRIEF:
            start = text[:_BRIEF].rsplit(" ", 1)[0]
            snippet["text"] = f"{start}…"
            snippet["highlights"] = [span for span in snippet["highlights"] if span[1] <= len(start)]
    return brief


def _fitting(blocks: list[list[str]], notice: str | None) -> int:
    from callimachus.cli import pager

    if not (size := pager.screen()):
        return len(blocks)
    rows = _CLOSING_ROWS + (pager.rows_of(notice, size.columns) if notice else 0)
    for count, block in enumerate(blocks):
        rows += sum(pager.rows_of(line, size.columns) for line in block)
        if rows > size.lines:
            return max(count, 1)
    return len(blocks)


def _hit_lines(hit: Hit) -> Iterator[str]:
    yield from style.heading(hit)
    for snippet in hit["snippets"]:
        speaker = style.speaker(snippet["role"], hit) if snippet["thread"] == hit["id"] else "subagent"
        yield from style.wrapped(snippet["text"], style.label(speaker), style.MARGIN, snippet["highlights"])
        if len(hit["snippets"]) > _MANY_SNIPPETS:
            yield " " * style.MARGIN + style.dim(f"--around {snippet['message'][:8]}")
    if later := hit["reversed_by"]:
        yield from style.wrapped(
            f"{later['id'][:8]} may have undone this: “{later['text']}”", style.label("later"), style.MARGIN
        )
    yield from style.changed_since(hit["changed_files"])
    yield ""
