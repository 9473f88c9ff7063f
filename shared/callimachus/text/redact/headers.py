"""The HTTP headers that hold secrets. `labelled` is always a match of `labels.LABELLED`."""

from re import Match

from callimachus.core import compiled
from callimachus.text.redact import values
from callimachus.text.redact.found import Secret
from callimachus.text.redact.names import Name

_SCHEME = r"(?i:bearer|basic|token|digest|negotiate|ntlm|api-?key|key|bot|oauth|ssws)|[A-Z][\w-]{1,30}"
_VALUE = r"""(?:(?!(?i:cookie|authorization): )[^\n"'`\\]|(?<==)\\?"[^\n"]{0,500}"(?=,|\s|$)){0,8000}+"""
"""It ends with its line or its quotes, or where another such header begins."""
_COOKIE = r"(?i)(?:^|;) ?(?!(?:path|domain|expires|max-age|samesite)=)[\w.$%-]{1,80}=([^\s;]{6,})"


def _header_value(labelled: Match[str]) -> tuple[int, str]:
    """Where the value of a header starts, and all of it. Unlike other values, it may hold spaces without quotes."""
    start = labelled.start("quoted" if labelled["quote"] else "bare")
    value = compiled(_VALUE).match(labelled.string, start)
    return start, value[0].rstrip() if value else ""


def in_authorization(labelled: Match[str]) -> list[Secret]:
    """The credentials in an Authorization header, after any scheme or none."""
    if labelled["prose"]:
        return []
    start, value = _header_value(labelled)
    parts = compiled(rf"(?:(?P<scheme>{_SCHEME}) +)?(?P<credentials>\w+=[^\s=].*|[^\s,;]+)").match(value)
    if not parts:
        return []
    credentials = parts["credentials"].rstrip(".)")
    if len(credentials) < 8 or values.is_placeholder(credentials) or compiled(r"[$%]?\{|%s|\[RED").search(credentials):
        return []
    if "=" not in credentials and values.is_expression(credentials, ""):
        return []
    is_sure = values.is_random(credentials) and not values.is_words(credentials)
    is_likely = values.is_mixed(credentials) or (bool(parts["scheme"]) and credentials.endswith("="))
    if is_sure or (is_likely and not labelled["space"]):
        start += parts.start("credentials")
        return [Secret(start, start + len(credentials), "Authorization header")]
    return []


def in_cookies(labelled: Match[str], name: Name) -> list[Secret]:
    """The values in a Cookie or Set-Cookie header, apart from plain words and attributes."""
    if labelled["prose"] or (labelled["space"] and not name.is_option):
        return []
    start, value = _header_value(labelled)
    return [
        Secret(start + cookie.start(1), start + cookie.end(1), "cookie")
        for cookie in compiled(_COOKIE).finditer(value)
        if not values.is_placeholder(cookie[1]) and (values.is_mixed(cookie[1]) or values.is_random(cookie[1]))
    ]
