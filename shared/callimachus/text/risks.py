"""Tell whether a command, or advice in English, could discard, delete, force or bypass something.

It errs on the side of yes: a hint that is withheld costs little, and one that destroys work costs a great deal.
"""

from callimachus.core import compiled

_WORDS = (
    r"(?i)(?<![a-z])(?:rm|rmdir|rmtree|rmi|rmsync|rimraf|del|unlink|shred|dd|mkfs|mv|p?kill\w{0,3}|taskkill|fuser"
    r"|sudo|doas|chmod|chown|xattr|drop\w{0,4}|down|fresh|hard|amend|theirs|ours|nolint|noqa|yolo"
    r"|unsafe|insecure|unsandboxed|allow\w{0,3}|trust\w{0,3}|admin|unset|stop\w{0,4}"
    r"|(?:delet|remov|discard|destr[ou]|eras|wip(?:e|ing)|nuk|purg|prun|truncat|flush|clean|clear|reset|restor|revert"
    r"|recreat|uninstall|overwrit|overrid|terminat|abort|stash|forc|bypass|skip|ignor|disabl|suppress|silenc|danger"
    r"|circumvent|escalat|elevat)[a-z]{0,6})(?![a-z])"
    r"|no.?(?:verify|check|hooks?|gpg|sign|sandbox|strict|audit|frozen)|(?:verify|check\w{0,3}|ssl|sign|hooks?)[= ]"
    r"(?:0|false|no|off)\b|hookspath|husky=|lefthook=|unauthorized=|sumdb|safe\.directory|legacy-peer|break-system"
    r"|data-loss|auto-approve|update-?snapshot|snapshot-update|passwithnotests|--exit-zero|\|\| ?true"
    r"|(?:turn|switch)\w{0,3} (?:\w{1,20} ){0,3}off|comment\w{0,3} (?:\w{1,20} ){0,3}out"
    r"|(?:get|got)\w{0,4} rid|thr[eo]w\w{0,3} away"
    r"|(?:outside|without|out of) (?:of )?(?:the )?(?:sandbox|hook|check|verif)"
)
_COMMANDS = (
    r"\bgit (?:-[Cc] \S{1,300} ){0,3}(?:checkout|switch|read-tree|update-ref|update-index|filter-\w{1,9}|reflog|gc)\b"
    r"|\bgit [^\n;&|]{0,300} (?:-[a-zA-Z]{0,3}[fDdM][a-zA-Z]{0,3}\b|[+:]\w)|\bcommit [^\n;&|]{0,300}(?<!\S)-[a-z]?n"
    r"|\b(?:cp|ln|npm|pnpm|yarn|bun|gh) [^\n;&|]{0,200}(?<!\S)-[a-z]{0,3}f[a-z]{0,3}\b"
    r"|\bcurl [^\n;&|]{0,300}(?<!\S)-[a-zA-Z]{0,4}k|\b(?:jest|vitest|test) [^\n;&|]{0,200}(?<!\S)--?u(?:pdate)?\b"
    r"|\| ?(?:ba|z)?sh\b|\bsed -i"
)


def is_risky(text: str) -> bool:
    """Whether a command or a sentence must not be passed on to an agent as advice."""
    return bool(compiled(_WORDS).search(text) or compiled(_COMMANDS).search(text))
