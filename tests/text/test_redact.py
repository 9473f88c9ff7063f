import pytest
from hypothesis import given
from hypothesis import strategies as st

import secret_shapes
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
    f"glued to a wordghp_{BODY}",
    f"name: DB_PASSWORD\n  value: {BODY[:9]}",
    f"\nkind: Secret\ndata:\n  a: b\n  url: {BODY}\n",
    f"api_key:\n  {BODY}\n",
    f'token = "{"q" * 900}{BODY}"',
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
    "fetch(url, { credentials: 'same-origin' })",
    'fetch(url, {"credentials": "include"})',
    "User(name=name, password=hashed_password)",
    "password=hashed_password",
    "connect(password=password, host=host)",
    "login(password=pw, user=u)",
    "self.password = new_password2",
    "password: hashedPassword,",
    "password: String",
    "password = form.cleaned_data['password1']",
    "password = getpass(prompt + ': ')",
    "if not password:\n    return",
    "password:\n  type: string",
    'password: "Enter your password"',
    'autocomplete_password = "new-password"',
    'fields = ["password1", "password2"]',
    "PASSWORD_FILE=/run/secrets/db",
    "PASSWORD_MIN_LENGTH=12",
    "the --password flag is read first",
    "All tests pass: `npm test`",
    "privateKey: Uint8Array,",
    "private_key: Option<Zeroizing<Vec<u8>>>,",
    'TOKEN_TYPE = "access_token"',
    'STORAGE_KEY = "user-settings"',
    'cache_key = "394f81fab87f71aa8938d91ff7a067c524ff344b"',
    "api_key = settings.OPENAI_API_KEY",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    'headers["Authorization"] = f"Bearer {token}"',
    "Authorization: Bearer $TOKEN",
    "Authorization: required for every endpoint",
    "Cookie: theme=dark; lang=en",
    "docker run -p 8080:80 -u 1000:1000 app && mkdir -p build/out",
    "docker login --password-stdin && ssh -p 2222 -i ~/.ssh/deploy-key root@10.20.30.40",
    "mysql -u root -p shop",
    "author: Ada1815Lovelace",
]
NOT_SPANS = [
    "fn sign(key: &PKey<Private>) -> Vec<u8> { todo!() }\nWhy does it not compile?",
    "Convert Rsa<Private> to PKey<Private>, or EcKey::<Private>::generate()",
    "12:00:01.5 nsurlsessiond[412]: Task <private> finished with error\nWhat failed?",
    "Connected to <private> on port 443 and then the walrus left",
    "user=<private> path=<private>\nand the rest",
    "account: <private>\nstate: active",
    "Why does the log show <private> everywhere?",
    "resolving <private> twice\nsyncing <private> now\nand the rest",
    "<private> failed to open\nand the rest",
    "Use `<private>` and `</private>` around it",
]
SPANS = {
    "PKey<Private> a <private>x</private> b": "PKey<Private> a [private] b",
    "user=<private> a\n<private>x</private> b": "user=<private> a\n[private] b",
    "a <private>x PKey<Private> user=<private> x</private> b": "a [private] b",
    "send it to <private> in x </private> b": "send it to [private] b",
    "name<Private>x</Private> b": "name[private] b",
    "a `<private>x</private>` b": "a `[private]` b",
    "a <private> my salary x\nx": "a [private]",
    "a\n<private>\nx\n\nx": "a\n[private]",
    "write to <private> my address x": "write to [private]",
    "password: <private> x": "password: [private]",
    "it is<private>x": "it is[private]",
    "PKey<Private> to <private>, a\n<private>x": "PKey<Private> to <private>, a\n[private]",
}


@pytest.mark.parametrize("text", SECRETS)
def test_secrets_go(text):
    redacted = redact(f"before {text} after")
    assert BODY[:9].lower() not in redacted.lower()
    assert redacted.startswith("before ")
    assert redact(redacted) == redacted


@pytest.mark.parametrize("text", HARMLESS)
def test_the_rest_stays(text):
    assert redact(text) == text


@pytest.mark.parametrize("text", NOT_SPANS)
def test_a_generic_or_a_logs_placeholder_opens_no_span(text):
    assert redact(text) == text


@pytest.mark.parametrize("text", SPANS)
def test_a_persons_span_goes_and_one_left_open_runs_to_the_end(text):
    assert redact(text) == SPANS[text]
    assert redact(SPANS[text]) == SPANS[text]


@pytest.mark.parametrize(
    "shape", [shape for shapes in secret_shapes.SETS.values() for shape in shapes if shape not in secret_shapes.MISSED]
)
def test_labelled_secrets_go(shape):
    assert [seed for seed in range(5) if not secret_shapes.is_removed(shape, redact, seed)] == []
    redacted = redact(secret_shapes.filled(shape)[0])
    assert redact(redacted) == redacted


def test_what_is_around_a_secret_stays():
    assert redact("Server=db;Password=walrus;Encrypt=true") == "Server=db;Password=[REDACTED];Encrypt=true"
    assert redact(f"Set-Cookie: sid={BODY}; Path=/shop2024") == "Set-Cookie: sid=[REDACTED]; Path=/shop2024"
    assert redact(f"\x1b[1mtoken\x1b[0m: \x1b[32m{BODY}\x1b[0m.") == "\x1b[1mtoken\x1b[0m: \x1b[32m[REDACTED]\x1b[0m."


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
    log.call("Edit", file_path="c", old_string="name: TOKEN\nvalue: x", new_string=f"name: TOKEN\nvalue: {BODY}")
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
