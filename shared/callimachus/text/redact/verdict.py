"""Decide whether what follows a secret's name is the secret. `labelled` is always a match of `labels.LABELLED`."""

from re import Match

from callimachus.core import compiled
from callimachus.text.redact import values
from callimachus.text.redact.names import Name

_SHORTEST_KEY = 8
_TAKES_A_PASSWORD = (
    r"(?i)(?:\b(?:user|role|login) .{0,60}\b(?:with|encrypted|login|superuser|createdb) password"
    r"|\b(?:user|role) \S+ password"
    r"|(?-i:WITH |ENCRYPTED |LOGIN |^\s*)(?-i:PASSWORD)|^\s*requirepass|\bconfig(?:ure)? (?:set )?\S*password)$"
)


def is_secret(labelled: Match[str], name: Name) -> bool:
    """Whether a value is a secret, and not code, prose or a placeholder."""
    value = labelled["quoted"] or labelled["bare"]
    rest_of_line = labelled.string[labelled.end() : labelled.end() + 100].partition("\n")[0]
    if (len(value) < _SHORTEST_KEY and name.kind != "password") or values.is_placeholder(value):
        return False
    if labelled["quote"]:
        if not labelled["closed"] and " " in value and labelled.end() < labelled.endpos:
            return False
        if compiled(r"[ ,;)+.\]}](?:\s|$)|\s").match(value):  # The quote ended a string, and began none.
            return False
    else:
        value = value[: length_of_bare(labelled, name)]
        if values.is_expression(labelled["bare"], rest_of_line) and not _is_literal_anyway(labelled, name):
            return False
        if labelled["next_line"] and (rest_of_line.strip() or value.endswith(":") or "=" in value.rstrip("=")):
            return False
    if name.kind == "password" and name.is_clear:
        return _is_password(value, labelled, name, rest_of_line)
    return _is_key(value, labelled, name)


def _is_setting(labelled: Match[str], name: Name) -> bool:
    """Whether the value is written as in a shell, a URL or a connection string, where it needs no quotes."""
    if name.is_option:
        return labelled["assign"] == "=" or labelled["space"] == " "
    if labelled["pair"]:
        return True
    if name.text.isupper():
        return labelled["assign"] == "=" or (labelled["space"] == " " and name.before.endswith("ENV "))
    return labelled["assign"] == "=" and (
        name.before.endswith(("?", "&", ";")) or "." in name.text.removeprefix("self.")
    )


def _is_literal_anyway(labelled: Match[str], name: Name) -> bool:
    """Whether a value that could be code, such as `Blue.sky9` or `abc(123)`, is in a setting and has a digit."""
    return _is_setting(labelled, name) and bool(compiled(r"(?<!\[)\d").search(labelled["bare"]))


def _is_password(value: str, labelled: Match[str], name: Name, rest_of_line: str) -> bool:
    """People choose passwords, so a plain word can be one where nothing else is likely to stand."""
    is_quoted, ends_line = bool(labelled["quote"]), not rest_of_line.strip()
    is_unlike_words = values.is_mixed(value) or value.isdigit() or bool(compiled(r"\w[!@#$%^&*]+\w").search(value))
    if labelled["argument"]:
        is_next_name = values.is_words(value) or value.lower().startswith("password")
        return " " not in value and ((is_unlike_words and not is_next_name) or _is_set_by_call(name, value))
    if labelled["default"] and " or " in labelled["default"]:
        return is_unlike_words
    if labelled["prose"]:
        return name.text.lower() not in ("pass", "pwd") and (is_unlike_words or (is_quoted and value.isalnum()))
    if labelled["space"] and not name.is_option and not _is_setting(labelled, name):
        if compiled(_TAKES_A_PASSWORD).search(f"{name.before}{name.text}") or _is_in_netrc(labelled):
            return is_quoted or ends_line or is_unlike_words
        is_alone = (ends_line or bool(labelled["space"].strip("` \t"))) and name.text.lower() != "pass"
        return is_alone and values.is_mixed(value) and len(value) >= 8 and not values.is_words(value)
    if name.text == "PASS" and labelled["assign"] and ":" in labelled["assign"]:  # A test's result.
        return False
    if name.text.lower().endswith("pass") and is_quoted and (" " in value or labelled["quote"] == "`"):
        return (is_unlike_words and labelled["quote"] != "`") or "_" in name.text
    if is_quoted:
        is_about_passwords = compiled(r"(?i)(?<![a-z])pass(?:word|phrase)|(?-i:Password)").search(value)
        return not is_about_passwords or (values.is_mixed(value) and " " not in value)
    if len(value) < 4 or value.startswith("-"):
        return False
    if _is_setting(labelled, name):
        is_prose = name.is_option and labelled["space"] and not is_unlike_words and _is_prose(name, rest_of_line)
        return not is_prose and not (name.is_option and value.isupper() and not is_unlike_words)
    if values.is_words(value) and ("-" not in value or not ends_line):
        return False
    if is_unlike_words or values.is_random(value):
        return not labelled["next_line"] or not values.is_words(value)
    if labelled["next_line"]:
        return labelled["next_line"][0] in "|>"
    if labelled["element"]:
        return rest_of_line.startswith("</") and name.before.endswith("<")
    if compiled(r"(?i)^(?:\w{0,8}(?:pass(?:w(?:or)?d|phrase)?|pwd?)|value|data|input|user|self)$").match(value):
        return False
    if labelled["assign"] == "=":
        return not rest_of_line.startswith(",") and value == labelled["bare"]
    return ends_line and value == labelled["bare"] and (labelled["assign"] or "").strip() == ":"


def _is_prose(option: Name, rest_of_line: str) -> bool:
    """Whether an option is only spoken of, so that a plain word after it is the sentence's next."""
    return not option.before.strip("`#*- ") or bool(compiled(r" [a-z]+ [a-z]+|[.,]$").match(rest_of_line))


def _is_set_by_call(name: Name, value: str) -> bool:
    """Whether a word is given to a call that sets a password, and is not the next name in a list."""
    call = f"{name.before}{name.text}"
    is_setter = bool(compiled(r"(?i)(?:(?:define|setenv|getenv|get)\( ?['\"]\w+|set_?password)$").search(call))
    return is_setter and not value.isupper()


def _is_in_netrc(labelled: Match[str]) -> bool:
    before = labelled.string[max(0, labelled.start() - 200) : labelled.start()]
    return bool(compiled(r"(?:\b(?:machine \S+|default)\s+(?:login \S+\s+)?|\blogin \S+\s+)password$").search(before))


def _is_key(value: str, labelled: Match[str], name: Name) -> bool:
    """A program makes keys and tokens, so they are long and are not words."""
    if len(value) < _SHORTEST_KEY or (
        " " in value and not (name.kind == "secret" and name.text.isupper() and labelled["assign"])
    ):
        return False
    if compiled(r"0x[\dA-Fa-f]{1,16}$|.*(?:\(\?|\[\^|\$\{)").match(value):  # A constant, a pattern or a template.
        return False
    is_given = labelled["assign"] or labelled["typed"] or labelled["pair"] or labelled["default"] or labelled["element"]
    is_setting = _is_setting(labelled, name)
    if labelled["argument"] and name.text.isupper() and not values.is_words(value):  # A variable and its value.
        has_signs = values.is_mixed(value) and bool(compiled(r"[#!^&|]").search(value))
        if has_signs or (values.is_random(value) and (name.is_clear or len(value) >= 16)):
            return True
    if not (is_given or is_setting) and compiled(r"@|\.\w{1,4}$|^\W").search(value):  # An address or a file.
        return False
    if values.is_random(value) and not values.is_words(value):
        if name.is_clear and (is_given or is_setting):
            return True
        if name.text.lower() in ("key", "keys") and not is_setting:
            return bool(is_given) and len(value) >= 24 and bool(compiled(r"[A-Za-z0-9+/]+={0,2}").fullmatch(value))
        is_named_in_full = name.text.isupper() or name.kind in ("credentials", "password")
        return len(value) >= (8 if is_named_in_full and is_given else 16) and bool(
            compiled(r"[\w+/=.~:%!@#$^&*-]+").fullmatch(value)
        )
    if is_setting and name.text.isupper() and labelled["assign"] and name.kind != "cookie":
        return name.is_clear or values.is_mixed(value) or not (values.is_words(value) or name.text == "KEY")
    if not name.is_clear or not (is_given or is_setting):
        return False
    if values.is_mixed(value):
        return bool(labelled["quote"]) or is_setting or not values.is_words(value) or "-" in value
    if values.is_words(value) or " " in value:
        is_chosen = name.kind == "secret" or name.text.lower().endswith("secret_key")
        return is_chosen and "-" in value and not labelled["next_line"]
    return bool(labelled["quote"]) and name.kind in ("secret", "key") and value.isalnum()


def length_of_bare(labelled: Match[str], name: Name) -> int:
    """How much of an unquoted value is its own, without the punctuation or the next parameter that follows it."""
    value = labelled["bare"]
    following = compiled(r"[;&][A-Za-z_]{2,30}(?:=|$)").search(value)
    if following and ("=" in following[0] or name.before.endswith(";")):
        value = value[: following.start()]
    value = value.rstrip(";.")
    for opening, closing in ("()", "[]", "{}"):
        if opening not in value:
            value = value.rstrip(closing)
    return len(value)
