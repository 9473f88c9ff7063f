#!/usr/bin/env python3
"""Write a synthetic home folder of Claude Code and Codex transcripts, for benchmarks.

    make_history.py HOME --megabytes 200
    make_history.py HOME --threads 50000 --projects 2000

Words follow a Zipf law, thread lengths are heavy-tailed, and most bytes are tool
output and record metadata. The same arguments give the same files. HOME/truth.json
lists planted phrases with the thread that holds each, sample queries, and totals.
It measures speed and completeness; it says nothing about ranking quality.
With --threads, each thread is one turn. With --projects, every other project is a
git repository in HOME/code, and the folders of the rest are gone.
"""

import argparse
import itertools
import json
import random
import subprocess
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

COMMON = (
    "the to a and is in of it for that this with on not we be i you are as file test error now "
    "run let so but from when if use can code fix check need add should function build change "
    "return value type config update data user server request import line call path failed "
    "database query cache index token module branch commit deploy timeout retry schema migration"
).split()
SYLLABLES = [c + v for c in "bdfghklmnprstvz" for v in "aeiou"]
PROJECTS = [f"/home/dev/project{n}" for n in range(12)]
START = datetime(2026, 1, 5, tzinfo=UTC)

Record = dict[str, Any]


@dataclass
class Step:
    """One model call: what it said, the command it ran and that command's output."""

    said: str
    command: str
    output: str


@dataclass
class Turn:
    prompt: str
    steps: list[Step]
    answer: str


class Writer:
    """Seeded source of prose, tool output and ids."""

    def __init__(self, seed: int) -> None:
        self.rng = rng = random.Random(seed)
        rare = ("".join(rng.choices(SYLLABLES, k=rng.randint(2, 4))) for _ in range(150_000))
        self.vocabulary = list(dict.fromkeys([*COMMON, *rare]))
        ranks = range(len(self.vocabulary))
        self.weights = list(itertools.accumulate(1 / (rank + 2.7) ** 1.07 for rank in ranks))
        self.lines = [self.code_line() for _ in range(200_000)]

    def words(self, count: int) -> list[str]:
        return self.rng.choices(self.vocabulary, cum_weights=self.weights, k=count)

    def prose(self, median_words: int) -> str:
        count = 3 + int(median_words * self.rng.lognormvariate(0, 0.8))
        return " ".join(self.words(count)).capitalize() + "."

    def code_line(self) -> str:
        a, b, c, d, e = self.words(5)
        number = self.rng.randint(1, 900)
        return self.rng.choice(
            [
                f"    {a}_{b} = self.{c}{d.title()}({e}, {number})",
                f"src/{a}/{b}.py:{number}: {c} {d} {e}",
                f"        # {a} {b} {c} {d} {e}",
                f"tests/test_{a}.py::test_{b}_{c} PASSED",
            ]
        )

    def output(self) -> str:
        count = 1 + min(1500, int(14 * self.rng.lognormvariate(0, 1.4)))
        return "\n".join(self.rng.choices(self.lines, k=count))

    def new_id(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def turns(self) -> list[Turn]:
        count = 1 + min(300, int(4 * self.rng.lognormvariate(0, 1.1)))
        return [self.turn() for _ in range(count)]

    def turn(self, mean_steps: float = 6) -> Turn:
        steps = [
            Step(self.prose(15), "grep -rn {} src/{}.py".format(*self.words(2)), self.output())
            for _ in range(int(self.rng.expovariate(1 / mean_steps)))
        ]
        return Turn(self.prose(22), steps, self.prose(110))


def clock(start: datetime) -> Iterator[str]:
    for tick in itertools.count():
        yield (start + timedelta(seconds=7 * tick)).strftime("%Y-%m-%dT%H:%M:%S.000Z")


def claude_records(writer: Writer, thread: str, cwd: str, start: datetime, turns: list[Turn]) -> Iterator[Record]:
    times, parent = clock(start), None
    usage = {
        "input_tokens": 10,
        "output_tokens": 100,
        "cache_read_input_tokens": 20_000,
        "cache_creation_input_tokens": 500,
    }

    def record(role: str, message: Record, **extra: Any) -> Record:
        nonlocal parent
        previous, parent = parent, writer.new_id()
        return {
            "parentUuid": previous,
            "isSidechain": False,
            "userType": "external",
            "cwd": cwd,
            "sessionId": thread,
            "version": "2.1.0",
            "gitBranch": "main",
            "type": role,
            "message": {"role": role, **message},
            "uuid": parent,
            "timestamp": next(times),
            **extra,
        }

    def reply(*blocks: Record) -> Iterator[Record]:
        # One line a block, each repeating the call's id and usage.
        call = writer.new_id().replace("-", "")
        for block in blocks:
            message = {"id": f"msg_{call}", "model": "claude-sonnet-4-5", "usage": usage}
            yield record("assistant", {**message, "content": [block]}, requestId=f"req_{call}")

    for turn in turns:
        yield record("user", {"content": turn.prompt})
        for step in turn.steps:
            tool = f"toolu_{writer.new_id()}"
            yield from reply(
                {"type": "text", "text": step.said},
                {"type": "tool_use", "id": tool, "name": "Bash", "input": {"command": step.command}},
            )
            result = {"type": "tool_result", "tool_use_id": tool, "content": step.output}
            raw = {"stdout": step.output, "stderr": "", "interrupted": False}
            yield record("user", {"content": [result]}, toolUseResult=raw)
        yield from reply({"type": "text", "text": turn.answer})


def codex_records(writer: Writer, thread: str, cwd: str, start: datetime, turns: list[Turn]) -> Iterator[Record]:
    times, calls = clock(start), itertools.count(1)
    usage = {"input_tokens": 20_010, "cached_input_tokens": 20_000, "output_tokens": 100, "total_tokens": 20_110}

    def record(kind: str, **payload: Any) -> Record:
        return {"timestamp": next(times), "type": kind, "payload": payload}

    def message(role: str, text: str) -> Iterator[Record]:
        # Each message is logged twice: as a model item and as a display event.
        part, event = ("input", "user") if role == "user" else ("output", "agent")
        content = [{"type": f"{part}_text", "text": text}]
        yield record("response_item", type="message", role=role, content=content)
        yield record("event_msg", type=f"{event}_message", message=text)

    def token_count() -> Record:
        so_far = next(calls)
        total = {name: count * so_far for name, count in usage.items()}
        info = {"total_token_usage": total, "last_token_usage": usage}
        return record("event_msg", type="token_count", info=info)

    yield record("session_meta", id=thread, timestamp=next(times), cwd=cwd, source="cli")
    for turn in turns:
        yield record("turn_context", cwd=cwd, model="gpt-5-codex")
        yield from message("user", turn.prompt)
        for step in turn.steps:
            call = {"call_id": f"call_{writer.new_id()}"}
            arguments = json.dumps({"cmd": step.command})
            yield from message("assistant", step.said)
            yield record("response_item", type="function_call", name="exec_command", arguments=arguments, **call)
            yield record("response_item", type="function_call_output", output=step.output, **call)
            yield token_count()
        yield from message("assistant", turn.answer)
        yield token_count()


def plant(writer: Writer, turns: list[Turn], number: int) -> tuple[str, str]:
    """Put a word that stands nowhere else into a prompt, an answer or an error line."""
    word = "qx" + "".join(writer.rng.choices(SYLLABLES, k=5)) + "j"
    turn = writer.rng.choice(turns)
    place = ("prompt", "answer", "error")[number % 3]
    if place == "error" and turn.steps:
        turn.steps[-1].output += f"\nValueError: unknown ledger {word}"
        return word, place
    if place == "prompt":
        turn.prompt += f" See {word}."
        return word, place
    turn.answer += f" See {word}."
    return word, "answer"


def make_projects(home: Path, count: int) -> list[str]:
    """Name this many project folders, and make every other one a repository with a remote."""
    folders = [home.resolve() / "code" / f"project{number}" for number in range(count)]
    for folder in folders[::2]:
        subprocess.run(["git", "init", "--quiet", "--template=", folder], check=True)
        with (folder / ".git/config").open("a", encoding="utf-8") as config:
            config.write(f'[remote "origin"]\n\turl = https://example.com/dev/{folder.name}.git\n')
    return [folder.as_posix() for folder in folders]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--threads", type=int, help="write this many short threads, whatever their size")
    parser.add_argument("--projects", type=int, help="spread the threads over this many projects")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.home.exists() and any(args.home.iterdir()):
        parser.error(f"{args.home} is not empty")

    writer = Writer(args.seed)
    planted: list[Record] = []
    size = lines = model_calls = 0
    projects = make_projects(args.home, args.projects) if args.projects else PROJECTS
    while len(planted) < args.threads if args.threads else size < args.megabytes * 1_000_000:
        thread, cwd = writer.new_id(), writer.rng.choice(projects)
        turns = [writer.turn(mean_steps=1.5)] if args.threads else writer.turns()
        start = START + timedelta(minutes=writer.rng.randrange(300 * 24 * 60))
        word, place = plant(writer, turns, len(planted))
        if writer.rng.random() < 0.7:
            source, records = "claude-code", claude_records(writer, thread, cwd, start, turns)
            path = f".claude/projects/{cwd.replace('/', '-')}/{thread}.jsonl"
        else:
            source, records = "codex", codex_records(writer, thread, cwd, start, turns)
            path = f".codex/sessions/{start:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{thread}.jsonl"
        text = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
        (args.home / path).parent.mkdir(parents=True, exist_ok=True)
        size += (args.home / path).write_text(text, encoding="utf-8")
        lines += text.count("\n")
        model_calls += sum(1 + len(turn.steps) for turn in turns)
        planted.append({"word": word, "in": place, "native_id": thread, "source": source, "path": path})

    truth = {
        "threads": len(planted),
        "bytes": size,
        "lines": lines,
        "output_tokens": 100 * model_calls,
        "projects": projects,
        "short_queries": [" ".join(writer.rng.sample(writer.vocabulary[22:4000], 2)) for _ in range(50)],
        "long_queries": [" ".join(writer.words(12)) for _ in range(50)],
        "planted": planted,
    }
    (args.home / "truth.json").write_text(json.dumps(truth, indent=1), encoding="utf-8")
    print(f"{len(planted)} threads, {lines} lines, {size / 1e6:.0f} MB in {args.home}")


if __name__ == "__main__":
    main()
