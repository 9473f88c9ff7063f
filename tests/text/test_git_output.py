import pytest

from callimachus.text import git_output


@pytest.mark.parametrize(
    ("call", "subjects"),
    [
        ({"text": "git commit -F m", "output": "[main 1234567] Add it\n 1 file", "commits": ["1234567"]}, ["Add it"]),
        ({"text": 'git add . && git -C "a b" commit -q -m "Say \\"hi\\"" -m body', "output": ""}, ['Say "hi"']),
        ({"text": "git commit -m \"$(cat <<'EOF'\nAdd it\n\nBody\nEOF\n)\""}, ["Add it"]),
        ({"text": "git commit -q -F - <<EOF\nAdd it\nEOF"}, ["Add it"]),
        ({"text": "git commit -am 'One'; git commit --message=Two"}, ["One", "Two"]),
        ({"text": "git commit -m 'Add it'", "failed": True}, []),
        ({"text": "git commit -m 'Add it' | tail", "output": "nothing to commit"}, []),
        ({"text": "git commit --amend && python -m pytest"}, []),
        ({"text": 'git commit -m "$SUBJECT"'}, []),
        ({"text": "echo git commit -m 'Add it'"}, []),
    ],
)
def test_commit_subjects(call, subjects):
    assert git_output.commit_subjects(call) == subjects


def test_only_a_new_pull_request_counts():
    url = "https://example.com/a/b/pull/7"
    created = {"text": 'git push && gh pr create --body "use -t x" --title "Add it"', "output": f"Pushed\n{url}\n"}
    assert (git_output.pull_requests(created), git_output.pull_request_title(created)) == ([url], "Add it")
    assert git_output.pull_requests({"text": "gh pr view 7", "output": url}) == []
    assert git_output.pull_requests({**created, "output": f"a pull request already exists:\n{url}"}) == []
