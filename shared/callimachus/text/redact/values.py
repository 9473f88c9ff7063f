"""Tell a secret value from the code, prose and placeholders that also follow a name like "token"."""

from callimachus.core import compiled

_PLACEHOLDER = (
    r"(?i)\[REDACTED|\[private|\$[{(]|\$[a-z_][a-z_:.]*\d?\W*$|<[\w .|/:-]*(?:>|$)|<[<%?]"
    r"|#?\{[{%]|#?\{[a-z_.:!()\[\] ]*\d?(?:\}|$)"
    r"|%[sv(]|%\w+%|[*•x._-]+\W*$|\.\.\.|…|[\w-]{0,16}(?:\.\.\.|…|\*\*\*)\W*$|(?:~|\.{1,2})/|(?-i:/[a-z]+/|/Users/)|[a-z]:\\"
    r"|[a-z+]{2,12}://|arn:aws|your[_ -][a-z_ -]+\W*$"
    r"|(?:true|false|yes|no|on|off|null|none|nil|undefined|string|str|bytes|int|bool(?:ean)?|any|text|required|optional"
    r"|empty|hidden|redacted|pass(?:word)?|token|secret)\W*$"
)
_PIECE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_NAME_WITH_NUMBER = (
    r"[A-Za-z]{0,20}(?i:u?int|float|base|sha|utf|aes|ed|bytes|x)(?:8|16|32|64|128|256|509|512|25519)[A-Za-z]{0,30}"
)
"""Such as `Uint8Array`, `base64Key` and `Ed25519PrivateKey`."""
_NAME = r"[A-Za-z_$@][\w$]*+"
_PATH = rf"[&*!(\[]{{0,3}}{_NAME}(?:(?:[?!]?\.|::|->){_NAME})*+"
_NOT_IN_A_CALL = r"[#@^~]|[)\]}][A-Za-z0-9]|[(\[{]\d+[A-Za-z]|[!$%&*][)\]}]|[)\]}][!$%&]$|\([^()\[\]]*\]|\[[^()\[\]]*\)"


def is_placeholder(value: str) -> bool:
    """Whether a value only stands for a secret, as `${TOKEN}`, `<password>` and a file's path do."""
    return bool(compiled(_PLACEHOLDER).match(value))


def is_mixed(value: str) -> bool:
    """Whether a value has both digits and letters."""
    return bool(compiled(r"\d").search(value) and compiled(r"[A-Za-z]").search(value))


def is_random(value: str) -> bool:
    """Whether a value looks drawn by chance: it changes between letters, capitals and digits too often for words."""
    if len(value) < 8 or " " in value:
        return False
    if compiled(_NAME_WITH_NUMBER).fullmatch(value):
        return False
    pieces = compiled(_PIECE).findall(value[:200])
    lengths = list(map(len, pieces))
    if max(lengths, default=0) >= 24 or sum(map(str.isdigit, pieces)) >= 3:
        return is_mixed(value) or len(value) >= 24
    if len(value) >= 24 and compiled(r"[A-Za-z0-9+/]+={0,2}").fullmatch(value) and is_mixed(value):
        return value.endswith("=") or sum(lengths) < 3.6 * len(pieces)
    return len(pieces) >= 4 and sum(lengths) < 2.8 * len(pieces)


def is_words(value: str) -> bool:
    """Whether a value is a name of several words, such as `hashed_password`, `same-origin` or `userInput`."""
    if compiled(_NAME_WITH_NUMBER).fullmatch(value):
        return True
    if compiled(r"_*[A-Za-z]+\d{0,3}(?:[_.-]+[A-Za-z]+\d{0,3})+_*|_+[A-Za-z]+").fullmatch(value):
        return not is_random(value)
    return bool(compiled(r"[A-Za-z][a-z]*(?:[A-Z]{1,4}[a-z]+)+[A-Z]{0,4}").fullmatch(value)) and not is_random(value)


def is_expression(value: str, rest_of_line: str) -> bool:
    """Whether an unquoted value is code that makes or fetches something, such as `config.token` or `read(path)`."""
    path = compiled(_PATH).match(value)
    if not path:
        return not compiled(r"[A-Za-z0-9]").search(value) or (value[0] in "([{" and not is_random(value))
    names, after = compiled(r"\w+").findall(path[0]), value[path.end() :]
    if any(is_random(name) and is_mixed(name) for name in names):
        return False
    if not after.strip(";)]}!?:"):
        return len(names) > 1 or value[0] in "&*([" or (value[0] == "!" and not is_mixed(value))
    if compiled(r"(?:::)?<[\w&\[(']|!\[").match(after) and (">" in after + rest_of_line or after[0] == "!"):
        return not compiled(r"[#@^~]|>[A-Za-z0-9]").search(after)  # A generic type, or a macro.
    if after[0] not in "([{" or compiled(_NOT_IN_A_CALL).search(after):
        return False
    if compiled(r"[A-Z][a-z]+[(\[{]\d{2,}[)\]}]").fullmatch(value):
        return False
    line = (after + rest_of_line).rstrip()
    return line.endswith(("(", "[", "{", ",")) or bool(compiled(r"[)\]}]").search(line)) or len(line) > 80
