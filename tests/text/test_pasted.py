import pytest

from callimachus.text.pasted import without_pastes

LOG = "\n".join(f"2026-01-0{day} 10:00:00 ERROR worker.py:{day} timed out" for day in range(1, 5))
PLAN = "# The plan\n\n" + "Move the parser into a module of its own, and then test it again.\n\n" * 12


@pytest.mark.parametrize(
    ("message", "typed"),
    [
        (f"it failed again\n{LOG}\nnever raise the timeout", "it failed again […] never raise the timeout"),
        ("look\n```\nsome words in a fence\n```\nand fix it", "look […] and fix it"),
        (f"Carry this out:\n\n{PLAN}", "Carry this out: […]"),
        ("> I will use npm for this\nno, we use pnpm", "[…] no, we use pnpm"),
        (PLAN, ""),
        (LOG, ""),
        ("/callimachus:learn", ""),
    ],
)
def test_pastes_are_cut(message, typed):
    assert without_pastes(message) == typed


@pytest.mark.parametrize(
    "message",
    [
        "use `pnpm -r test --filter=@shop/*`",
        "# not a document, only a short note",
        "1. yes\n2. no, keep src/api/v1.py as it is\n3. later",
        "テストは必ず先に書いてください。\nコミットは日本語で書いてください。\n型は省略しないでください。",
        "हमेशा पहले टेस्ट लिखें\nकमिट छोटे रखें\nटाइप कभी न छोड़ें",
        "- not src/gen/*.py\n- use `pnpm -r`\n- node >= 22",
        "/review but never push to main",
        "always check the migration in db/001_init.sql first. " * 5 + "\n" + "Then we can go on with the rest. " * 15,
    ],
)
def test_typed_words_stay_in_any_script(message):
    assert without_pastes(message) == " ".join(message.split())
