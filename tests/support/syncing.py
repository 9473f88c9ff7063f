"""What the tests of syncing share."""

import gzip
import subprocess

import pytest

from builders import git

REMOTE = "git@example.com:acme/shop.git"
NOTHING = {"threads": 0, "journal_records": 0, "snapshots": 0}
folder_only = pytest.mark.parametrize("target", ["folder"], indirect=True)


def held_at(target):
    """All text there, in every commit that can be fetched."""
    if (target / "HEAD").exists():
        ids = [line.split()[0] for line in git(target, "rev-list", "--objects", "--all").splitlines()]
        files = [subprocess.check_output(["git", "-C", target, "cat-file", "-p", id]) for id in ids]
    else:
        files = [path.read_bytes() for path in target.rglob("*") if path.is_file()]
    return b"".join(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data for data in files).decode("latin-1")
