"""Snippets show the sentence that settles a matter, in a few lines."""

import pytest

from builders import Claude
from callimachus.text import quotable

PADDING = "".join(f"Step {number} of the rollout went to another region as planned.\n\n" for number in range(60))


def snippets(cli, query):
    return cli("search", query)["results"][0]["snippets"]


def highlighted(snippet):
    return [snippet["text"][start:end] for start, end in snippet["highlights"]]


def test_the_conclusion_goes_before_narration_that_matches_better(home, cli):
    log = Claude(home, "one").ask("The invoice export hangs")
    log.say("Now let me look at why the invoice export hangs on large accounts.").run("ls")
    log.say(
        "Found it! Let me explain.\n\n## Root cause\n\nThe **cursor** in `pager.py` was never closed. All tests pass."
    )
    answer, _ = snippets(cli, "invoice export hangs")
    assert answer["text"] == "Root cause: The cursor in pager.py was never closed."


def test_a_long_answer_gives_its_opening_and_the_sentence_that_matches(home, cli):
    text = f"The queue was full.\n\n{PADDING}We raised the **walrus** limit to 40.\n\n{PADDING}"
    Claude(home, "one").ask("What went wrong?").say(text)
    [answer] = snippets(cli, "walrus limit")
    assert answer["text"].startswith("The queue was full. Step 0")
    assert " … We raised the walrus limit to 40. …" in answer["text"]
    assert highlighted(answer) == ["walrus", "limit"]


@pytest.mark.parametrize(
    "place",
    [
        "Let me check ZX-81 first.",
        "```\nport = ZX-81\n```",
        "| name | value |\n| --- | --- |\n| port | ZX-81 |",
        f"{'word ' * 900}ZX-81 {'word ' * 900}",
        "## ZX-81",
    ],
    ids=["narration", "code", "table", "long line", "heading"],
)
def test_what_was_asked_for_is_shown_wherever_it_stands(place, home, cli):
    Claude(home, "one").ask("Go on").say(f"{PADDING}{place}").run("ls").say(PADDING)
    assert any(highlighted(snippet) == ["ZX", "81"] for snippet in snippets(cli, "ZX-81"))


def test_a_tables_rows_stay_apart_and_its_header_is_left_out(home, cli):
    table = "| File | Fix |\n|---|---|\n| retry.py | Capped the backoff |\n| queue.py | Added jitter |"
    Claude(home, "one").ask("Go on").say(f"Both findings are mended.\n\n{table}")
    quoted = snippets(cli, "backoff")[0]["text"]
    assert quoted == "Both findings are mended. retry.py | Capped the backoff; queue.py | Added jitter"


def test_a_quoted_phrase_is_shown_although_other_answers_hold_its_words(home, cli):
    log = Claude(home, "one").ask("It is a blue whale")
    for _ in range(3):
        log.ask("Go on").say(f"The whale is not blue. {PADDING}")
    assert any("blue whale" in snippet["text"] for snippet in snippets(cli, '"blue whale"'))


def test_a_hit_stays_a_few_lines_and_later_hits_get_less_room(home, cli):
    for number in range(7):
        Claude(home, f"t{number}").ask(f"The rollout. {PADDING}").say(PADDING)
    sizes = [sum(len(snippet["text"]) for snippet in hit["snippets"]) for hit in cli("search", "rollout")["results"]]
    assert 600 < sizes[0] <= 720
    assert 300 < sizes[-1] <= 480


def test_markup_and_filler_are_told_from_statements():
    text = (
        "Good catch, the lock leaks. I see the problem: it is taken twice.\n---\n**Fix:**\n"
        "- ✅ Use [a guard](https://example.com)\n```py\n# a **comment**\n}\n```\nWant me to commit it?"
    )
    found = quotable.pieces(text, [quotable.Stretch(0, len(text))], by_agent=True)
    assert [(piece.kind, piece.text) for piece in found] == [
        (quotable.STATEMENT, "The lock leaks."),
        (quotable.STATEMENT, "It is taken twice."),
        (quotable.STATEMENT, "Fix: Use a guard"),
        (quotable.LISTING, "# a **comment**"),
        (quotable.FILLER, "Want me to commit it?"),
    ]


def test_a_question_that_the_user_asked_is_no_filler():
    [piece] = quotable.pieces("Should I use a lock?", [quotable.Stretch(0, 20)], by_agent=False)
    assert piece.kind == quotable.STATEMENT
