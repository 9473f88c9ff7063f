"""Which names are those of secrets."""

from functools import lru_cache
from typing import NamedTuple

from callimachus.core import compiled

_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
_KINDS = {
    "password": r"(?!(?:ask|by|com|sur|tres|over|under|multi|sub|render)pass$)"
    r"\w*pass(?:w(?:or)?d|phrase|code)?|\w*pwd|(?:bind|root)?pw|psk",
    "secret": r"\w*secrets?",
    "token": r"\w*token",
    "credentials": r"\w*credentials?|creds|o?auth|dockerconfigjson|dockercfg",
    "key": r"(?:api|access|secret|private|license|app|auth|master|account|enc|signing)?key|apikeys",
    "Authorization header": r"authorization",
    "cookie": r"cookies?",
}
_KIND_PATTERN = "|".join(f"({word})" for word in _KINDS.values())
_ABOUT_A_SECRET = frozenset(
    """algorithm alias arn at attempts bytes cache changed char chars class cmd code column command count date dir
    domain email enabled endpoint env error event expiration expires expiry field file filename fingerprint flag
    format func hash header helper hint host id ids index input kind label len length lifetime limit location
    max message method min mode msg name names param path pattern policy port prefix prompt provider re ref
    regex required reset rule scheme scope selector server size source state status store strength suffix
    template text time timeout title ttl type uri url usage user username var version""".split()
)
"""A name that goes on with one of these, as `PASSWORD_FILE` does, is of something that is not itself secret."""
_SECRET_KEYS = frozenset(
    """access account admin api app application auth client consumer crypto deploy enc encryption hmac jwt license
    master preshared priv private recovery secret service shared signing subscription unseal webhook""".split()
)
_WORD_BEFORE_KEY = rf"(?i)\b(?:{'|'.join(sorted(_SECRET_KEYS))}) $"
_OPEN_KEYS = frozenset(
    """cache config dedup dedupe foreign group hash host i idempotency index lock lookup map meta object partition
    primary project pub public publishable query row s site sort storage translation unique websocket""".split()
)
_STAGES = frozenset("backup ci dev development live local new old prod production qa stage staging test v".split())
_NAME_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"


class Name(NamedTuple):
    text: str
    kind: str
    is_clear: bool
    """Whether the name alone says that its value is secret. `api_key` does, and `maps_key` does not."""
    before: str
    """What precedes it on its line."""

    @property
    def is_option(self) -> bool:
        """Whether it is a command's option, such as `--password`."""
        return self.text.startswith("-")


def name_at(text: str, inside: int, end: int) -> Name | None:
    """The name that ends at a position, if it is that of a secret."""
    line = text[max(0, inside - 80) : inside].rpartition("\n")[2]
    before = line.rstrip(_NAME_LETTERS)
    name = line[len(before) :] + text[inside:end]
    if before.endswith("\\"):
        name = name[1:]
    if name == "pass" and compiled(r"[A-Za-z](?: |-)$").search(before) and not text.startswith("=", end):
        return None  # As in "all tests pass: ...".
    if name.lower() == "key" and (first_word := compiled(_WORD_BEFORE_KEY).search(before)):
        before, name = before[: first_word.start()], first_word[0] + name
    meaning = _meaning_of(name)
    return Name(name, *meaning, before) if meaning else None


@lru_cache(maxsize=4096)
def _meaning_of(name: str) -> tuple[str, bool] | None:
    """The kind of secret that a name is for, and whether it clearly is."""
    words = [word.lower() for word in compiled(_WORD).findall(name)]
    for position in reversed(range(len(words))):
        if words[position] in _ABOUT_A_SECRET and words[position - 1 :] != ["secret", "id"]:
            return None
        if known := compiled(_KIND_PATTERN).fullmatch(words[position]):
            kind, word, earlier = list(_KINDS)[(known.lastindex or 1) - 1], words[position], words[:position]
            break
    else:
        return None
    is_clear = position == len(words) - 1 or name.isupper() or set(words[position + 1 :]) <= _STAGES
    if word == "key":
        if not _OPEN_KEYS.isdisjoint(earlier[-1:]) or "public" in earlier[-2:]:
            return None
        is_clear = is_clear and not _SECRET_KEYS.isdisjoint(earlier[-1:])
    elif word in ("pass", "pwd", "pw", "oldpwd") and not earlier:
        is_clear = name in ("pass", "PASS", "Pwd", "pwd", "--pass", "-pass")
    elif kind == "token" and not {"page", "next", "continuation", "cancellation"}.isdisjoint(earlier[-1:]):
        return None
    return kind, is_clear and word not in ("auth", "oauth", "cookie", "cookies", "secrets")
