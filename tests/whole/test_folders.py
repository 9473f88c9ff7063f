"""Our folders are where platformdirs puts them, though the plain cases are decided without it."""

from pathlib import Path

import platformdirs
import pytest

from callimachus import core


@pytest.mark.parametrize("xdg", [None, "", " ", "relative", "/some/where/", " /padded "])
def test_the_usual_folders(xdg, monkeypatch):
    monkeypatch.delenv("CALLIMACHUS_HOME")
    ours = {"data": core.data_dir, "cache": core.cache_dir, "config": lambda: core.settings_path().parent}
    for kind, folder in ours.items():
        if xdg is not None:
            monkeypatch.setenv(f"XDG_{kind.upper()}_HOME", xdg)
        assert folder() == Path(getattr(platformdirs, f"user_{kind}_dir")("callimachus", appauthor=False))
