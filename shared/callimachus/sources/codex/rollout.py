"""Parse a Codex rollout, of any of its four generations."""

from __future__ import annotations

import os
import re
from typing import Any, NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.sources import billing, codex_input, replies, tools
from callimachus.sources.contract import Item
from callimachus.sources.jsonl import LogParser, embedded, load_file
from callimachus.sources.transcript import Reading
from callimachus.sources.values import as_count, as_dict, as_exit_status, as_list, as_text, text_of

_INJECTED = (
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<skill>",
    "<turn_aborted>",
    "<subagent_notification>",
    "<user_shell_command>",
    "<permissions instructions>",
    "<image",
    "</image>",
)
_QUIET_RECORDS = ("world_state", "inter_agent_communication_metadata")
_QUIET_ITEMS = (
    "reasoning",
    "ghost_snapshot",
    "additional_tools",
    "compaction",
    "compaction_summary",
    "tool_search_call",
    "tool_search_output",
    "image_generation_call",
)
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_ROLLBACK_REACH = 200


def read(item: Item, cursor: Json | None) -> Reading:
    """Read a rollout, from the cursor on if it was only appended to. The oldest, a JSON file, is read whole."""
    if not item.path.endswith(".json"):
        return Rollout.read(item, cursor)
    rollout, document = Rollout(item), as_dict(load_file(item.path))
    for record in [document.get("session"), *as_list(document.get("items"))]:
        rollout.accept(record)
    rollout.finish()
    return rollout.reading


class _ToolOutput(NamedTuple):
    text: str
    exit: int | None


class _HeldPrompt(NamedTuple):
    logged: str
    typed: str
    at: int | None


def _outcome(output: Any) -> _ToolOutput:
    """A tool's own output and exit status, out of the wrappings that Codex has used."""
    fields = as_dict(embedded(output))
    if "output" in fields or "content" in fields:
        status = as_dict(fields.get("metadata", fields)).get("exit_code")
        return _ToolOutput(text_of(fields.get("output", fields.get("content"))), as_exit_status(status))
    text = text_of(output)
    head, found, body = text[:400].partition("Output:\n")
    if not found or not head.startswith(("Exit code", "Chunk ID", "Wall time", "Script ", "Command:")):
        return _ToolOutput(text, None)
    body = text[len(head) + len(found) :].lstrip("\n")
    if head.startswith("Script "):
        return _outcome(body)
    code = re.search(r"(?:Exit code:|exited with code) (-?\d{1,9})", head)
    return _ToolOutput(body, int(code[1]) if code else None)


class Rollout(LogParser):
    """Parses one rollout.

    Most things are logged twice, as a model item and as an event. Prompts and answers come from the events where there
    are any. A call comes from its item, and gains its outcome from either.

    Few records have ids, so prompts and answers are named by a running hash. The copy of a parent that opens a fork
    thus gets the parent's ids, even under new timestamps.
    """

    source = "codex"

    def __init__(self, item: Item) -> None:
        super().__init__(item)
        self.held: list[_HeldPrompt] = []
        """User items that stand as prompts only if no event follows them."""
        self.scripts: set[str] = set()
        """Code-mode calls whose first effect is yet to take their place."""
        self.settled: set[str] = set()
        """Calls whose outcome came from an event, which says more than their output item will."""

    def feed(self, record: Json) -> None:
        kind, payload = record.get("type"), record.get("payload")
        self.thread.set_time(record.get("timestamp"))
        if not isinstance(payload, dict):
            if kind is None and "id" in record:
                self._session(record)
            elif "record_type" not in record:
                self._item(record)
        elif kind == "response_item":
            self._item(payload)
        elif kind == "event_msg":
            self.state["has_events"] = True
            self._event(payload)
        elif kind == "session_meta":
            self._session(payload)
        elif kind == "turn_context":
            self._begin_turn(payload)
            self.thread.set_folder(payload.get("cwd"))
            self.state["model"] = as_text(payload.get("model")) or self.model
        elif kind == "token_usage_record":
            self.state["usage_records"] = True
            id = as_text(payload.get("response_id")) or self._next_id("usage", str(payload["usage"]))
            self._usage(id, as_text(payload.get("model")), payload["usage"])
        elif kind == "compacted":
            if summary := as_text(payload.get("message")):
                self.thread.answer(self._next_id("speech", summary), summary, kind="summary")
        elif kind not in _QUIET_RECORDS:
            self.reading.note_unknown(kind)

    def finish(self) -> None:
        if not self.state.get("has_events"):
            self._add_held_prompts()
        self.thread.describe(title=self.item.hint)
        if not self.thread.header["native_id"]:  # Its first line is broken.
            name = os.path.basename(self.item.path)
            found = re.search(_UUID, name)
            self.thread.header["native_id"] = found[0] if found else name.partition(".")[0]

    @property
    def model(self) -> str:
        """The model of the current turn."""
        return as_text(self.state.get("model"))

    def _next_id(self, chain: str, text: str) -> str:
        """The next id of a chain: the hash of its last id and this text."""
        id = self.state[chain] = core.digest(self.state.get(chain, chain), text)
        return id

    def _begin_turn(self, payload: Json) -> None:
        turn = as_text(payload.get("turn_id"))
        if turn and turn != self.state.get("turn") and turn not in self.state.get("turns", ()):
            self.state["turn"] = self.state["speech"] = turn
            self.state["turns"] = [*self.state.get("turns", ())[-_ROLLBACK_REACH:], turn]

    def _session(self, meta: Json) -> None:
        thread = self.thread
        if thread.header["native_id"]:
            return  # A parent's, copied into its fork.
        thread.header["native_id"] = as_text(meta.get("id"))
        thread.set_time(meta.get("timestamp"))
        if thread.at:
            thread.header["born"] = thread.at
        thread.set_folder(meta.get("cwd"))
        git, origin = as_dict(meta.get("git")), meta.get("source")
        thread.describe(branch=git.get("branch"))
        if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", as_text(git.get("commit_hash"))):
            thread.header["commit"] = git["commit_hash"]
        if remote := core.normal_remote(as_text(git.get("repository_url"))):
            thread.header["remote"] = remote
        thread.set_forked_from(as_text(meta.get("forked_from_id")))
        if "subagent" in as_dict(origin):
            spawn = as_dict(as_dict(origin["subagent"]).get("thread_spawn"))  # type: ignore[index]
            thread.set_parent(as_text(spawn.get("parent_thread_id") or meta.get("parent_thread_id")))
        if origin == "exec":
            thread.header["scripted"] = True

    # Speech

    def _prompt(self, logged: str, typed: str) -> None:
        """Add a user message. Archived ids hash what was `logged`, so that moves the chain even if none was `typed`."""
        if hashed := logged.rpartition("## My request for Codex:")[2].strip():
            id = self._next_id("speech", f"user {hashed}")
            self.state["said"] = None
        else:
            id = self._next_id("comments", f"{self.state.get('speech')} {typed}")
        if typed.startswith("/goal ") and codex_input.goal_id(typed.removeprefix("/goal ")) == self.state.get("goal"):
            return
        codex_input.add(self.thread, id, typed, interrupts=self.state.get("phase") == "working")
        if id in self.thread.messages:
            self.state["asked"] = [*self.state.get("asked", ())[-_ROLLBACK_REACH:], id]
            self.state["typed"] = codex_input.goal_id(typed.removeprefix("/goal "))
            self._note_work()

    def _note_work(self) -> None:
        """Note that the turn is under way, so that what the person says before it ends is an interjection."""
        if self.state.get("phase") == "started":
            self.state["phase"] = "working"

    def _goal(self, objective: str) -> None:
        """Add a goal, unless it is the last one again, the prompt has just said it, or the model set it itself."""
        id = codex_input.goal_id(objective)
        if not objective or id == self.state.get("goal"):
            return
        self.state["goal"] = id
        by_model = any("create_goal" in self.thread.call_summary(call) for call in self.waiting)
        if not by_model and id != self.state.get("typed"):
            self.thread.remark(id, objective, "goal")

    def _shell_escape(self, escape: codex_input.ShellEscape) -> None:
        """Add a command that the person ran, unless its event has just done so."""
        if self.state.pop("escape", None) != core.digest(escape.command):
            id = self._next_id("escapes", f"{self.state.get('speech')} {escape.command}")
            self.thread.call(id, "shell", escape.command)
            self.thread.result(id, escape.output, exit=escape.exit)

    def _answer(self, text: str, stream: str) -> None:
        """Add an answer that came as an `event` or an `item`, unless the other stream has just given the same."""
        said = core.digest(text.strip())
        last_said, last_stream = self.state.get("said") or (None, None)
        if last_said == said and last_stream != stream:
            self.state["said"] = None
        elif text.strip() and (stream == "event" or not self.state.get("speech_events")):
            self._add_held_prompts()
            self._note_work()
            self.state["said"] = (said, stream)
            self.thread.answer(self._next_id("speech", f"assistant {said}"), text, self.model)

    def _add_held_prompts(self) -> None:
        latest = self.thread.at
        for logged, typed, at in self.held:
            self.thread.at = at
            self._prompt(logged, typed)
        self.thread.at = latest
        self.held.clear()
        self.waiting.discard("prompt")

    def _spoken(self, role: str, text: str) -> None:
        if role == "user":
            self.held.clear()
            self.waiting.clear()
            self._prompt(text, codex_input.typed(text))
        else:
            self._answer(text, "event")
        self.state["speech_events"] = True

    def _message(self, item: Json) -> None:
        role, content = item.get("role"), item.get("content")
        if role == "assistant":
            self._answer(text_of(content), "item")
        elif role == "user":
            parts = [text_of([part]).strip() for part in (content if isinstance(content, list) else [content])]
            for part in parts:
                if part.startswith("<environment_context>") and not self.thread.cwd:
                    folder = re.search(r"(?:<cwd>|Current working directory: )([^<\n]+)", part)
                    self.thread.set_folder(folder and folder[1])
                elif escape := codex_input.shell_escape(part):
                    self._shell_escape(escape)
                elif not self.state.get("goal_events"):
                    self._goal(codex_input.goal_in(part))
            logged = [part for part in parts if part and not part.startswith(_INJECTED)]
            if logged and not self.state.get("speech_events"):
                typed = (codex_input.typed(part) for part in logged if not codex_input.looks_internal(part))
                self.held.append(_HeldPrompt("\n".join(logged), "\n".join(filter(None, typed)), self.thread.at))
                self.waiting = {"prompt"}

    # Items and events

    def _item(self, item: Json) -> None:
        kind = item.get("type", "message" if "role" in item else None)
        id = as_text(item.get("call_id") or item.get("id"))
        if kind == "message":
            self._message(item)
        elif kind in ("function_call", "custom_tool_call", "local_shell_call", "web_search_call"):
            self._add_held_prompts()
            self._note_work()
            name = as_text(item.get("name")) or kind.removesuffix("_call")
            name = "__".join(filter(None, (as_text(item.get("namespace")), name)))
            arguments = embedded(item.get("arguments", item.get("input", item.get("action"))))
            id = id or self._next_id("calls", f"{self.state.get('speech')} {arguments}")
            self.thread.call(id, name, arguments, "agent" if name.endswith("spawn_agent") else "")
            if kind != "web_search_call":
                self.waiting.add(id)
            if name == "exec":
                self.scripts = {id}
        elif kind in ("function_call_output", "custom_tool_call_output", "local_shell_call_output"):
            if id not in self.thread.messages:
                self.needs_earlier_lines()
            if id not in self.settled:
                output, exit = _outcome(item.get("output"))
                self.thread.result(id, replies.take(self.thread, id, output), exit=exit)
            self.waiting.discard(id)
            self.scripts.discard(id)
        elif kind == "agent_message":
            text = text_of(item.get("content")).partition("Payload:\n")[2]
            self.thread.answer(id or self._next_id("speech", text), text, kind="task")
        elif kind not in _QUIET_ITEMS:
            self.reading.note_unknown(kind)

    def _event(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "token_count":
            self._token_count(as_dict(event.get("info")))
        elif kind in ("user_message", "agent_message"):
            text = as_text(event.get("message"))
            if not text.startswith(_INJECTED):
                self._spoken("user" if kind == "user_message" else "assistant", text)
        elif kind == "item_completed":
            self._completed(event["item"])
        elif kind == "task_started":
            self._begin_turn(event)
            self.state["phase"] = "started"
        elif kind in ("task_complete", "turn_aborted"):
            self.state["phase"] = "ended"
        elif kind == "thread_goal_updated":
            self.state["goal_events"] = True
            self._goal(as_text(as_dict(event.get("goal")).get("objective")))
        elif kind == "exec_command_end" and as_text(event.get("call_id")) and event.get("command"):
            self._command(event["call_id"], event)  # It can come long after the call's first output.
        elif kind == "thread_settings_applied":
            self.state["tier"] = as_text(as_dict(event.get("thread_settings")).get("service_tier"))
        elif kind == "thread_name_updated":
            self.thread.describe(name=event.get("thread_name"))
        elif kind == "thread_rolled_back":
            asked, turns = self.state.get("asked", []), as_count(event.get("num_turns"))
            if asked and turns:
                self.thread.abandon_from(asked[-turns:][0])
                self.state["asked"] = asked[:-turns]

    def _completed(self, item: Json) -> None:
        kind = item.get("type")
        if kind in ("UserMessage", "AgentMessage"):
            self._spoken("user" if kind == "UserMessage" else "assistant", text_of(item.get("content")))
        elif kind == "Plan":
            text = as_text(item.get("text"))
            self.thread.answer(self._next_id("speech", text), text, self.model, "plan")
        elif kind in ("CommandExecution", "FileChange", "McpToolCall"):
            id = as_text(item.get("id")) or self.position
            if id not in self.waiting and self.scripts:
                id = self.scripts.pop()
            if kind == "CommandExecution":
                self._command(id, item)
            elif kind == "FileChange":
                self._change(id, item)
            else:
                self._mcp(id, item)
            self.settled.add(id)

    def _command(self, id: str, effect: Json) -> None:
        parsed = map(as_dict, as_list(effect.get("parsed_cmd")))
        paths = [as_text(part.get("path")) for part in parsed if part.get("type") == "read"]
        folder = as_text(effect.get("cwd")).removeprefix("file://")
        arguments = {"command": effect.get("command"), "workdir": folder}
        if id not in self.thread.messages:  # The model did not ask for it, so the person may have.
            self.state["escape"] = core.digest(tools.command_of(arguments).strip())
        self.thread.call(id, "shell", arguments, paths=paths)
        status = effect.get("exit_code")
        output = as_text(effect.get("aggregated_output") or effect.get("stdout"))
        self.thread.result(id, output, exit=as_exit_status(status))
        if output:
            self.settled.add(id)

    def _change(self, id: str, effect: Json) -> None:
        changes = {path: as_dict(change) for path, change in as_dict(effect.get("changes")).items()}
        added = [
            as_text(change.get("content")) or tools.added_lines(as_text(change.get("unified_diff")))
            for change in changes.values()
            if change.get("type") != "delete"
        ]
        paths = [*changes, *(as_text(change.get("move_path")) for change in changes.values())]
        self.thread.call(id, "apply_patch", {"content": "\n".join(added)}, paths=paths)
        output = as_text(effect.get("stdout")) + as_text(effect.get("stderr"))
        self.thread.result(id, output, failed=effect.get("status") in ("failed", "declined"))

    def _mcp(self, id: str, effect: Json) -> None:
        self.thread.call(id, f"mcp__{effect.get('server')}__{effect.get('tool')}", effect.get("arguments"))
        output = text_of(as_dict(effect.get("result")).get("content"))
        self.thread.result(id, output, failed=effect.get("status") == "failed")

    # Tokens

    def _token_count(self, info: Json) -> None:
        """Count the last model call once. The event is repeated, and a fork's totals start from its parent's."""
        total = {key: as_count(count) for key, count in as_dict(info.get("total_token_usage")).items()}
        before = self.state.get("total", {})
        last = as_dict(info.get("last_token_usage")) or {key: total[key] - before.get(key, 0) for key in total}
        if self.state.get("usage_records") or not last or (total and total == before):
            return
        self.state["total"] = total
        mark = str(sorted(total.items())) if total else self._next_id("usage", str(last))
        self._usage(core.digest(self.state.get("speech", ""), mark), "", last)

    def _usage(self, id: str, model: str, usage: Json) -> None:
        read, written = (as_count(usage.get("cached_input_tokens")), as_count(usage.get("cache_write_input_tokens")))
        fresh = as_count(usage.get("input_tokens")) - read - written
        self.thread.usage(id, model or self.model, fresh, usage.get("output_tokens"), read, written)
        billing.note(self.thread, id, speed=self.state.get("tier"))
