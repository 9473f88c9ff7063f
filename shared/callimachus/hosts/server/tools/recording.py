"""The tools that record facts, and that carry out the user's review of them."""

from __future__ import annotations

from collections.abc import Sequence

from callimachus import core
from callimachus.distill import stated_rules
from callimachus.distill.facts import Claim, from_agent
from callimachus.hosts.server import shapes
from callimachus.hosts.server.call import McpCall
from callimachus.hosts.server.tools.registry import MOST_RESULTS, Result, tool
from callimachus.memory import curate, kinds, record, review, todos
from callimachus.memory.editor import Editor, editing
from callimachus.memory.kinds import KINDS, FactKind
from callimachus.memory.patterns import Triggers
from callimachus.threads import listing


def _offer_record(kind: FactKind) -> None:
    @tool(shapes.ONE_FACT, writes=True, lean=True, name=f"record_{kind.name}", description=kind.record_description)
    def record_fact(
        call: McpCall,
        text: str,
        rationale: str = "",
        replaces: str = "",
        private: bool = False,
        project: str = "",
        thread_id: str = "",
        quote: str = "",
        share: bool = False,
    ) -> Result:
        if bool(thread_id) != bool(quote):
            raise core.BadUsage("`thread_id` and `quote` go together", "give both or neither")
        if thread_id and share:
            raise core.BadUsage("a distilled fact is shared only by the user's `memory publish`", "leave `share` out")
        if thread_id:
            call.check_project(project)
            claim = Claim(kind.name, text, rationale, quote)
            with call.index() as db:
                update = from_agent(db, listing.find(db, thread_id), claim, replaces, private)
        else:
            scope = call.scope(project)
            update = record.remember(
                scope, kind.name, text, rationale, replaces, private=private, share=share, author=call.author
            )
        return {**update.fact, "notice": update.notice}


for _kind in KINDS:
    if _kind is not kinds.RULE:
        _offer_record(_kind)


@tool(shapes.ONE_FACT, writes=True, lean=True, description=kinds.RULE.record_description)
def record_rule(
    call: McpCall,
    text: str,
    quote: str = "",
    paths: Sequence[str] = (),
    commands: Sequence[str] = (),
    rationale: str = "",
    replaces: str = "",
    private: bool = False,
    project: str = "",
    thread_id: str = "",
) -> Result:
    triggers = Triggers(paths, commands)
    scope = None if thread_id else call.scope(project)
    with call.index(at_once=True) as db:
        if scope:
            statement = stated_rules.Statement(text, quote, rationale, replaces, triggers, private)
            update = stated_rules.add(db, scope, statement, call.author)
        else:
            call.check_project(project)
            claim = Claim("rule", text, rationale, quote, triggers=triggers)
            update = from_agent(db, listing.find(db, thread_id), claim, replaces, private)
    return {**update.fact, "notice": update.notice}


@tool(shapes.PROPOSALS)
def review_memory(call: McpCall, project: str = "") -> Result:
    """The learned facts that the user has yet to keep, drop or publish. Show them, and ask."""
    found = review.proposals(Editor(call.scope(project)))[:MOST_RESULTS]
    on_pairs = "For a duplicate or a contradiction, keep has `old` give way to this fact, and drop leaves both."
    return {"results": found, "notice": on_pairs if any(map(review.is_pair, found)) else None}


@tool(shapes.SETTLED, writes=True, needs_approval=True)
def settle_review(
    call: McpCall, keep: Sequence[str] = (), drop: Sequence[str] = (), publish: Sequence[str] = (), project: str = ""
) -> Result:
    """Carry out the user's own verdicts on review_memory's facts, by id. publish writes them to the repository."""
    with editing(call.scope(project)) as editor:
        settled = review.settle(editor, keep, drop, publish)
        return {**settled, "notice": review.notice(editor, settled)}


@tool(shapes.ONE_FACT, writes=True)
def flag_fact(call: McpCall, fact_id: str, reason: str) -> Result:
    """Flag a fact of this project as stale or wrong, for the user to review."""
    with editing(call.scope()) as editor:
        fact, notice = curate.flag(editor, editor.find(fact_id), reason, call.author)
    return {**fact, "notice": notice}


@tool(shapes.ONE_FACT, writes=True)
def complete_todo(call: McpCall, todo_id: str) -> Result:
    """Close a TODO."""
    with call.index() as db:
        return todos.close(db, todo_id)
