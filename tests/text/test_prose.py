import random

import pytest

from callimachus.text import prose, references, test_runs
from callimachus.text.frame import one_line

ANSWER = """Perfect! All tests pass. Now let me summarise. Here's a summary of the changes:

## Changes

- **`cart.py`** now rounds half up, since banker's rounding lost a cent.

```python
total = round_half_up(total)
```

| File | Lines |
| --- | --- |

**Removed**
- the float helper
- its test fixture

Would you like me to commit this?"""


def test_only_statements_are_kept():
    assert prose.gist(ANSWER, 400) == (
        "`cart.py` now rounds half up, since banker's rounding lost a cent. "
        "Removed: the float helper; its test fixture."
    )


@pytest.mark.parametrize(
    "text", ["Now let me check the tests.", "Done.", "Great, I'll start with the parser.", "All 12 tests pass.", ""]
)
def test_narration_and_status_say_nothing(text):
    assert prose.gist(text, 400) == ""


def test_an_unspaced_script_is_cut_between_sentences():
    assert prose.gist("回调重复是因为没有幂等键。已经加上唯一索引。还需要别的吗？", 15) == "回调重复是因为没有幂等键。"


def test_no_word_is_ever_cut():
    chance, vocabulary = random.Random(1), "webhook retries were capped because endpoints failed, Often. `a.py`".split()
    for _ in range(300):
        text, size = " ".join(chance.choices(vocabulary, k=chance.randint(1, 90))), chance.randint(30, 300)
        for short in (prose.gist(text, size), one_line(text, size)):
            assert len(short) <= size
            assert {word.rstrip(".,…") for word in short.split()} <= {word.rstrip(".,") for word in vocabulary}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("see https://github.com/acme/shop/pull/88 and PR #90", {"PR-88", "PR-90"}),
        ("fix SHOP-221, from issue 7", {"SHOP-221", "ISSUE-7"}),
        ("save as UTF-8, hash with SHA-256, in step-2 of node-20", set()),
    ],
)
def test_references(text, named):
    assert references.named_in(text) == named


@pytest.mark.parametrize(
    ("command", "output", "exit", "run"),
    [
        ("cd api && uv run pytest -q", "", 0, ("uv run pytest -q", True)),
        ("go test ./... 2>&1 | tail -5", "--- FAIL: TestCart", 0, ("go test ./...", False)),
        ("npm run test:unit | tail", "12 passed", 0, ("npm run test:unit", True)),
        ("cargo test | head -1", "Compiling", 0, None),
        ("ruff check && pytest", "E501", 1, None),
        ("cat tests/test_cart.py", "3 failed", 0, None),
        ('git commit -m "pytest passes"', "", 0, None),
    ],
)
def test_runs_of_tests(command, output, exit, run):
    assert test_runs.in_call({"text": command, "output": output, "exit": exit}) == run


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("**Rules** now match `**/*.ts` and `src/**/*`.", "Rules now match `**/*.ts` and `src/**/*`."),
        ("The linter skips build/**/cache and **/*.lock.", "The linter skips build/**/cache and **/*.lock."),
        ("**`send`** passes `**options` on to **docs/**.", "`send` passes `**options` on to docs/."),
    ],
)
def test_stars_that_are_not_bold_stay(written, shown):
    assert prose.statements(written) == [shown]


@pytest.mark.parametrize(
    "said",
    [
        "Still waiting for the research agent to finish.",
        "Reply with a number to see its details.",
        "Commit created successfully: `1a2b3c4` — 3 files changed with 20 insertions and 4 deletions.",
    ],
)
def test_a_wait_a_menu_or_a_count_of_lines_is_no_result(said):
    assert prose.statements(said) == []
