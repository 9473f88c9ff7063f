"""Measure what `learn` would read, so that it can be offered with its size. No model is called."""

from __future__ import annotations

from callimachus.memory import scope
from callimachus.store import index, learn_offers, thread_rows
from callimachus.store.index import Db
from callimachus.store.learn_offers import Offer
from callimachus.text.frame import one_line

_DRIFT = 0.1
"""A project is measured again once its number of prompts has changed by this share."""
_INSTALLER = "installer"


def prepare(db: Db) -> dict[str, Offer]:
    """Bring the size up to date for each project in which `learn` has not been offered, and return those by key."""
    select = (
        "SELECT project, sum(prompts) FROM own_threads "
        "WHERE project NOTNULL AND NOT subagent AND NOT coalesce(scripted, 0) GROUP BY project"
    )
    earlier, offers = learn_offers.prepared(), {}
    for project, prompts in index.rows(db, select):
        if prompts and not learn_offers.was_made(name := learn_offers.name_of(project)):
            offer = earlier.get(name)
            is_current = offer and abs(prompts - offer.prompts) <= _DRIFT * offer.prompts
            offers[project] = offer if offer and is_current else _measured(db, project, prompts)
    learn_offers.save({learn_offers.name_of(project): offer for project, offer in offers.items()})
    return offers


def _measured(db: Db, project: str, prompts: int) -> Offer:
    from callimachus.distill.learning.batches import Reading  # Most passes measure nothing.

    reading = Reading(db, scope.at(thread_rows.project_path(db, project) or project))
    if not reading.typed or reading.progress.read():  # It may have been run on another machine.
        return Offer(prompts, 0, 0)
    size = reading.size(list(reading.batches()))
    return Offer(prompts, size["passages"], size["tokens"])


def at_install(db: Db) -> list[str]:
    """What the installer says of `learn`, with the largest project as the example. It says it only once."""
    offers = {project: offer for project, offer in prepare(db).items() if offer.passages}
    if not offers or not learn_offers.make(_INSTALLER):
        return []
    project = max(offers, key=lambda project: offers[project].tokens)
    name = one_line((thread_rows.project_path(db, project) or project).rpartition("/")[2], 60)
    return [
        "To learn the rules that you have already stated in a project, use the learn skill (/learn) in an agent there, "
        f"or run `callimachus learn`. In your largest project, {name}, a model would read {offers[project].size()}."
    ]
