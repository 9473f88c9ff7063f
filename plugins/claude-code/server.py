# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "apsw>=3.46,<4",
#     "platformdirs>=4.2,<5",
#     "anyio>=4.4,<5",
#     "ast-grep-py>=0.51,<1",
#     "fastembed>=0.7,<1",
#     "fastmcp>=4.2,<5",
#     "httpx>=0.27,<1",
#     "huggingface-hub>=0.30,<3",
#     "keyring>=25,<26",
#     "loguru>=0.7,<1",
#     "markdown-it-py>=3,<5",
#     "mcp>=2,<3",
#     "msgspec>=0.19,<1",
#     "numpy>=1.26,<3",
#     "onnxruntime>=1.17,<2",
#     "pillow>=10.1,<14",
#     "prompt-toolkit>=3.0.47,<4",
#     "pydantic>=2.7,<3",
#     "pystemmer>=3.1,<4",
#     "pyyaml>=6,<7",
#     "rich>=13.7,<16",
#     "sqlite-vec>=0.1.6,<0.2",
#     "tokenizers>=0.20,<1",
#     "tomlkit>=0.13,<1",
#     "zstandard>=0.23,<1",
# ]
# ///
"""The MCP server, as Claude Code starts it."""

import os
import sys

if __name__ == "__main__":
    # A project's PYTHONPATH would put its modules in place of ours.
    foreign = {os.path.abspath(folder) for folder in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if folder}
    sys.path[:] = [folder for folder in sys.path if folder not in foreign]
    from pathlib import Path

    sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "shared"))
    from callimachus.cli import main

    sys.exit(main(["mcp", "--for", "claude-code", *sys.argv[1:]]))
