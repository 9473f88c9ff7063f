"""Clones, each with a user of its own, that share facts through plain git."""

import random

import pytest

from builders import git, repository


class Clone:
    def __init__(self, origin, name, cli, monkeypatch):
        self.folder, self.cli, self.monkeypatch = origin.parent / name, cli, monkeypatch
        git(origin.parent, "clone", "-q", origin, self.folder)

    def __call__(self, *words):
        self.monkeypatch.setenv("CALLIMACHUS_HOME", f"{self.folder}-state")
        return self.cli(*words, "--project", self.folder)

    def change(self, *words):
        result = self(*words)
        git(self.folder, "add", "-A")
        git(self.folder, "commit", "-qm", "Memory", "--allow-empty")
        return result.get("id")

    def decide(self, text, *words):
        return self.change("remember", "decision", text, *words)

    def pull(self, other, branch="HEAD"):
        git(self.folder, "pull", "-q", "--no-rebase", "--no-edit", other.folder, branch)

    def sees(self):
        return {fact["text"]: fact["status"] for fact in self("memory")["decisions"]}


@pytest.fixture
def clones(home, cli, monkeypatch):
    origin = repository(home / "origin")
    return [Clone(origin, name, cli, monkeypatch) for name in ("ann", "bob", "cyd")]


def test_two_branches_merge_and_a_reversal_travels(clones):
    ann, bob, _ = clones
    first = ann.decide("Use Mongo")
    bob.decide("Use tabs")
    ann.pull(bob)
    bob.pull(ann)
    assert ann.sees() == bob.sees() == {"Use Mongo": "active", "Use tabs": "active"}
    assert [change["text"] for change in ann("memory", "import")["results"]] == ["Use tabs"]
    bob.decide("Use Postgres", "--replaces", first)
    ann.pull(bob)
    assert sorted(ann.sees()) == ["Use Postgres", "Use tabs"]
    for words in (["--review"], []):
        [change] = ann("memory", "import", *words)["results"]
        assert (change["change"], change["old"]["text"]) == ("replace", "Use Mongo")
    assert ann("memory", "import")["results"] == []


def test_hiding_is_local_and_retracting_travels(clones):
    ann, bob, _ = clones
    first, second = ann.decide("First"), ann.decide("Second")
    bob.pull(ann)
    bob.change("memory", "hide", first)
    ann.change("memory", "hide", second)
    ann.pull(bob)
    bob.pull(ann)
    assert (list(ann.sees()), bob.sees()) == (["First"], {})
    bob("memory", "undo", first)
    assert list(bob.sees()) == ["First"]


def test_two_replacements_are_a_dispute_that_one_person_settles(clones):
    ann, bob, _ = clones
    old = ann.decide("Use Mongo")
    bob.pull(ann)
    postgres = ann.decide("Use Postgres", "--replaces", old)
    bob.decide("Use MySQL", "--replaces", old)
    ann.pull(bob)
    assert ann.sees() == {"Use Postgres": "disputed", "Use MySQL": "disputed"}
    assert len(ann("memory", "review")["results"]) == 2
    ann.change("memory", "review", "keep", postgres)
    bob.pull(ann)
    assert ann.sees() == bob.sees() == {"Use Postgres": "active"}


@pytest.mark.parametrize("seed", range(6))
def test_random_work_loses_nothing_and_revives_nothing(seed, clones):
    """The model: a branch is the set of events that it has merged."""
    rng = random.Random(seed)
    events = {(clone, "main"): set() for clone in clones}
    branch = dict.fromkeys(clones, "main")

    def expected(known):
        return {text for kind, text in known if kind == "add"} - {text for kind, text in known if kind == "end"}

    for step in range(40):
        clone, other = rng.sample(clones, 2)
        known = events[clone, branch[clone]]
        facts = sorted(clone("memory")["decisions"], key=lambda fact: fact["text"])
        action = rng.choice(["record", "record", "reverse", "retract", "switch", "merge", "merge"])
        if action == "record":
            clone.decide(f"Fact {step}")
            known.add(("add", f"Fact {step}"))
        elif action == "reverse" and facts:
            old = rng.choice(facts)
            clone.decide(f"Fact {step}", "--replaces", old["id"])
            known |= {("add", f"Fact {step}"), ("end", old["text"])}
        elif action == "retract" and (own := [fact for fact in facts if fact["mine"]]):
            fact = rng.choice(own)
            clone.change("memory", "hide", fact["id"])
            known.add(("end", fact["text"]))
        elif action == "switch":
            name = branch[clone] = rng.choice(["main", "red", "blue"])
            git(clone.folder, "switch", "-q", *([name] if (clone, name) in events else ["-c", name]))
            events.setdefault((clone, name), set(known))
        elif action == "merge":
            clone.pull(other)
            known |= events[other, branch[other]]
        assert set(clone.sees()) == expected(events[clone, branch[clone]])

    for other, name in events:
        clones[0].pull(other, name)
    for clone in clones[1:]:
        clone.pull(clones[0])
    assert clones[0].sees() == clones[1].sees() == clones[2].sees()
    assert set(clones[0].sees()) == expected(set().union(*events.values()))
