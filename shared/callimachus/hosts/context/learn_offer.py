"""Offer `learn` to the user, once for each project. The background pass has worked out its size."""

from contextlib import closing

from callimachus.hosts.context import muting
from callimachus.memory import scope
from callimachus.store import index, learn_offers
from callimachus.threads import projects


def notice(cwd: str) -> str:
    """The offer for the project that holds a folder. It is empty if it was made, or if no size is known yet."""
    offers = {name: offer for name, offer in learn_offers.prepared().items() if offer.passages}
    if not offers or not index.path().exists() or muting.why_silent(here := scope.at(cwd)):
        return ""
    with closing(index.open_index(wait=0.2)) as db:
        name = learn_offers.name_of(projects.key_at(db, here.folder))
    if name not in offers or not learn_offers.make(name):
        return ""
    return (
        "Callimachus can learn the rules that you have already stated in this project, so that you need not repeat "
        f"them. A model would read {offers[name].size()}. If you want that, type /learn or run "
        "`callimachus learn`. This is said only once."
    )
