"""Several machines, and a target that they sync with."""

from contextlib import chdir, contextmanager

import pytest

from builders import git, repository
from syncing import REMOTE


@pytest.fixture(params=["folder", "git"])
def target(request, tmp_path):
    path = tmp_path / "far away"
    if request.param == "git":
        git(tmp_path, "init", "-q", "--bare", path)
    return path


@pytest.fixture
def on(tmp_path):
    """Enters a machine, whose clone of the project is at a path of its own."""

    @contextmanager
    def on(name):
        home = tmp_path.resolve() / name / "home"
        if not home.exists():
            repository(home / f"shop-{name}", REMOTE)
        with pytest.MonkeyPatch.context() as patch, chdir(home / f"shop-{name}"):
            for variable, value in (("HOME", home), ("USERPROFILE", home), ("CALLIMACHUS_HOME", home.parent / "state")):
                patch.setenv(variable, str(value))
            yield home

    return on


@pytest.fixture
def sync(on, target, cli):
    def sync(names):
        for name in names:
            with on(name):
                done = cli("sync", target)
        return done

    return sync


@pytest.fixture
def remote(tmp_path, on, cli, monkeypatch):
    """A team's remote, which ana and bo have joined."""
    path = tmp_path.resolve() / "our threads.git"
    git(tmp_path, "init", "-q", "--bare", path)
    for name in ("ana", "bo"):
        with on(name):
            git(".", "config", "user.name", name.capitalize())
            git(".", "config", "user.email", f"{name}@example.com")
            cli("team", "join", path)
    return path
