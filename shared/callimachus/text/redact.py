"""Remove secrets, <private> spans and our own output. Everything stored passes through here first.

Each pattern runs only when a cheap literal is present, and none can backtrack without bound. There is no
entropy rule: it would take hashes, UUIDs and paths, which people search for.
"""

from __future__ import annotations

import re
from functools import cache

from callimachus.core import Header, Message, compiled
from callimachus.text.frame import BLOCK_END, BLOCK_START, NOTES_TAG

MARK = "[REDACTED]"


_KEY_LINE = r"[A-Za-z0-9+/=]"
_SPANS = (
    # A span left open runs to the end, unless the tag is only being named in `code`.
    (r"(?i)(?<!`)<private>|<private>(?!`)", r"(?i)</private>", "[private]"),
    (f"(?<!`)<{NOTES_TAG}[ >]", f"</{NOTES_TAG}>", ""),
    (f"(?<![`\"']){BLOCK_START}", BLOCK_END, ""),
)
_OPENS_SPAN = f"<(?:(?i:private>)|{NOTES_TAG}|{BLOCK_START[1:]})"
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]|-(?!----)){0,20000}+-----END [A-Z0-9 ]{0,40}-----"
    rf"|(?:[^\n]{{0,12}}\n|[^\n]{{0,12}}?{_KEY_LINE}{{16,}}+|\s*[\w-]{{4,12}}: [^\n]{{0,80}})*+)"
)

_WORD_START = r"(?:(?<![A-Za-z0-9_])|(?<=\\[nrt])|(?<=[\[\d]m))"  # Also after an escape or a colour code.
# (literals, the token)
_TOKENS = (
    (
        ("sk-ant-", "sk-proj-", "sk-or-v", "sk-svcacct-"),
        r"sk-(?:ant|proj|or|svcacct)-(?=[\w-]{0,40}[A-Z0-9])[\w-]{16,}",
    ),
    (("sk-",), rf"{_WORD_START}(?<!/)sk-(?=[\w-]{{0,60}}[A-Za-z0-9]{{16}})[\w-]+"),
    (("k_live_", "k_test_"), r"[sr]k_(?:live|test)_[A-Za-z0-9]{12,}"),
    (("ghp_", "gho_", "ghs_", "ghu_", "ghr_"), r"gh[pousr]_[A-Za-z0-9]{20,}"),
    (("github_pat_",), r"github_pat_\w{20,}"),
    (("glpat-",), r"glpat-[\w-]{16,}"),
    (("xox", "xapp-"), r"x(?:ox[abeoprs]|app)-[A-Za-z0-9-]{14,}"),
    (("AKIA", "ASIA"), r"A(?:KIA|SIA)[A-Z0-9]{16}\b"),
    (("AIza",), r"AIza[\w-]{30,}"),
    (("ya29.", "GOCSPX-"), r"(?:ya29\.|GOCSPX-)[\w.-]{20,}"),
    (("eyJ",), _WORD_START + r"eyJ[\w-]{8,2000}+\.[\w-]{8,}+\.[\w-]*"),
    (
        ("hf_", "npm_", "gsk_", "whsec_", "xai-", "pplx-", "_v1_", "shpat_", "lin_api_", "sbp_"),
        _WORD_START + r"(?:hf_|npm_|gsk_|whsec_|xai-|pplx-|do[opr]_v1_|shpat_|lin_api_|sbp_)[A-Za-z0-9]{24,}",
    ),
    (("pypi-Ag",), r"pypi-Ag[\w-]{30,}"),
    (("SG.",), r"SG\.[\w-]{16,64}\.[\w-]{16,}"),
    (("AGE-SECRET",), r"AGE-SECRET-KEY-1[A-Z0-9]{30,}"),
)
# (a literal, what stands before the secret, the secret)
_INTRODUCED = (
    ("@", r"://[^\s/:@\"']{0,100}:", r"(?!\$|\d{1,5}/|/)[^\s\"']{1,300}(?=@[\w\[])"),
    ("@", r"://", r"[\w-]{32,300}(?=@[\w\[])"),
    ("hooks.slack.com", r"slack\.com/services/", r"[\w/-]{20,}"),
    ("/api/webhooks/", r"/api/webhooks/\d+/", r"[\w-]{20,}"),
    ("Bearer ", r"Bearer ", r"(?=[\w.~+/=-]{0,40}\d)[\w.~+/=-]{16,}"),
    ("uthorization", r"uthorization[\"']?: ?[\"']?(?i:basic|token|bearer) ", r"[\w.~+/=-]{12,}"),
    ("curl ", r" (?:-u|--user) [\"']?[\w.@-]{1,80}:", r"[^\s\"'$]{3,}"),
    ("mysql", r"mysql\w{0,8} [^\n]{0,120}?(?<= )-p", r"\S{4,}"),
)
_TOKEN_SHAPE = bytes(120 if chr(byte).isalnum() or chr(byte) in "_.-" else 32 for byte in range(256))
_SHORTEST_TOKEN = b"x" * 19
_SECRET_NAMES = ("pass", "pwd", "secret", "token", "key", "credential")
_ASSIGNMENT = (
    r"(?i)(?P<name>pass(?:word|wd|phrase)|(?<=_)pass|(?<![a-z])pass(?==)|(?<=[a-z]_)pwd|(?<=;)pwd|secret|token"
    r"|credentials?|(?-i:(?<=[A-Z]_)KEY(?==))"
    r"|(?:(?<=api)|(?<=api[_-])|(?<=access[_-])|(?<=secret[_-])|(?<=private[_-])|(?<=encryption_)"
    r"|(?<=signing_)|(?<=access)|(?<=secret)|(?<=account))key(?:_base)?)"
    r"(?:\\?[\"']\]?|\*\*)?(?P<sign>: ?\w{1,12} = |[ \t]{0,20}(?::=|=>|[:=](?:\*\*)?)[ \t]{0,4}"
    r"|(?<=--password) |(?<=--token) |(?<=password) is |(?<=<password)>)"
    r"(?:\\?(?P<quote>[\"'`])(?P<quoted>[^\n]{3,300}?)\\?(?P=quote)|(?P<bare>[^\s\"'`,;=][^\s\"'`,<]{3,}))"
)
_ASSIGNMENT_REACH = 400
"""Characters that are judged after a name. They hold any quoted value; a bare one is then followed to its end."""
_BARE_REST = r"[^\s\"'`,<]*"
_PLACEHOLDER = (
    r"(?i)\[REDACTED|\[private|\$[{(]|\$[A-Z_]+$|[<{]|%[sv(]|\*+$|\.\.\.|(?:~|\.{1,2})/|/[a-z]+/|https?://"
    r"|(?:true|false|null|none|nil|undefined|string|str|required|optional|password|token|secret)\W*$"
)
_CODE = r"(?i)[(\[]|[a-z_&*][\w.]*[(\[{]|[a-z_]\w*(?:\.[a-z_]+)+\W*$"


def redact_spans(text: str) -> str:
    """Remove what can cover several lines. It runs before output is clipped, which could cut a marker off."""
    if "<" in text and compiled(_OPENS_SPAN).search(text):
        for opening, closing, mark in _SPANS:
            text = _cut_spans(text, compiled(opening), compiled(closing), mark)
    if "Y" in text and "PRIVATE KEY" in text:  # One letter is looked for many times faster than a word.
        text = compiled(_PRIVATE_KEY).sub(MARK, text)
    return text


def _cut_spans(text: str, opening: re.Pattern[str], closing: re.Pattern[str], mark: str) -> str:
    edges = sorted(
        [(found.start(), found.end(), 1) for found in opening.finditer(text)]
        + [(found.start(), found.end(), -1) for found in closing.finditer(text)]
    )
    kept, position, depth = [], 0, 0
    for start, end, step in edges:
        if depth == 0 and step == 1:
            kept += [text[position:start], mark]
        elif depth == 1 and step == -1:
            position = end
        depth = max(0, depth + step)
    return "".join(kept) + ("" if depth else text[position:])


def redact(text: str) -> str:
    text = redact_spans(text)
    data = text.encode("ascii", "replace")  # Bytes are the quicker to scan, and have the same positions.
    if (runs := _long_runs(data)) and _any_token_literal().search(runs):
        for literals, token in _TOKENS:
            if any(literal.encode() in runs for literal in literals):
                text = compiled(token).sub(MARK, text)
    for literal, lead, secret in _INTRODUCED:
        if literal in text:
            text = compiled(f"({lead}){secret}").sub(rf"\1{MARK}", text)
    return _redact_assignments(text, data if MARK not in text else text.encode("ascii", "replace"))


def _long_runs(data: bytes) -> bytes:
    """The stretches that could be a token. Searching these for every literal is far less than the text."""
    shape = data.translate(_TOKEN_SHAPE)
    if _SHORTEST_TOKEN not in shape:
        return b""
    return b" ".join([data[run.start() : run.end()] for run in compiled(_SHORTEST_TOKEN + b"x*").finditer(shape)])


@cache
def _any_token_literal() -> re.Pattern[bytes]:
    return re.compile("|".join(re.escape(literal) for literals, _ in _TOKENS for literal in literals).encode())


def _redact_assignments(text: str, data: bytes) -> str:
    lowered = data.lower().decode()
    spans = []
    for name in filter(lowered.__contains__, _SECRET_NAMES):
        position = lowered.find(name)
        while position >= 0:
            found = compiled(_ASSIGNMENT).match(text, position, position + _ASSIGNMENT_REACH)
            if found and _is_secret(found):
                start, end = found.span("quoted" if found["quote"] else "bare")
                if not found["quote"] and end == found.endpos and (rest := compiled(_BARE_REST).match(text, end)):
                    end = rest.end()
                    # A name further inside it has a value that ends with it.
                    position = max(position, end - _ASSIGNMENT_REACH)
                spans.append((start, end))
            position = lowered.find(name, position + 3)
    if not spans:
        return text
    kept, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            kept += [text[position:start], MARK]
        position = max(position, end)
    return "".join(kept) + text[position:]


def _is_secret(found: re.Match[str]) -> bool:
    """Tell a value from the code and prose that also follow words like "token"."""
    value, name, sign = found["quoted"] or found["bare"], found["name"], found["sign"]
    if compiled(_PLACEHOLDER).match(value) or (found["bare"] and compiled(_CODE).match(value)):
        return False
    mixed = not value.isdigit() and any(character.isdigit() for character in value)
    if name.lower().startswith(("pass", "pwd")):
        if sign == " is ":
            return mixed or bool(found["quote"])
        alone = found.string[found.end() : found.end() + 1] in ("", "\n", "\r")
        return mixed or value.isdigit() or bool(found["quote"]) or sign in ("=", ">") or (alone and sign == ": ")
    if " " in value or len(value) < 8:
        return False
    return (
        mixed
        or len(value) >= 32
        or (name.isupper() and sign == "=")
        or (bool(found["quote"]) and name.lower() != "token")
    )


def redact_message(message: Message) -> None:
    for field in ("text", "context", "output", "added"):
        if text := message.get(field):
            message[field] = redact(text)  # type: ignore[arg-type]


def redact_header(header: Header) -> None:
    for field in ("title", "name", "branch", "pull_request"):
        if text := header.get(field):
            header[field] = redact(text)  # type: ignore[arg-type]
