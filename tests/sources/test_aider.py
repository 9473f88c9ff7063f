from datetime import datetime

from callimachus import core

START = "\n# aider chat started at 2026-01-02 03:04:05\n\n> Main model: gpt-x with diff edit format  \n"


def history(folder, text):
    (folder / ".aider.chat.history.md").write_bytes(text.encode())


def test_markers_are_told_from_an_answers_markdown(repo, cli):
    answer = "#### Plan\n\n> quoted\n\na.py\n```\n<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE\n```"
    text = (
        f"{START}\n#### /ask first  \n####   \n#### second  \n\n#### first  \n####   \n#### second  \n\n"
        f"<think>secret</think>\n{answer}\n\n> Tokens: 2k sent, 1k cache hit, 4 received.\nCost: $0.01  \n"
        "> Applied edit to a.py  \n> Commit abc1234 Fix  \n\n#### !make  \n> several\n\nlines  \n\n#### torn"
    )
    history(repo, text.replace("\n", "\r\n"))
    [thread] = cli.threads()
    assert cli.texts(thread["id"], "user") == ["first\n\nsecond"]
    assert cli.texts(thread["id"], "assistant") == [answer]
    assert (thread["commits"], cli.messages(thread["id"], "assistant")[0]["model"]) == (["abc1234"], "gpt-x")
    assert thread["files_edited"] == [(repo / "a.py").as_posix()]
    assert cli.messages(thread["id"], "tool")[-1]["command"] == "make"


def test_trimmed_file_with_timed_input(repo, cli):
    history(repo, f"{START}\n#### why  \n\nBecause.\n".replace("  \n", "\n"))
    (repo / ".aider.input.history").write_text("\n# 2026-01-02 05:00:00.000000\n+why\n")
    [thread] = cli.threads()
    assert cli.texts(thread["id"]) == ["why", "Because."]
    assert core.iso(core.to_millis(datetime(2026, 1, 2, 5).timestamp())) in cli.messages(thread["id"])[0].values()


def test_launches_in_one_second_stay_apart_by_folder(repo, home, cli, monkeypatch):
    history(repo, f"{START}\n#### here  \n")
    (home / "moved.md").write_text(f"{START}\n#### there  \n")
    monkeypatch.setenv("AIDER_CHAT_HISTORY_FILE", str(home / "moved.md"))
    assert sorted(cli.texts(thread["id"])[0] for thread in cli.threads()) == ["here", "there"]


def test_a_damaged_utf_16_history_is_still_read_as_utf_16(repo, cli):
    text = "# aider chat started at 2026-01-01 10:00:00\n\n#### Why the café?  \n"
    (repo / ".aider.chat.history.md").write_bytes(text.encode("utf-16") + b"x")
    [thread] = cli.threads()
    assert cli.texts(thread["id"]) == ["Why the café?"]
