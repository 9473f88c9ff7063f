"""The skill is written from the instructions that the engine has. Run this file to write it again."""

from pathlib import Path

from callimachus.distill.learning import instructions

SKILL = Path(__file__).resolve().parents[2] / "skills" / "learn" / "SKILL.md"
DESCRIPTION = (
    "Learn this project's rules from what the user has typed in past conversations, or from its documents, with no "
    "separate model. Use when the user asks to learn their rules, preferences or conventions."
)
TEXT = f"---\nname: learn\ndescription: {DESCRIPTION}\n---\n\n{instructions.FOR_AGENT}"


def test_the_skill_is_current():
    assert SKILL.read_text("utf-8") == TEXT, f"run `uv run python {__file__}`"


if __name__ == "__main__":
    SKILL.parent.mkdir(exist_ok=True)
    SKILL.write_text(TEXT, "utf-8", newline="\n")
