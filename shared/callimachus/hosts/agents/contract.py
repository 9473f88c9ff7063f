"""What a host's file says. The defaults are what most hosts do, so a file gives only what differs."""

from __future__ import annotations

import os

TYPE_CHECKING = False  # Importing typing would slow the hook that runs after every command.
if TYPE_CHECKING:
    from collections.abc import Mapping

    from callimachus.core import Json
    from callimachus.hosts.agents.installer import Installer, Keys, SyntaxName

# The moments at which a hook can run. hooks/events.py has a handler for each.
START = "start"
PROMPT = "prompt"
BEFORE_TOOL = "before a tool"
AFTER_TOOL = "after a tool"
SUBAGENT_START = "subagent's start"
BEFORE_COMPACTION = "before compaction"
AFTER_COMPACTION = "after compaction"
TURN_END = "turn end"
END = "end"

# What a tool call does.
RUNS, READS, EDITS = "runs", "reads", "edits"

_PATH_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path", "target_file", "path")
_FOLDER_KEYS = ("workdir", "working_directory", "dir_path", "directory", "cwd")
_TEXT_KEYS = ("command", "input", "patch", "patchText")
_PATCH_HEADINGS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")

HOOK_TIMEOUT = 20
"""The seconds that a host is asked to allow a hook."""


def text_in(payload: Json, key: str) -> str:
    """A string out of a payload, made safe to encode. It is empty if the value is missing or of another type."""
    value = payload.get(key)
    return value.encode("utf-8", "replace").decode() if isinstance(value, str) else ""


class ToolCall:
    """What a tool call is about, in terms that are the same for every host."""

    def __init__(self, action: str, folder: str, command: str, read: list[str], edited: list[str]) -> None:
        self.action = action
        self.folder = folder
        """Where it runs. The paths may be relative to it."""
        self.command = command
        """The shell line, or an empty string."""
        self.read = read
        """The files that a reading tool was given. Those that a shell line reads are not in it."""
        self.edited = edited
        """The files of an editing tool or a patch."""


def _patched_files(patch: str) -> list[str]:
    if "*** Begin Patch" not in patch:
        return []
    return [line.partition(": ")[2].strip() for line in patch.split("\n") if line.startswith(_PATCH_HEADINGS)]


class Retention:
    """When a host deletes a transcript. A limit that it does not have is None."""

    def __init__(self, days: float | None, most: int | None = None) -> None:
        self.days = days
        self.most = most
        """How many of a project's newest transcripts it keeps."""


class Host:
    """An agent that Callimachus can be wired into."""

    name: str
    """Its name after `--for` and `--only`, and the source under which its conversations are indexed, if they are."""
    label: str

    # Finding it

    program = ""
    """A command that shows it to be on this machine."""

    def __init__(self, folder: str = "") -> None:
        """Given a folder, it stands for the host with its settings there, wherever they are now."""
        self._folder = folder

    def folders(self) -> list[str]:
        """The folders of its settings, the usual one first. They are in its entry in sources/folders.py."""
        from callimachus.sources import folders

        return [self._folder] if self._folder else folders.settings(self.name)

    def is_here(self) -> bool:
        """Whether it has left its history or its settings on this machine."""
        from callimachus.sources import folders

        return folders.is_here(self.name)

    # Installing

    config_file = ""
    """The file that lists its MCP servers, within each of its folders."""
    config_syntax: SyntaxName = "json"
    server_keys: Keys = ("mcpServers", "callimachus")
    """Where our server's entry goes in that file."""
    server_variables_key = "env"
    """The key of that entry that sets environment variables. It is empty if the host refuses to set Python's."""
    passes_environment = True
    """Whether a server gets the host's own variables. If not, the entry sets those that move our folders."""
    advice = ""
    """What the user must still do after an install, before its hooks run."""

    def server_entry(self, command: list[str]) -> Json:
        """The entry that makes it start our MCP server with this command."""
        return {"command": command[0], "args": command[1:]}

    def server_command(self, entry: Json) -> list[object]:
        """The command in such an entry, which the user may have edited."""
        return [entry.get("command"), *(entry.get("args") or ())]

    def install(self, installer: Installer) -> None:
        """Tell the installer what it gets. By default that is the MCP server, in each of its folders that exists."""
        folders = self.folders()
        for folder in list(filter(os.path.isdir, folders)) or folders[:1]:
            installer.add_server(os.path.join(folder, self.config_file), self.server_keys)

    allowed_tools_keys: Keys = ()
    """Where `config_file` lists the tools that it calls without asking, if `install allow-tools` can add ours."""

    def server_names(self) -> list[str]:
        """What that list calls our server. A tool's entry is such a name, two underscores and the tool's name."""
        return []

    # How long it keeps its transcripts

    retention_setting = ""
    """The setting in `config_file` by which it deletes transcripts. It is empty if it is not known to delete any."""
    retention_is_days = False
    """Whether that setting is a number of days at the top of the file, which `install keep-transcripts` can raise."""

    def retention(self, config: Json) -> Retention:
        """What its parsed config says. A value that it cannot use raises ValueError, such as "is not a number"."""
        return Retention(None)

    # Its calls of the MCP server

    call_metadata_key = ""
    """A key of a call's `_meta` by which it is recognised. The value lists its folders under `workspaces`."""
    folder_variables: tuple[str, ...] = ()
    """Environment variables that name the folder it works in, for this host alone."""
    starts_server_in_plugin = False
    """Whether the server's working folder may be the plugin's, and so says nothing of the user's project."""

    # Its plugin, if it has a folder under plugins/

    root_variable = ""
    """The variable that stands for the plugin's root folder in the plugin's JSON."""
    exports_root = True
    """Whether that variable is known to be in a hook's environment too."""

    def plugin_files(self) -> dict[str, Json]:
        """The plugin's JSON files, by their paths in the repository. install/plugin_json.py writes them."""
        return {}

    # Hooks

    events: Mapping[str, str] = {}
    """The events that we register for, by its own names for them, each with its moment."""
    other_events: Mapping[str, str] = {}
    """Events that are answered if they come, though we do not register for them."""
    matchers: Mapping[str, str] = {}
    """For an event around a tool call, the pattern of the tools' names that we register for."""
    session_key = "session_id"
    prompt_key = "prompt"
    saves_briefing = True
    """Whether a conversation that is resumed still has its briefing."""
    shell_tools: tuple[str, ...] = ("Bash", "PowerShell")
    reading_tools: tuple[str, ...] = ("Read",)
    editing_tools: tuple[str, ...] = ("Edit", "Write", "MultiEdit", "NotebookEdit", "apply_patch")
    our_tools = ""
    """What it puts before the names of our MCP tools, if a hook must tell the server which conversation calls them."""
    takes_context_before_tool = True
    """If it does not, the notes on a command or an edit are given after it."""
    can_ask = False
    """Whether a hook can have it ask the user about a tool call."""
    output_keys: tuple[str, ...] = ("error", "tool_response")
    """The keys of the payload that hold what a shell tool printed."""
    instruction_files: tuple[str, ...] = ()
    """The files of a repository that it gives the model by itself."""

    def moment_of(self, event: str) -> str | None:
        return self.events.get(event) or self.other_events.get(event)

    def real_caller(self, payload: Json) -> str:
        """The name of the host that sent a payload. It is another's if that one also runs this one's hooks."""
        return self.name

    def session(self, payload: Json) -> str:
        """Its own id for the conversation, or an empty string."""
        return text_in(payload, self.session_key) or text_in(payload, "session_id")

    def working_folder(self, payload: Json) -> str:
        """The folder that the conversation works in, or an empty string."""
        return text_in(payload, "cwd")

    def is_prompt(self, payload: Json) -> bool:
        """Whether the event for a prompt came because the user sent one. Some hosts send it at other times too."""
        return True

    def prompt(self, payload: Json) -> str:
        """What the user typed."""
        return text_in(payload, self.prompt_key)

    def tool_call(self, payload: Json) -> ToolCall | None:
        """The call that an event is about. None for a tool that does not run a command, read or edit."""
        tool, arguments = payload.get("tool_name"), payload.get("tool_input")
        if isinstance(arguments, str):  # A tool that takes a patch and nothing else.
            arguments = {"command": arguments}
        if not isinstance(arguments, dict):
            return None
        folder = text_in(payload, "cwd") or self.working_folder(payload)
        text = next((text for key in _TEXT_KEYS if (text := text_in(arguments, key))), "")
        paths = [path for key in _PATH_KEYS if (path := text_in(arguments, key))]
        if tool in self.shell_tools:
            if given := next((path for key in _FOLDER_KEYS if (path := text_in(arguments, key))), ""):
                folder = os.path.join(folder, given)
            return ToolCall(RUNS, folder, text, [], _patched_files(text) if "apply_patch" in text else [])
        if tool in self.reading_tools:
            return ToolCall(READS, folder, "", paths, [])
        if tool in self.editing_tools:
            return ToolCall(EDITS, folder, "", [], paths + _patched_files(text))
        return None

    def calls_our_server(self, payload: Json) -> bool:
        return bool(self.our_tools) and text_in(payload, "tool_name").startswith(self.our_tools)

    def call_id(self, payload: Json) -> str:
        """What tells a tool call from an equal one that comes later. It is empty if the payload has nothing to."""
        return text_in(payload, "tool_use_id") or str(payload.get("timestamp") or "")

    def is_time_for_notes(self, moment: str | None, call: ToolCall) -> bool:
        """Whether the facts about a call are given at this moment. Those about a read are given at either."""
        return call.action == READS or (moment == BEFORE_TOOL) == self.takes_context_before_tool

    def will_compact(self, payload: Json) -> bool:
        """Whether a compaction is sure to follow the event that announces one."""
        return True

    def printed_in(self, result: str) -> str:
        """What a command printed, out of the text that its shell tool gave the model."""
        return result

    def command_failed(self, event: str) -> bool | None:
        """Whether an event after a command means that it failed. None if this host does not say."""
        return None

    def reply(self, event: str, context: str, to_user: str) -> Json | None:
        """The reply that adds context for the model and shows the user a message. Either may be empty."""
        reply: Json = {}
        if to_user:
            reply["systemMessage"] = to_user
        if context:
            reply["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": context}
        return reply

    def stopping_reply(self, event: str, reason: str, *, asks: bool) -> Json:
        """The reply that denies a tool call, or with `asks` leaves it to the user."""
        decision = {"permissionDecision": "ask" if asks else "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": event, **decision}}


def with_message(context: str, to_user: str) -> str:
    """For a host that cannot show the user a message: the context, with a request that the model pass it on."""
    if to_user:
        context += f"\nTell the user this once: {to_user}"
    return context.strip()
