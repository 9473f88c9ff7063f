"""Values that are given a name such as `password`, `API_KEY` or `Authorization`."""

from callimachus.core import compiled
from callimachus.text.redact import places
from callimachus.text.redact.found import Secret
from callimachus.text.redact.headers import in_authorization, in_cookies
from callimachus.text.redact.names import name_at
from callimachus.text.redact.verdict import is_secret, length_of_bare

_GOES_ON = (
    r"[\w.-]{0,40}+(?=[\\\"'`*\]]{0,3}+(?:[ \t]{0,40}+(?:[:=>|]|\?[=?]|\(?\\?[\"'])|,[ \n\"'p]|</"
    r"|\r?\n[+-]?[ \t]*(?:value|type|sync|scope)"
    r"|(?<=-password) |(?<=-stdin)|(?<=chpasswd)|[ \t]{1,40}+[^a-z\s]|[ \t]{1,40}+(?:is|was|has|to|for|or|string)\b"
    r"|[ \t]{1,40}+[a-z]{0,40}+(?:[^a-z .,]|$)))"
)
HINTS = {
    "k": r"k(?:ey(?!word|board)|(?<=tok)en(?!s|_?usage)|(?<=cook)ie|(?<=psk)|(?<=dock)erc(?:onfigjson|fg))" + _GOES_ON,
    "pass": "pass(?<!--- pass)(?!e[ds]|ing|age|ive)" + _GOES_ON,
    "pw": "pw" + _GOES_ON,
    "cre": "cre[td]" + _GOES_ON,
    "auth": "auth(?!or(?!iz))" + _GOES_ON,
}
"""Patterns that find, in lowered text, the end of a name that may be a secret's, by the letters that they open with."""

_QUOTE = r"""\\{0,3}["'`]"""
_TYPE_FIELD = (
    r"""\s{0,60}+(?:--|["'])?(?i:type|sensitive|secured?|sync|scope|masked|protected|enabled)"""
    r"""["']?[:= ] ?["']?\w{1,20}+["']?,?"""
)
"""It can stand between the name and the value of a pair."""
_CONVERSION = (
    r"(?:\[\]byte|bytes|(?:new )?(?:Secret\w{0,6}|\w{0,20}SecretKey|String)(?:::(?:from|new)|\.from\w{0,8})?"
    r"|Buffer\.from|[\w.]{0,20}\.GetBytes|(?:new )?TextEncoder\(\)\.encode|Some)\((?=b?[\"'])"
)
"""A call that only changes the type of the literal in it."""
_SIGNS = {
    "pair": (
        rf"(?:{_QUOTE})?,?(?:{_TYPE_FIELD})?(?:\s|\\n){{0,60}}[+-]?[ \t]{{0,60}}(?:{_QUOTE})?"
        rf"(?:--|Parameter)?(?i:value|body)(?:{_QUOTE})?"
        r"(?: ?[:=] ?| |>)|</\w{1,12}>\s{0,60}<(?:string|[Vv]alue)>"
    ),
    "default": (
        rf"(?:{_QUOTE}[\])])? (?:\|\||\?\?|or) (?={_QUOTE})|:-(?=[^\s}}]{{1,200}}\}})"
        r"|\" \{\n(?:[^\n{}]{0,200}+\n){0,3}? {0,20}default {1,20}= "
    ),
    "typed": r"(?:: ?[&\w\[\]|' ]{1,24}?| string) = " + f"(?:{_CONVERSION})?",
    "assign": (
        rf"(?:{_QUOTE}\]?|\*\*)?[ \t]{{0,40}}(?:(?: ?\([\w ]{{1,30}}\)|(?<= )\d\d?)(?=:))?"
        r"(?::=|=>|(?:\?\??|\|\|)=|=(?![=~])|:(?!:))(?:\*\*(?= ))?[ \t]{0,40}"
        r"(?P<next_line>(?:[|>][-+]?|[\\(])?\r?\n[+-]?[ \t]{0,60})?"
        rf"(?:{_CONVERSION}|!(?:unsafe|!str|!binary) )?"
    ),
    "element": r"[\"']?>",
    "argument": rf"{_QUOTE}, ?(?={_QUOTE})|\((?={_QUOTE})",
    "prose": (
        r" (?:is|was|has been|for) [\w .@'-]{1,50}: (?=\S{8})| for [\w .@-]{1,40}: "
        r"|(?: (?:for|of) [\w .@-]{1,40}?)? (?:is|was|to)(?: now)?:? "
    ),
    "space": r"`?[ \t]{1,40}(?:[|│┃║][ \t]{1,40})?",
}
VALUE = (
    r"""(?:[bruN@]?(?P<quote>\\{0,3}+(?:\"{3}|'{3}|["'`]))"""
    r"""(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n])|(?<=\w)''(?=\w)){3,}+)"""
    r"""(?P<closed>(?P=quote))?"""
    r"""|(?P<bare>[^\s"'`,;=\\](?:[^\s"'`,<\\\x1b]|[,<](?=[^\s"'`/=]{1,40}+(?!=))|\\(?![nrt"'])){2,}+))"""
)
LABELLED = "(?:" + "|".join(f"(?P<{name}>{sign})" for name, sign in _SIGNS.items()) + ")" + VALUE
_LONGEST_SIGN = 80
_REACH = 600
"""Characters that are judged after a name. A value that goes on is then followed to its end."""


def find(text: str, lowered: str) -> list[Secret]:
    """Find the labelled secrets in a text. `lowered` is the same text in lower case, with the same positions."""
    found: list[Secret] = []
    has_names = False
    for letters in HINTS:
        if letters not in lowered:
            continue
        search, position = compiled(HINTS[letters]).search, lowered.find(letters)
        while hint := search(lowered, position):
            secrets = _secrets_after(text, *hint.span())
            found += secrets
            has_names = True
            position = secrets[-1].end if secrets else hint.end()
    return found + places.find_beside_names(text, lowered) if has_names else found


def has_value_across(text: str, start: int, cut: int) -> bool:
    """Whether a name between `start` and `cut` may have a secret that reaches past the cut."""
    lowered = text[start : cut + _LONGEST_SIGN].encode("ascii", "replace").lower().decode()
    for letters, pattern in HINTS.items():
        if letters in lowered:
            for hint in compiled(pattern).finditer(lowered):
                if start + hint.start() < cut:
                    secrets = _secrets_after(text, start + hint.start(), start + hint.end())
                    if secrets and secrets[-1].end > cut:
                        return True
    return False


def _secrets_after(text: str, inside_name: int, name_end: int) -> list[Secret]:
    labelled = compiled(LABELLED).match(text, name_end, name_end + _REACH)
    if not labelled or not (name := name_at(text, inside_name, name_end)):
        return []
    if name.kind == "Authorization header":
        return in_authorization(labelled)
    if name.kind == "cookie" and (cookies := in_cookies(labelled, name)):
        return cookies
    if not is_secret(labelled, name):
        return []
    if labelled.end() == labelled.endpos:
        labelled = compiled(LABELLED).match(text, name_end) or labelled
    start, end = labelled.span("quoted" if labelled["quote"] else "bare")
    if labelled["bare"]:
        end = start + length_of_bare(labelled, name)
        if labelled["next_line"] and labelled["next_line"][0] in "|>":
            end = _end_of_block(text, end)
    return [Secret(start, end, name.kind)]


def _end_of_block(text: str, first_line_end: int) -> int:
    """Where a value ends that YAML folds over several lines."""
    more = compiled(r"(?:\r?\n[ \t]+[\w+/=-]+(?=\r?\n|$))*+").match(text, first_line_end)
    return more.end() if more else first_line_end
