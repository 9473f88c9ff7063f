# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "apsw>=3.46,<4",
#     "platformdirs>=4.2,<5",
#     "fastembed>=0.7,<1",
#     "fastmcp>=4.2,<5",
#     "httpx>=0.27,<1",
#     "keyring>=25,<26",
#     "msgspec>=0.19,<1",
#     "pillow>=10.1,<14",
#     "pyyaml>=6,<7",
#     "rich>=13.7,<16",
#     "sqlite-vec>=0.1.6,<0.2",
#     "tomlkit>=0.13,<1",
#     "zstandard>=0.23,<1",
# ]
# ///
"""The background pass. Hooks start it, detached, for anything slow."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "shared"))
    from callimachus.hosts.worker import main

    main()
