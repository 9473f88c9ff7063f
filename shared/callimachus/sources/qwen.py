"""Qwen Code: projects/<folder>/chats/<session>.jsonl and subagents/<session>/, or early on Gemini's JSON."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress

from callimachus import core
from callimachus.core import Json, Message
from callimachus.sources import gemini, genai
from callimachus.sources.blocks import between
from callimachus.sources.contract import Item, names_in, walk
from callimachus.sources.jsonl import load_file, members
from callimachus.sources.transcript import Reading
from callimachus.sources.tree_log import TreeLog
from callimachus.sources.values import as_count, as_dict, as_list, as_text

_TYPED_SUBTYPES = (None, "mid_turn_user_message", "realtime_message")


def find(roots: list[str]) -> Iterable[Item]:
    """List the logs of sessions and subagents, and the early sessions in Gemini's format."""
    for root in roots:
        # An extra root may name the projects folder itself.
        projects = root if os.path.basename(root) == "projects" else os.path.join(root, "projects")
        for project in names_in(projects):
            for folder in ("chats", "subagents"):
                yield from walk(os.path.join(projects, project, folder), _is_log)
    yield from gemini.find([root for root in roots if os.path.basename(root) != "projects"])


def reclassify(messages: list[Message]) -> Iterable[Message]:
    """Correct a thread that an older reader archived, as for Gemini."""
    return gemini.reclassify(messages)


def _is_log(name: str) -> bool:
    return name.endswith(".jsonl") and not name.endswith(".ledger.jsonl")


def can_reopen(path: str) -> bool:
    """Qwen Code resumes only its own logs, and not the early sessions in Gemini's format."""
    return not path.endswith(".json")


def read(item: Item, cursor: Json | None) -> Reading:
    """Read a log, from the cursor on if it only grew along one branch. An early session is read as Gemini's."""
    return gemini.read(item, None, "qwen") if item.hint or item.path.endswith(".json") else QwenLog.read(item, cursor)


class QwenLog(TreeLog):
    """Parses one log. Message ids come from `uuid`, which a fork keeps and no other session has."""

    source = "qwen"
    shape = members("""type subtype uuid parentUuid timestamp cwd gitBranch provenance message model usageMetadata
        toolCallResult systemPayload forkedFrom externalInputKind""")

    def __init__(self, item: Item) -> None:
        super().__init__(item)
        folder, name = os.path.split(item.path.removesuffix(".jsonl"))
        self.model = ""
        self.thread.header["native_id"] = name
        if os.path.basename(os.path.dirname(folder)) == "subagents":
            self._as_subagent(name.removeprefix("agent-"), os.path.basename(folder))

    def _as_subagent(self, agent: str, session: str) -> None:
        thread, meta = self.thread, {}
        with suppress(OSError, ValueError):
            meta = as_dict(load_file(self.item.path.removesuffix(".jsonl") + ".meta.json"))
        thread.header["native_id"] = agent
        thread.set_parent(session)
        thread.scope = session  # Only now: an agent's id is unique within its session, whose own id has no scope.
        thread.set_parent(as_text(meta.get("parentAgentId")))
        thread.describe(title=meta.get("description"))
        self.model = as_text(as_dict(meta.get("persistedCliFlags")).get("model"))

    def feed(self, record: Json) -> None:
        kind, thread = record.get("type"), self.thread
        id = as_text(record.get("uuid")) or f"{thread.id}:{self.position}"
        parent = record.get("parentUuid", "")
        restarts = not thread.scope and (kind == "user" or record.get("subtype") == "rewind")
        self.enter(id, parent if parent or restarts else "")
        thread.set_time(record.get("timestamp"))
        thread.set_folder(record.get("cwd"))
        thread.describe(branch=record.get("gitBranch"))
        if "forkedFrom" in record and not thread.scope:
            thread.set_forked_from(as_text(as_dict(record["forkedFrom"]).get("sessionId")))
        if kind == "user":
            self._user(id, record)
        elif kind == "assistant":
            self._assistant(id, record)
        elif kind == "tool_result":
            self._results(id, record)
        elif kind == "system":
            self._system(id, record.get("subtype"), as_dict(record.get("systemPayload")))
        else:
            self.reading.note_unknown(kind)

    def _user(self, id: str, record: Json) -> None:
        own = self.thread.scope or record.get("provenance") in (None, "real_user")
        if own and record.get("subtype") in _TYPED_SUBTYPES and record.get("externalInputKind") != "notification":
            shown = as_text(as_dict(record.get("systemPayload")).get("displayText"))
            interrupts = record.get("subtype") == "mid_turn_user_message"
            genai.add_user_message(self.thread, id, shown or record["message"]["parts"], interrupts)

    def _assistant(self, id: str, record: Json) -> None:
        thread, parts = self.thread, as_dict(record.get("message")).get("parts")
        model = as_text(record.get("model")) or self.model
        thread.answer(id, genai.spoken(parts), model)
        if usage := as_dict(record.get("usageMetadata")):
            self.waiting.clear()  # A new reply: earlier calls will get no result now.
            input, cached, output, thoughts, total = (
                as_count(usage.get(f"{key}TokenCount"))
                for key in ("prompt", "cachedContent", "candidates", "thoughts", "total")
            )
            if total == input + output + thoughts:  # Otherwise `thoughts` only estimates a share of the output.
                output += thoughts
            thread.usage(id, model, max(input - cached, 0), output, cached)
        for index, call in enumerate(genai.parts_of(parts, "functionCall")):
            genai.add_call(thread, f"{id}:{index}", call)
            self.expect(as_text(call.get("id") or call.get("name")), f"{id}:{index}")

    def _results(self, id: str, record: Json) -> None:
        outcome = as_dict(record.get("toolCallResult"))
        for index, result in enumerate(genai.parts_of(record["message"]["parts"], "functionResponse")):
            call = self.answered(as_text(result.get("id") or result.get("name")), f"{id}:{index}")
            genai.add_result(self.thread, call, result.get("response"), outcome.get("status"))
        genai.add_user_message(self.thread, f"{id}:said", record["message"]["parts"])

    def _system(self, id: str, subtype: object, payload: Json) -> None:
        """Take titles, summaries, attached files and the parent from a system record. Other subtypes add nothing."""
        thread = self.thread
        if subtype == "custom_title":
            field = "title" if payload.get("titleSource") == "auto" else "name"
            thread.describe(**{field: payload.get("customTitle")})
        elif subtype == "chat_compression":
            for turn in as_list(payload.get("compressedHistory")):
                if text := genai.typed(as_dict(turn).get("parts")):
                    thread.answer(id, between(text, "state_snapshot") or text, kind="summary")
                    break
        elif subtype == "at_command" and (paths := list(filter(None, map(as_text, as_list(payload.get("filesRead")))))):
            thread.call(id, "read_many_files", {}, paths=paths)
        elif subtype == "parent_session" and (parent := as_text(payload.get("parentSessionId"))):
            thread.header["subagent"] = True
            thread.header["parent"] = core.thread_id(self.source, parent)
