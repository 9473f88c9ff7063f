"""Whatever happens to a log, a pass neither crashes nor loses text, and steps add up to the whole."""

import json
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builders import SAMPLES

LOGS = sorted(path for source in ("claude-code", "codex") for path in (SAMPLES / source).rglob("*.jsonl"))


def fresh_copy(log):
    """Where the log goes in a new home, with new state."""
    home = Path(tempfile.mkdtemp(dir=Path.cwd()))
    os.environ.update(HOME=str(home), USERPROFILE=str(home), CALLIMACHUS_HOME=str(home / "state"))
    path = home.joinpath(*log.relative_to(SAMPLES).parts[2:])
    path.parent.mkdir(parents=True)
    return path


def read(cli):
    return [cli("cat", thread["id"]) for thread in cli.threads()]


@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.name[-14:])
@settings(max_examples=8)
@given(cuts=st.lists(st.floats(0, 1), min_size=3, max_size=12))
def test_indexing_in_steps_equals_indexing_at_once(log, cuts, cli):
    data = log.read_bytes()
    fresh_copy(log).write_bytes(data)
    at_once, path = read(cli), fresh_copy(log)
    for cut in [*sorted(cuts), 1]:
        path.write_bytes(data[: int(len(data) * cut)])
        cli("index")
    assert read(cli) == at_once


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.name[-14:])
@settings(max_examples=8)
@given(random=st.randoms(use_true_random=True))
def test_retyped_and_missing_fields_lose_no_archived_text(log, random, cli):
    path = fresh_copy(log)
    path.write_bytes(log.read_bytes())
    before = read(cli)
    records = [json.loads(line) for line in log.read_bytes().splitlines()]
    every = list(places(records))
    for container, key in random.sample(every, len(every) // 25):
        container[key] = random.choice([None, 7, -1e30, "", "x", [], [None], {}, True])
        if isinstance(container, dict) and random.random() < 0.3:
            del container[key]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    assert not [problem for problem in cli("index")["problems"] if "cannot be read" in problem["problem"]]
    for thread in before:
        after = "\n".join(message["text"] for message in cli.messages(thread["id"]))
        assert all(message["text"] in after for message in thread["messages"] if message["role"] != "tool")
