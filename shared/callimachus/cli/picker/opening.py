"""Open the picker for `search` or `resume`, and work out how to carry on with what was chosen."""

from __future__ import annotations

from contextlib import closing

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Unstated, filters_of, index_for
from callimachus.cli.picker.browser import Browser
from callimachus.cli.picker.terminal import Terminal
from callimachus.cli.picker.worker import Choice
from callimachus.hosts import resume
from callimachus.store import index
from callimachus.threads import listing, projects

_DAMAGED = "the index was damaged, and is being rebuilt from the archive"


def choose(args: Args, *, will_start: bool) -> resume.Resumption | None:
    """Let the user pick a thread. None if they leave. With `will_start`, an agent that is not installed is refused."""
    own_or_named = getattr(args, "agent", None)
    with index_for(args) as db:
        filters = filters_of(db, args)._replace(here=projects.key_here(db), own_words=getattr(args, "mine", False))
        if thread := getattr(args, "thread", None):
            filters = filters.inside(listing.find(db, thread))
    plans = []
    with closing(index.open_index()) as db:

        def check(choice: Choice) -> None:
            try:
                plan = resume.plan(db, choice.thread, choice.agent or own_or_named)
            except resume.NoSuchCommand:
                raise core.Failure("its agent cannot be started on it", "hand it to another with Ctrl-O") from None
            if will_start:
                resume.program_of(plan, remedy="install it, or hand the thread to another agent with Ctrl-O")
            plans.append(plan)

        browser = Browser(db, filters, None if isinstance(args.limit, Unstated) else args.limit)
        text = style.one_line(getattr(args, "query", None) or "")
        terminal = Terminal(browser, text, check, hybrid=getattr(args, "hybrid", None))
        if getattr(args, "was_damaged", False):
            terminal.worker.ask(lambda worker: worker.say("The index was damaged, and has been rebuilt."))
        try:
            return plans[-1] if terminal.run() else None
        except core.DAMAGE:
            # The caller rebuilds the index and runs the command again, which should reopen where this left off.
            style.warn(_DAMAGED)
            args.query, args.interactive, args.was_damaged = terminal.typed.text, True, True
            raise
