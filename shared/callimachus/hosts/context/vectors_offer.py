"""Offer search by meaning, once. Someone who installed only the plugin would never hear of `embed` otherwise."""

from contextlib import closing

from callimachus import core
from callimachus.store import index, thread_rows

_FEWEST_THREADS = 20
"""With fewer, any search finds the thread."""


def notice() -> str:
    """The offer, or an empty string if it was made, is not needed, or is not worth making yet."""
    marker = core.data_dir() / "offered-vectors"
    if marker.exists() or not index.path().exists():
        return ""
    with closing(index.open_index(wait=0.2)) as db:
        if thread_rows.count_shown(db) < _FEWEST_THREADS:
            return ""
    from callimachus.store import vectors

    try:
        marker.touch(exist_ok=False)
    except OSError:
        return ""
    if vectors.model_in_use():
        return ""
    return (
        "Callimachus can also find a conversation by its meaning, when you do not remember its words. That takes one "
        "small download from huggingface.co, and then runs on this machine. If you want it, tell your agent "
        '"enable search by meaning". This is said only once.'
    )
