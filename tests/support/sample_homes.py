"""The sample homes, and throwaway copies of them."""

import os
import tempfile
from pathlib import Path

from builders import OUTSIDE, SAMPLES, use_home

NOT_HISTORIES = ("agent-trace", "claude-memory", "claude-ai", "chatgpt")
HOMES = sorted(SAMPLES.glob("*/home"))
HOMES += [home for home in sorted(OUTSIDE.glob("samples-public/*/*/home")) if home.parts[-3] not in NOT_HISTORIES]
HOMES = [home for home in HOMES if sum(path.stat().st_size for path in home.rglob("*")) < 1_500_000]


def fresh_copy(sample, tmp_path):
    """A new home with new state. Returns its files."""
    home = Path(tempfile.mkdtemp(dir=tmp_path))
    use_home(sample, home)
    os.environ.update(HOME=str(home), USERPROFILE=str(home))
    os.chdir(home / "shop" if (home / "shop").exists() else home)
    new_state(tmp_path)
    return sorted(path for path in home.rglob("*") if path.is_file())


def new_state(tmp_path):
    os.environ["CALLIMACHUS_HOME"] = tempfile.mkdtemp(dir=tmp_path)
