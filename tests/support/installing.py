"""For tests of the installer."""


def program(folder, name, body):
    (folder / name).unlink(missing_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{body}\n")
    (folder / name).chmod(0o755)


def empty_path(tmp_path, monkeypatch):
    """Leave one folder on PATH, with no real program in it. Its uv notes what it was asked."""
    folder = tmp_path / "bin"
    folder.mkdir()
    program(folder, "uv", f'echo "$*" >> "{tmp_path}/uv.log"')
    monkeypatch.setenv("PATH", str(folder))
    return folder


def states(data):
    return {result["agent"]: result["state"] for result in data["results"]}
