"""`mcp --read-only`: what a reader can and cannot reach, here and through the SSH recipe in the manual."""

import asyncio
import getpass
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest
from fastmcp import Client
from fastmcp.client.transports import StdioTransport

from builders import COMMAND, ROOT, Claude, git, repository
from callimachus import core
from callimachus.hosts.server import reader
from callimachus.hosts.server.tools import TOOLS
from loopback_model import LoopbackModel
from mcp_client import ask

CODE = "def retry_webhook(limit):\n    return min(limit, five_attempts)\n"


@pytest.fixture
def diary(home, repo, cli):
    """A project to keep back, beside the shop that is served. Each word that no reader may see begins with `hush`."""
    diary = repository(home / "diary")
    for folder in (repo, diary):
        (folder / "hooks.py").write_text(CODE)
        git(folder, "add", ".")
        git(folder, "commit", "-qm", "Cap the retries")
    (repo / "untracked.py").write_text("def hush_key(): pass\n")
    for name, folder, said in (("work", repo, "five"), ("personal", diary, "hushdiary")):
        log = Claude(home, name, cwd=folder).ask(f"Cap the webhook retries at {said}").edit(folder / "hooks.py", CODE)
        log.run(f"pytest tests/{said}", "1 passed").say(f"The webhook retries stop at {said}. TODO: alert on {said}")
        cli("tag", name, said)
        cli("snapshot", name, "-l", said)
    cli("remember", "decision", "Webhooks of hushdiary are signed", "--project", diary)
    shared = cli("remember", "decision", "Webhook retries stop at five in retry_webhook")["id"]
    cli("remember", "decision", "Webhook retries stop at hushsix in retry_webhook", "--private", "--replaces", shared)
    cli("remember", "gotcha", "The webhook vendor is hushvendor", "--private")
    cli("remember", "rule", "Mention hushglobal with webhook retries", "--global")
    cli("config", "set", "memory.share", "false")
    cli("remember", "gotcha", "The webhook retries are hushunpublished")
    return diary


def read(only, *calls, meta=None):
    """The text of each call's result or error, with a call given as a tool's name and its arguments."""

    async def session(client):
        return [(await client.call_tool(*call, meta=meta, raise_on_error=False)).content[0].text for call in calls]

    return ask(session, read_only=True, only=[str(folder) for folder in only])


def every_call(cli, thread, project):
    """Calls of each tool that a reader has, aimed at one thread and one project."""
    snapshot = next(each["id"] for each in cli("snapshots")["results"] if each["thread"] == cli("cat", thread)["id"])
    given = dict.fromkeys(("query", "proposal"), "webhook retries")
    given |= {"task": "pytest", "path": "hooks.py", "snapshot_id": snapshot}
    calls = [("threads_for_file", {"path": str(project / "hooks.py"), **more}) for more in ({}, {"line": 2})]
    calls.append(("threads_for_file", {"path": "hooks.py", "symbol": "retry_webhook", "project": str(project)}))
    for tool in ask(lambda client: client.list_tools(), read_only=True):
        takes = tool.input_schema["properties"]
        for aim in ({}, {"project": str(project)}, {"project": project.name}, {"thread_id": thread}):
            if aim.keys() <= takes.keys():
                calls.append((tool.name, {name: given[name] for name in given if name in takes} | aim))
    return calls


def test_nothing_that_writes_or_spends_is_offered_or_asked_for(repo):
    async def offered(client):
        tools, prompts = await client.list_tools(), await client.list_prompts()
        texts = [client.instructions, *(tool.description for tool in tools)]
        for prompt in prompts:
            arguments = {argument.name: "x" for argument in prompt.arguments}
            texts.append((await client.get_prompt(prompt.name, arguments)).messages[0].content.text)
        return {tool.name for tool in tools}, " ".join(texts)

    names, words = ask(offered, read_only=True)
    assert names == reader.TOOLS
    assert not [name for name in names if TOOLS[name].writes or TOOLS[name].calls_model]
    assert "read-only" in words
    assert not re.search(r"(?i)record|\blearn", words)
    assert ask(offered, lean=True, read_only=True)[0] == {name for name in names if TOOLS[name].lean}
    for refusal in read([], *((name, {"text": "x"}) for name in TOOLS.keys() - names)):
        assert "Unknown tool" in refusal


def test_a_reader_gets_the_served_threads_and_shared_facts_and_leaves_no_mark(diary, repo, cli):
    def kept():
        files = [path for folder in (core.data_dir(), repo, diary) for path in folder.rglob("*") if path.is_file()]
        return {path: path.read_bytes() for path in files if path.parent.name != "locks"}

    calls = every_call(cli, "work", repo)
    with LoopbackModel({}) as model:
        model.use()
        before = kept()
        answers = read([repo], *calls)
        assert (kept(), model.requests) == (before, [])
    assert "hush" not in "".join(answers)
    telling = {name for (name, _), answer in zip(calls, answers, strict=True) if "five" in answer}
    assert telling >= reader.TOOLS - {"list_projects", "linked_commits", "recurring_issues"}
    assert all('"native_id":"work"' in answer for answer in answers[:3])
    [memory] = ask(lambda client: client.read_resource("callimachus://memory"), read_only=True)
    assert "stop at five" in memory.text
    assert "hush" not in memory.text
    assert "hushsix" in cli.run("memory").out, "the owner's own view is as it was"


def test_no_argument_reaches_a_project_that_is_not_served(diary, repo, cli):
    calls = [*every_call(cli, "personal", diary), ("search_threads", {"query": "webhook hushdiarx"})]
    calls += [("project_memory", {"project": text}) for text in ("../diary", "~/diary", f"{repo}/../diary")]
    meta = {"x-codex-turn-metadata": {"workspaces": {str(diary): {}}}}
    assert "hushdiary" not in "".join(read([repo], *calls, meta=meta))
    assert "diary" not in read([repo], ("list_projects", {}))[0]
    assert "hushdiary" in read([repo, diary], ("project_memory", {}), meta=meta)[0]
    assert "hushdiary" in read([], ("get_thread", {"thread_id": "personal"}))[0]
    uri = f"callimachus://memory/{quote(str(diary), safe='')}"
    with pytest.raises(Exception, match="is served here"):
        ask(lambda client: client.read_resource(uri), read_only=True, only=[str(repo)])


def test_serving_everything_leaves_out_what_is_excluded_or_has_no_history(diary, home, cli):
    quiet = repository(home / "quiet")
    cli("config", "set", "memory.share", "true")
    cli("remember", "decision", "Webhooks are hushquiet", "--project", quiet)
    calls = [*every_call(cli, "personal", diary), ("project_memory", {"project": str(quiet)})]
    cli("config", "set", "exclude.projects", diary)
    assert "hush" not in "".join(read([], *calls, meta={"x-codex-turn-metadata": {"workspaces": [str(quiet)]}}))


@pytest.mark.skipif(sys.platform == "win32", reason="it makes a symbolic link")
def test_only_tracked_files_are_opened_and_the_refusal_tells_nothing(diary, repo):
    (repo / "link.py").symlink_to(diary / "hooks.py")
    git(repo, "add", "link.py")
    paths = ["untracked.py", "absent.py", "link.py", "../diary/hooks.py", str(diary / "hooks.py"), ".git/HEAD", "*.py"]
    for more in ({"line": 1}, {"symbol": "hush_key"}):
        for refusal in read([repo], *(("threads_for_file", {"path": path, **more}) for path in paths)):
            assert "is not a tracked file of a served project" in refusal


def test_a_wrong_project_stops_the_server_from_starting(repo, cli):
    assert "no project is called shpo" in cli.run("mcp", "--read-only", "--project", "shpo").err
    assert "goes with --read-only" in cli.run("mcp", "--project", ".").err


class Sshd:
    """OpenSSH's server on loopback, for the user who runs the tests, with keys and settings of its own."""

    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.tools = os.pathsep.join([str(Path(program).parent), os.environ["PATH"]])
        for key in ("host", "reader"):
            keygen = shutil.which("ssh-keygen", path=self.tools)
            subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        variables = " ".join(f'"{name}={os.environ[name]}"' for name in ("HOME", "CALLIMACHUS_HOME"))
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/authorized_keys\n"
            f"PidFile none\nStrictModes no\nPermitUserRC no\nAuthenticationMethods publickey\nSetEnv {variables}\n"
        )
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{self.port} {(folder / 'host.pub').read_text()}")
        (folder / "ssh_config").write_text(
            f"HostName 127.0.0.1\nPort {self.port}\nIdentityFile {folder}/reader\nIdentitiesOnly yes\n"
            f"IdentityAgent none\nUserKnownHostsFile {folder}/known_hosts\n"
        )

    def start(self):
        command = [self.program, "-D", "-e", "-f", self.folder / "sshd_config"]
        checked = subprocess.run([*command, "-t"], capture_output=True, text=True)
        if missing := re.search(r"Missing privilege separation directory: (\S+)", checked.stderr):
            os.makedirs(missing[1], 0o755)  # Only root is asked for it. A system's service would make it at boot.
        process = subprocess.Popen(command)
        while process.poll() is None:
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", self.port)):
                return process
            time.sleep(0.05)
        pytest.fail(f"sshd did not start: {checked.stderr}")


@pytest.fixture
def sshd(tmp_path):
    program = os.environ.get("TEST_SSHD") or shutil.which("sshd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not program or sys.platform == "win32":
        pytest.skip("install OpenSSH's server, or set TEST_SSHD to its sshd")
    server = Sshd(program, core.private_dir(tmp_path / "ssh"))
    with server.start() as process:
        yield server
        process.terminate()


def test_the_manuals_recipe_through_a_real_sshd(diary, repo, sshd, tmp_path):
    recipe = (ROOT / "docs/mcp.md").read_text("utf-8").partition("### Over SSH")[2]
    line, entry = re.findall(r"(?s)```\w*\n(.*?)```", recipe)[:2]
    installed = tmp_path / "callimachus"  # sshd starts it in the account's real home, which no test may look at.
    installed.write_text(f'#!/bin/sh\ncd "$HOME" && exec {shlex.join(COMMAND)} "$@"\n')
    installed.chmod(0o755)
    line = line.replace("/home/ada/.local/bin/callimachus", str(installed))
    line = line.replace("/home/ada/shop", shlex.quote(str(repo)))
    line = line.replace("READERS_PUBLIC_KEY", (sshd.folder / "reader.pub").read_text().split()[1])
    (sshd.folder / "authorized_keys").write_text(line)
    server = json.loads(entry.replace("ada@", f"{getpass.getuser()}@"))["mcpServers"]["ada"]
    ssh = shutil.which(server["command"], path=sshd.tools)
    arguments = ["-F", str(sshd.folder / "ssh_config"), *server["args"]]

    async def session(*asked_for):
        async with Client(StdioTransport(ssh, [*arguments, *asked_for], keep_alive=False)) as client:
            found = await client.call_tool("search_threads", {"query": "webhook"})
            memory = await client.call_tool("project_memory", {})
            refused = await client.call_tool("record_decision", {"text": "Retry for ever"}, raise_on_error=False)
            return (
                [hit["native_id"] for hit in found.structured_content["results"]],
                [fact["text"] for fact in memory.structured_content["decisions"]],
                refused.is_error,
            )

    expected = (["work"], ["Webhook retries stop at five in retry_webhook"], True)
    assert asyncio.run(session()) == expected
    assert asyncio.run(session(str(installed), "mcp")) == expected, "the reader's own command is ignored"
