"""The lines with which a host starts our hook: for sh, for PowerShell, one that suits both, and for no shell.

A line's `plugins` is an expression in that shell for the folder that holds launch.sh and launch.ps1.
"""

import re
import sys
from base64 import b64encode
from collections.abc import Sequence

from callimachus.hosts.agents import contract
from callimachus.hosts.agents.contract import Host

_MOMENT_WORDS = {contract.START: "start", contract.PROMPT: "prompt"}
"""The moments at which a launch script may have something to tell the user by itself."""


def for_sh(host: Host, event: str, folder: str = "", options: Sequence[str] = ()) -> str:
    """The line for sh. `folder` holds the launch scripts; without it, the host's own plugin does."""
    plugins = re.sub(r'([\\"$`])', r"\\\1", folder) or f"{host.root_variable}/plugins"
    words = filter(None, [host.name, _MOMENT_WORDS.get(host.events[event]), *options])
    return f'sh "{plugins}/launch.sh" {" ".join(words)} || exit 0'


def for_powershell(host: Host, event: str, folder: str = "", options: Sequence[str] = (), piped: str = "$null") -> str:
    """The line for Windows PowerShell 5.1 and later. `piped` is an expression for a payload that is not on stdin.

    launch.ps1 is run as a script block, since Windows runs no script file by default and a second PowerShell would
    double the time.
    """
    if folder:
        literal = re.sub("(['\u2018-\u201b])", r"\1\1", folder)  # PowerShell takes curly quotes for straight ones.
        find = f"$here = '{literal}'"
    else:
        name = host.root_variable.strip("${}")
        find = f"$here = $env:{name} + '/plugins'"
        if not host.exports_root:
            find += f'; if (-not $env:{name}) {{ $here = "{host.root_variable}/plugins" }}'
    words = " ".join(f"'{word}'" for word in [host.name, _MOMENT_WORDS.get(host.events[event], "other"), *options])
    script = "[scriptblock]::Create([IO.File]::ReadAllText($here + '/launch.ps1'))"
    return f"try {{ {find}; & ({script}) $here {piped} {words} }} catch {{ }}; exit 0"


def is_windows() -> bool:
    return sys.platform == "win32"


def _in_powershell(script: str) -> list[str]:
    encoded = b64encode(script.encode("utf-16-le")).decode()
    return ["powershell", "-NoProfile", "-NonInteractive", "-EncodedCommand", encoded]


def without_shell(host: Host, event: str, folder: str, options: Sequence[str] = ()) -> list[str]:
    """A program and its arguments, for this system. On Windows none of them needs quoting."""
    if is_windows():
        return _in_powershell(for_powershell(host, event, folder, options))
    return ["sh", f"{folder}/launch.sh", *filter(None, [host.name, _MOMENT_WORDS.get(host.events[event]), *options])]


def for_any_shell(host: Host, event: str, folder: str, options: Sequence[str] = ()) -> str:
    """The line for this system, for a host that on Windows runs it in cmd, or in a shell that is not known."""
    if is_windows():
        return " ".join(without_shell(host, event, folder, options))
    return for_sh(host, event, folder, options)


def never_silent(line: str) -> str:
    """A line of `for_any_shell`, changed to reply with an empty object where it would print nothing."""
    if is_windows():
        script = f"$reply = {line}; if (-not $reply) {{ $reply = '{{}}' }}; [Console]::Out.Write($reply); exit 0"
        return " ".join(_in_powershell(script))
    return f"""reply=$({line}); [ -n "$reply" ] || reply='{{}}'; printf %s "$reply\""""


def for_either_shell(host: Host, event: str) -> str:
    r"""The line of a plugin whose host has one key for every system.

    To sh, the backquotes hold a command that prints nothing, and `#>` begins a comment. To PowerShell, the first
    backquote is an idle escape and `"\"` is a whole string, so that `<# ... #>` is a comment around the line for sh.
    There `set` is Set-Variable, which keeps a payload that the host pipes into the line.
    """
    for_windows = for_powershell(host, event, piped="$piped")
    return f'`set piped -Description "\\" <#"` {for_sh(host, event)} #>; {for_windows}'
