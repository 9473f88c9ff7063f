import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import Claude, everything_stored
from callimachus.sources.tools import clip
from callimachus.text.redact import redact

BODY = "q7Zk2Vx9Lm4Tb8Nc1Rw6Hy3Jd5Fg0PsAeUoI"
SECRETS = [
    *(prefix + BODY for prefix in ("sk-", "sk-ant-api03-", "sk-proj-", "ghp_", "github_pat_", "glpat-", "xoxb-")),
    *(prefix + BODY for prefix in ("AIza", "hf_", "npm_", "sk_live_", "Authorization: Bearer ", "X-Api-Key: ")),
    "AKIA" + BODY.upper()[:16],
    f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{BODY}",
    f"postgres://admin:{BODY}@db.internal/shop",
    f"https://{BODY}@github.com/a/b",
    f"redis://:p@{BODY}@cache:6379",
    f"DB_PASSWORD={BODY[:9]}",
    f'"password": "{BODY[:9]} and more"',
    f'{{\\"client_secret\\":\\"{BODY}\\"}}',
    f"export AWS_SECRET_ACCESS_KEY={BODY}",
    f"apiKey = '{BODY}'",
    f"the password is {BODY[:9]}",
    f"curl -u me:{BODY[:9]} x",
    f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}\n-----END RSA PRIVATE KEY-----",
    f"-----BEGIN OPENSSH PRIVATE KEY-----\n{BODY}\n{BODY}",
    f"<private>a\n<private>b</private> {BODY}</private>",
    *(f"{lead}sk-ant-api03-{BODY}" for lead in ("a\\n", "\x1b[32m", "${K:-")),
    f"a\\neyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{BODY}",
    f"postgres://admin:a/b+{BODY}@db/x",
    *(form.format(BODY[:9]) for form in ('env["DB_PASSWORD"] = "{}"', 'password: str = "{}"', 'password = "{}(x"')),
    *(form.format(BODY[:9]) for form in ("PASS={}", "STRIPE_KEY={}", "**Password:** {}", "<password>{}</password>")),
    f"PASSWORD=ab;{BODY[:9]}",
    f"<PRIVATE>never closed {BODY}",
]
HARMLESS = [
    "/var/folders/zz/q7Zk2Vx9Lm4Tb8Nc1Rw6Hy3Jd5Fg0000gn/T/x.log",
    "commit 394f81fab87f71aa8938d91ff7a067c524ff344b",
    "53ea19c1-6d29-4ebf-952b-ddbb27af25bb",
    "the task-management-system-for-large-teams branch",
    "token = get_token(request)",
    "password: str = Field()",
    "password = os.environ['X']",
    "PASSWORD=${DB_PASSWORD}",
    "max_tokens: 128000",
    "PWD=/home/dev/shop",
    "--- PASS: TestLogin2 (0.01s)",
    "unexpected token: identifier",
    "https://example.com:8080/a@b and ssh://git@github.com/a/b",
    "wrap it in `<private>` tags and the rest stays",
]


@pytest.mark.parametrize("text", SECRETS)
def test_secrets_go(text):
    redacted = redact(f"before {text} after")
    assert BODY[:9].lower() not in redacted.lower()
    assert redacted.startswith("before ")
    assert redact(redacted) == redacted


@pytest.mark.parametrize("text", HARMLESS)
def test_the_rest_stays(text):
    assert redact(text) == text


@given(st.sampled_from(SECRETS), st.integers(0, 500), st.integers(0, 500), st.sampled_from([" ", "\n"]))
def test_clipping_never_parts_a_secret_from_its_marker(secret, before, after, gap):
    text = f"a{gap}" * before + secret + f"{gap}b" * after
    assert BODY[:9].lower() not in redact(clip(text, 300, 300, errors=True)).lower()


def test_a_secret_is_in_no_stored_file(home, cli):
    key = f"ghp_{BODY}"
    log = Claude(home, "one").ask(f"use {key}").raw({"type": "ai-title", "aiTitle": key})
    cli("index")
    log.run(f"login {key}", key).edit("a.env", key).call("mcp__db__connect", password=BODY)
    log.call("Edit", file_path="b", old_string="<private>\nx\n</private>", new_string=f"<private>\n{BODY}\n</private>")
    cli("tag", "one", key)
    assert BODY.lower() not in everything_stored()


def test_our_own_output_is_not_history(home, cli):
    Claude(home, "origin").ask("How many retries?").say("We cap the walrus retries at five.")
    answer = cli.run("search", "walrus").out
    echo = Claude(home, "echo").ask("<callimachus-notes>walrus</callimachus-notes>Go on")
    echo.run("cd x && uv run callimachus search walrus", answer)
    echo.call("mcp__plugin_callimachus_callimachus__search_threads", query="walrus").returns(answer)
    Claude(home, "work").ask("Test it").run("cd ~/callimachus && pytest", "narwhal passed")
    Claude(home, "lint").ask("Lint").run("uv run mypy shared/callimachus tests", "okapi")
    assert cli.found("okapi") == ["lint"]
    assert cli.found("walrus") == ["origin"]
    assert cli.found("narwhal") == ["work"]
