"""The sample homes, and throwaway copies of them."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from builders import SAMPLES, outside_data, use_home
from callimachus import core, sources


class Sample(NamedTuple):
    """A home folder that holds the history of one source."""

    source: str
    publisher: str = ""
    """Set for a home that someone else published, which lies outside the repository."""

    @property
    def expected(self):
        """Its expected.json. Published homes have none."""
        return {} if self.publisher else json.loads((SAMPLES / self.source / "expected.json").read_text("utf-8"))

    def copy_to(self, home):
        """Fill the current home with the sample. The test skips if a published sample is not at hand."""
        if self.publisher:
            use_home(outside_data("samples-public", self.source, self.publisher, "home"), home)
        else:
            use_home(SAMPLES / self.source / "home", home)
        if self.source == "claude-desktop":  # Its folder differs by system, and the samples have that of Linux.
            in_sample, on_this_system = home / ".config/Claude", Path(sources.SOURCES[self.source].roots()[0])
            if in_sample != on_this_system:
                on_this_system.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(in_sample, on_this_system)

    def index(self, cli):
        """Read the copy in the current home as its user would. Only an export may be refused, in one line."""
        expected = self.expected
        if "root" in expected and not core.setting(f"roots.{self.source}"):
            cli("config", "set", f"roots.{self.source}", Path.home() / expected["root"])
        if "export" in expected:
            result = cli.run("import", Path.home() / expected["export"])
            assert result.status == 0 or result.err.count("\n") == 1, result.err
        cli("index")


OWN = [Sample(path.parent.name) for path in sorted(SAMPLES.glob("*/expected.json"))]

# Named here, not looked for, so that their tests show as skipped where they are absent.
# claude-code/spotter is left out because it is too large to read many times over.
_PUBLISHERS = {
    "claude-code": ["claude-code-viewer", "irrlicht"],
    "claude-desktop": ["superbased"],
    "cline": ["cli-continues", "cline", "ctx"],
    "codex": ["agtrace", "irrlicht", "lantern"],
    "copilot-chat": ["git-ai", "superbased"],
    "cursor": ["agent-sessions", "git-ai", "gnomon"],
    "goose": ["ctx", "deja-vu", "resume-skills"],
    "kilo": ["cli-continues"],
    "roo": ["ctx"],
}
PUBLISHED = [Sample(source, publisher) for source, publishers in _PUBLISHERS.items() for publisher in publishers]

every_sample = pytest.mark.parametrize(
    "sample", OWN + PUBLISHED, ids=lambda sample: f"{sample.source}-{sample.publisher or 'own'}"
)


def fresh_copy(sample, tmp_path):
    """Switch to a new home that holds the sample, with new state. Returns the home's files."""
    home = Path(tempfile.mkdtemp(dir=tmp_path))
    os.environ.update(HOME=str(home), USERPROFILE=str(home))
    new_state(tmp_path)
    sample.copy_to(home)
    os.chdir(home / "shop" if (home / "shop").exists() else home)
    return sorted(path for path in home.rglob("*") if path.is_file())


def new_state(tmp_path):
    """Switch to an empty archive, cache and settings."""
    os.environ["CALLIMACHUS_HOME"] = tempfile.mkdtemp(dir=tmp_path)
