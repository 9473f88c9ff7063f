"""Secrets that have neither a name nor a shape, and are known by where they stand: in a URL, or after `-p`."""

from collections.abc import Iterable
from re import Match
from typing import NamedTuple

from callimachus.core import compiled
from callimachus.text.redact import values
from callimachus.text.redact.found import Secret


class Place(NamedTuple):
    kind: str
    hint: str
    """What the text must hold, in lower case, for the pattern to be tried."""
    pattern: str
    """Its last group that takes part in a match is the secret."""


_ARGUMENT = r"""(?:"([^\n"]{3,200})"|'([^\n']{3,200})'|([^\s"'`-][^\s"'`]{2,}))"""
_BEFORE_AN_AT_SIGN = (
    Place("password in a URL", "://", r"://[^\s/:\"']{0,100}:(?!\$[{(A-Z]|\d{1,5}/|/)([^\s\"']{1,300})(?=@[\w\[])"),
    Place("token in a URL", "://", r"://([\w-]{32,300})(?=@[\w\[])"),
    Place("password in a DSN", "@tcp(", r":(?<=\w:)([^\s\"':]{1,200})(?=@tcp\()"),
    Place("password in a DSN", "@unix(", r":(?<=\w:)([^\s\"':]{1,200})(?=@unix\()"),
    Place("password in a DSN", "oracle:", r"oracle:\w{3,4}:\w{1,60}/([^\s@]{1,200})(?=@)"),
    Place("password in a DSN", "sqlplus", r"sqlplus (?:-\w+ ){0,4}\w{1,60}/([^\s@]{1,200})(?=@)"),
)
_WITH_A_COLON = (
    Place("Slack webhook", "hooks.slack.com", r"slack\.com/(?:services|workflows|triggers)/([\w/-]{20,})"),
    Place("Discord webhook", "/api/webhooks/", r"/api/webhooks/\d+/([\w-]{20,})"),
    Place("Teams webhook", "/webhookb2/", r"/webhookb2/([\w@/-]{60,})"),
    Place("signed URL", "sig", r"[?&;](?:sig|(?:X-Amz-|X-Goog-)?Signature)=([\w%+/=-]{20,})"),
    Place("password", ":5432:", r"(?m)^[\w.*-]{1,200}:5432:[\w*-]{1,80}:[\w.*-]{1,80}:(\S{3,})$"),
)
_AFTER_A_COLON = r":(?://|5432:| Secret)"
_AFTER_A_WORD = (
    Place("bearer token", "bearer ", r"earer (?=[\w.~+/=-]{0,40}\d)([\w.~+/=-]{16,})"),
    Place(
        "password",
        "identified ",
        r"(?i)identified (?:with \w{1,40} )?(?:by|as) (?:password )?"
        r"""(?:'([^\n']{1,200})'|"([^\n"]{1,200})"|(?-i:(?<=BY ))(\w{3,200})(?=;))""",
    ),
)
_BESIDE_A_NAME = (
    Place("password", "credential", r"""Credentials?\("[^\n"]{1,80}", ?"([^\n"]{4,200})"[,)]"""),
    Place("password", "--password-stdin", rf"echo (?:-n )?{_ARGUMENT} ?\|[^\n]{{1,200}}--password-stdin"),
    Place("password", "chpasswd", r"""echo ["']?[\w.-]{1,40}:([^\s"']{3,200})["']? ?\| ?(?:sudo )?chpasswd"""),
    Place("password", "htpasswd ", r"htpasswd -(?=\w{0,5}b)\w{1,6} (?:[^\s]{1,200} ){1,2}[\"']?([^\s\"']{3,})"),
    Place("password", " pass:", r"-pass(?:in|out)? pass:([^\s\"']{3,})"),
    Place("password", "password for ", r"(?i)set password for \S{1,200} ?= ?(?:password\()?'([^\n']{1,200})'"),
    Place("password", "auth", r"""[Aa]uth(?: ?= ?)?\(["'][^\n"']{0,80}["'], ?["']([^\n"']{4,200})["']\)"""),
)
PLACES = (*_BESIDE_A_NAME, *_BEFORE_AN_AT_SIGN, *_WITH_A_COLON, *_AFTER_A_WORD)

_SHORT_OPTION = r"-(?<= -)(?:asplaintext|p(?!rint|ath |rune|arallel)|u|[abw] |-user[ =]|-proxy-user )"
OPTIONS = (
    (r"\b(?:mysql|mariadb|7za?|rar|unrar)\w{0,8} ", rf"-p(?![\s\d]+\b){_ARGUMENT}"),
    (r"\b(?:login|twine|sshpass|mongo\w{0,8}|ftp|cqlsh|cypher-shell|set-generic-password) ", rf"-p[ =]?{_ARGUMENT}"),
    (r"\b(?:sqlcmd|bcp|isql|zip|unzip|mosquitto_\w{3}|ipmitool) ", rf"-P ?{_ARGUMENT}"),
    (r"\b(?:redis|valkey)-cli ", rf"-a {_ARGUMENT}"),
    (r"\b(?:ldap[a-z]{3,8}|add-(?:generic|internet)-password) ", rf"-w {_ARGUMENT}"),
    (r"\bsecret set ", rf"-b {_ARGUMENT}"),
    (r"\bcurl ", r"""-b ["']?[\w.-]{1,80}=([^\n"']{6,2000}(?=["'])|[^\s"']{6,})"""),
    (r"\b(?:curl|http|etcdctl) |^\s*$",
     r"""(?:-[uU] ?|--(?:proxy-)?user[ =])["']?[\w.@+/-]{0,80}:(?!\d+\b|/)([^\s"'`]{3,})"""),
    (r"\bcurl ", r"""(?:-u ?|--user[ =])["']?(?:([\w-]{20,}):(?![^\s"'])|[\w.@-]{1,80}:(\d{4,}))"""),
    (r"\b(?:smbclient|rpcclient) ", rf"-U [\w\\/.-]{{1,80}}%{_ARGUMENT}"),
)  # fmt: skip
"""A pattern for a command, and one for the option by which it takes a password."""

_DATA_BLOCK = r"(?m)^([ \t]{0,20})(?:data|stringData):[ \t]*\r?\n((?:\1[ \t]+[^\n]*\n?)++)"
_DATA_ENTRY = r"""(?m)^[ \t]++[\w.-]++: ++["']?([^\s"'|>][^\s"']{3,})"""


def find(text: str, lowered: str) -> list[Secret]:
    """Find such secrets in a text. `lowered` is the same text in lower case, with the same positions."""
    found: list[Secret] = []
    # One character is looked for many times faster than a word.
    if ("B" in text and "Bearer " in text) or (("'" in text or "F" in text) and "identified " in lowered):
        found += _in_places(_AFTER_A_WORD, text, lowered)
    if "@" in text:
        found += _in_places(_BEFORE_AN_AT_SIGN, text, lowered)
    if "-" in text and " -" in text:
        for option in compiled(_SHORT_OPTION).finditer(lowered):
            found += _after_option(text, option.start())
    if ":" in text and compiled(_AFTER_A_COLON).search(text, text.find(":"), text.rfind(":") + len(": Secret")):
        found += _in_places(_WITH_A_COLON, text, lowered) + _in_manifests(text)
    return found


def find_beside_names(text: str, lowered: str) -> list[Secret]:
    """Find the secrets that stand near a word such as "password", but not as its value. Few texts have such a word."""
    return _in_places(_BESIDE_A_NAME, text, lowered)


def _in_places(places: Iterable[Place], text: str, lowered: str) -> list[Secret]:
    found: list[Secret] = []
    for kind, hint, pattern in places:
        if hint in lowered:
            for match in compiled(pattern).finditer(text):
                found += _secret_of(match, kind)
    return found


def _secret_of(match: Match[str], kind: str) -> list[Secret]:
    group = match.lastindex or 0
    return [] if values.is_placeholder(match[group]) else [Secret(*match.span(group), kind)]


def _after_option(text: str, position: int) -> list[Secret]:
    """The password that the option at a position gives, if its command takes one that way."""
    before = text[max(0, position - 200) : position].replace("\\\n", " ")
    command = before.rpartition("\n")[2].rpartition("&& ")[2].rpartition("| ")[2].rpartition("; ")[2]
    if text.startswith("-AsPlainText", position):  # In PowerShell, it follows the password.
        match = compiled(r"""SecureString (?:-String )?["']([^\n"']{3,})["'] $""").search(
            text, position - len(command), position
        )
        return _secret_of(match, "password") if match else []
    for program, option in OPTIONS:
        if (match := compiled(option).match(text, position)) and compiled(program).search(command):
            return _secret_of(match, "password")
    return []


def may_be_in_manifest(text: str, line_start: int) -> bool:
    """Whether a line is indented as a value of a Kubernetes Secret is, in a text that has one."""
    return text.startswith("  ", line_start) and text.find("kind: Secret", max(0, line_start - 4000)) >= 0


def _in_manifests(text: str) -> list[Secret]:
    """Every value in the data of a Kubernetes Secret, whatever its name."""
    found: list[Secret] = []
    start = 0
    for document in text.split("\n---"):
        if "kind: Secret" in document and compiled(r"(?m)^[ \t]{0,20}kind: Secret\r?$").search(document):
            for block in compiled(_DATA_BLOCK).finditer(text, start, start + len(document)):
                for entry in compiled(_DATA_ENTRY).finditer(text, *block.span(2)):
                    found += _secret_of(entry, "Kubernetes secret")
        start += len(document) + len("\n---")
    return found
