"""A wiki's pages and their names. No two share a name, so a wikilink works wherever in a vault the folder is."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping

from callimachus import core, sources
from callimachus.insight import outcomes
from callimachus.insight.outcomes import ToldThread
from callimachus.memory.kinds import KINDS
from callimachus.memory.model import Fact
from callimachus.memory.render import handoff_parts
from callimachus.memory.scope import NOWHERE
from callimachus.store.distilled import Handoff
from callimachus.text.frame import one_line
from callimachus.upkeep.wiki import topics
from callimachus.upkeep.wiki.contents import CitedThread, WikiContents, WikiProject
from callimachus.upkeep.wiki.markup import front_matter, inline, link, slug

INDEX, EVERYWHERE = "Project index", "Facts for every project"
PATTERNS = (f"{INDEX}.md", f"{EVERYWHERE}.md", "projects/*/*.md", "projects/*/handoffs/*.md")
"""Every path that a page can have."""
_ORIGINS = {"user": "recorded by hand", "claude-memory": "Claude Code's memory", "playbook": "from recurring errors"}


def render(contents: WikiContents, exported: Mapping[str, str]) -> dict[str, str]:
    """The text of each page by its path. `exported` names the note of each thread that has one in the vault."""
    return {path: "\n".join(lines) for path, lines in _Wiki(contents, exported).pages()}


def _hub_names(projects: list[WikiProject]) -> dict[str, str]:
    """By project key, the name of its main page. Of projects with one name, the oldest has it plain and the others add
    a hash, so that a new project renames nothing."""
    names: dict[str, str] = {}
    for project in projects:
        name = slug(project.name, "project")
        names[project.key] = f"{name} {core.digest(project.key)[:8]}" if name in names.values() else name
    return names


def _handoff_name(thread: CitedThread) -> str:
    """The name of a handoff's page. It leaves out the thread's title, which can change."""
    return f"{core.iso(thread.started_at)[:10]} handoff {thread.id[:8]}"


def _location(project: WikiProject) -> str | None:
    if project.scope is NOWHERE:
        return None
    home, place = core.normal_path(os.path.expanduser("~")), project.scope.remote or project.key
    return f"~{place[len(home) :]}" if home != "/" and core.is_within(place, home) else place


def _section(heading: str, lines: Iterable[str]) -> list[str]:
    body = list(lines)
    return ["", f"## {heading}", "", *body] if body else []


class _Wiki:
    def __init__(self, contents: WikiContents, exported: Mapping[str, str]) -> None:
        self.contents = contents
        self.threads = contents.threads
        self.exported = exported
        self.hubs = _hub_names(contents.projects)
        handed_off = (handoff["thread"] for project in contents.projects for handoff in project.handoffs)
        self.notes = {**exported, **{id: _handoff_name(self.threads[id]) for id in handed_off}}

    def pages(self) -> Iterator[tuple[str, Iterable[str]]]:
        yield f"{INDEX}.md", self._index()
        if self.contents.everywhere:
            head = [*front_matter({"type": "hub"}), "", f"# {EVERYWHERE}", "", link(INDEX, INDEX)]
            yield f"{EVERYWHERE}.md", [*head, *self._facts(self.contents.everywhere)]
        for project in self.contents.projects:
            hub = self.hubs[project.key]
            found = topics.of(project.facts, project.files, project.name)
            named = {f"{hub} - {slug(topic.title, 'topic')}": topic for topic in found}
            yield f"projects/{hub}/{hub}.md", self._hub(project, named)
            for name, topic in named.items():
                yield f"projects/{hub}/{name}.md", self._topic(project, topic)
            for handoff in project.handoffs:
                yield f"projects/{hub}/handoffs/{self.notes[handoff['thread']]}.md", self._handoff(project, handoff)

    def _hub_link(self, project: WikiProject) -> str:
        return link(self.hubs[project.key], project.name)

    def _index(self) -> Iterator[str]:
        yield from (*front_matter({"type": "index"}), "", f"# {INDEX}", "")
        yield "Written by Callimachus from past work. A page that you edit is yours: it is no longer updated."
        if self.contents.everywhere:
            yield from ("", link(EVERYWHERE, EVERYWHERE))
        filled, empty = list[str](), list[str]()
        for project in sorted(self.contents.projects, key=lambda project: self.hubs[project.key]):
            about = [inline(text) for text in (_location(project), project.purpose) if text]
            listing = filled if project.facts or project.handoffs or project.purpose else empty
            listing.append(" · ".join([f"- {self._hub_link(project)}", *about]))
        yield from _section("Projects", filled)
        yield from _section("Nothing recorded yet", empty)

    def _hub(self, project: WikiProject, named: Mapping[str, topics.WikiTopic]) -> Iterator[str]:
        yield from front_matter({"type": "hub", "project": project.name})
        yield from ("", f"# {inline(project.name)}", "")
        yield " · ".join(filter(None, (link(INDEX, INDEX), inline(_location(project) or ""))))
        if project.purpose:
            yield from ("", inline(project.purpose))
        if not (project.facts or project.handoffs):
            yield from (
                "",
                "Nothing is recorded yet. `callimachus remember` and `callimachus distill` add to this page.",
            )
        yield from _section("Topics", (f"- {link(name, topic.title)}" for name, topic in named.items()))
        yield from self._facts(project.facts)
        yield from _section("Handoffs", map(self._handoff_line, project.handoffs))
        yield from _section(
            "Latest conversations", (line for thread in project.latest for line in self._outcome(thread))
        )

    def _outcome(self, thread: ToldThread) -> Iterator[str]:
        yield f"- {thread['updated_at'][:10]} · {self._thread(thread['id'])}"
        yield from (f"  - {inline(line)}" for line in outcomes.lines(thread["outcome"]))

    def _topic(self, project: WikiProject, topic: topics.WikiTopic) -> Iterator[str]:
        yield from front_matter({"type": "topic", "project": project.name})
        yield from ("", f"# {inline(topic.title)}", "", f"A topic of {self._hub_link(project)}.")
        yield from self._facts(topic.facts)

    def _handoff_line(self, handoff: Handoff) -> str:
        thread = self.threads[handoff["thread"]]
        parts = (core.iso(thread.started_at)[:10], inline(handoff["type"]), self._thread(thread.id))
        return f"- {' · '.join(filter(None, parts))}"

    def _handoff(self, project: WikiProject, handoff: Handoff) -> Iterator[str]:
        thread, day = self.threads[handoff["thread"]], handoff["at"][:10]
        yield from front_matter(
            {"type": "handoff", "title": thread.title, "project": project.name, "thread": thread.id}
            | {"source": thread.source, "branch": thread.branch, "date": day, "work": handoff["type"]}
        )
        whole = link(self.exported[thread.id], "the whole thread") if thread.id in self.exported else ""
        where = (self._hub_link(project), inline(sources.label(thread.source)), inline(day), f"thread {thread.id[:8]}")
        yield from ("", f"# {inline(thread.title)}", "", " · ".join(filter(None, (*where, whole))))
        for heading, text in handoff_parts(handoff).items():
            yield from _section(heading, filter(None, [inline(text)]))

    def _facts(self, facts: list[Fact]) -> Iterator[str]:
        for kind in KINDS:
            of_kind = [fact for fact in facts if fact["kind"] == kind.name]
            yield from _section(kind.heading, (line for fact in of_kind for line in self._fact(fact)))

    def _fact(self, fact: Fact) -> Iterator[str]:
        marks = "**Pinned.** " if fact["pinned"] else ""
        if fact["status"] == "disputed":
            marks += "**Disputed.** "
        yield f"- {marks}{inline(fact['text'])}"
        if fact["rationale"]:
            yield f"  - Why: {inline(fact['rationale'])}"
        thread = self.threads.get(fact["thread"] or "")
        if fact["quote"] and thread:  # The words of a thread that is excluded or forgotten are not shown.
            yield f"  - Quote: “{inline(fact['quote'])}”"
        agent = fact["agent"] or (thread.source if thread else None)
        who = sources.label(agent) if agent and fact["origin"] != "claude-memory" else None
        source = [self._thread(fact["thread"])] if fact["thread"] else []
        source += [inline(who or _ORIGINS.get(fact["origin"], fact["origin"])), (fact["at"] or "undated")[:10]]
        yield f"  - Source: {' · '.join(source)} · fact {inline(fact['id'][:8])}"
        yield from (f"  - Also in: {self._thread(id)}" for id in fact["evidence"] if id in self.threads)

    def _thread(self, id: str) -> str:
        if id not in self.threads:
            return f"thread {inline(id[:8])}"
        title = one_line(self.threads[id].title, 60)
        return f"{link(self.notes[id], title) if id in self.notes else inline(title)} (thread {id[:8]})"
