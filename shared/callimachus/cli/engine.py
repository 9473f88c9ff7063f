"""The `engine` command."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, confirmed
from callimachus.distill.engines import keys, registry, switch, variables
from callimachus.distill.engines.contract import EngineChoice

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes


def engine_options(parser: Parser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        default="status",
        choices=("status", "use", "test", "key", "off"),
        help="show it (the default), choose one, try it, put its key in the keychain, or turn it off",
    )
    parser.add_argument("name", nargs="?", default="", metavar="ENGINE", help=f"use: {', '.join(registry.ENGINES)}")
    parser.add_argument("--model", default="", help="use: the model's name")
    parser.add_argument("--url", default="", help="use: the server's address, if not the usual one")
    parser.add_argument("--command", default="", help="use: the program and its arguments, in quotes")
    parser.add_argument("--key-variable", default="", metavar="NAME", help="use: the variable that holds the key")
    parser.flag("--yes", "use: do not ask")
    parser.flag("--remove", "key: take the key out of the keychain")


def engine(args: Args) -> Output:
    """Show, choose, test or turn off the engine."""
    typed = (args.name, args.model, args.url, args.command, args.key_variable)
    if args.action != "use" and any(typed):
        raise core.BadUsage(f"`engine {args.action}` is about the engine in use", "choose one with `engine use ENGINE`")
    if args.remove and args.action != "key":
        raise core.BadUsage("--remove goes with `engine key`", "leave it out")
    if args.action == "use":
        if not args.name:
            raise core.BadUsage("no engine is named", f"say which engine: {', '.join(registry.ENGINES)}")
        return _use(args, switch.chosen(*typed))
    if args.action == "test":
        return _test()
    if args.action == "key":
        return _key(args)
    if args.action == "off":
        switch.turn_off()
        return Output(switch.status(), list, "The engine and automatic distillation are off. No model is called.")
    status = switch.status()
    how = f"No engine is set, so no model is called. `callimachus engine use` takes {', '.join(registry.ENGINES)}."
    return Output(status, lambda: _status_lines(status), status["problem"] if status["engine"] else how)


def _status_lines(status: switch.EngineStatus) -> Iterator[str]:
    purposes = ", ".join(f"{purpose} {tokens:,}" for purpose, tokens in status["spent_by_purpose"].items())
    spent = f"{status['spent_today']:,} of {status['daily_tokens']:,} tokens"
    if purposes:
        spent += f" ({purposes})"
    distils = "in the background" if status["automatic"] else "only when you ask"
    rows = {
        "Engine": status["engine"],
        "Model": status["model"],
        "Sends to": status["destination"],
        "Key": f"{status['key_variable']}, from the {status['key_source']}" if status["key_source"] else None,
        "Today": spent if status["engine"] or purposes else None,
        "Distils": distils if status["engine"] else None,
    }
    return (f"{style.dim(label.ljust(10))}{style.one_line(value)}" for label, value in rows.items() if value)


def _terms(choice: EngineChoice) -> Iterator[str]:
    """What the user agrees to by choosing an engine."""
    yield style.one_line(f"Your transcripts, with secrets removed, will go to {registry.destination(choice)}.")
    if variable := keys.variable(choice):
        yield f"The key in {variable} goes with them."
    if choice.name == "codex":
        yield "Codex adds the AGENTS.md in its own folder, if you have one, to every call."
    when = "when you or an agent of yours asks for a model"
    if core.setting("distill.auto"):
        when = f"in the background, and {when}"
    yield f"That happens {when}, up to {core.setting('engine.daily_tokens'):,} tokens a day."


def _use(args: Args, choice: EngineChoice) -> Output:
    terms, agreed_before = list(_terms(choice)), switch.agreed(choice)
    if not agreed_before and not confirmed(args, "Use this engine?", terms):
        offer: shapes.EngineOffer = {
            "engine": choice.name,
            "destination": registry.destination(choice),
            "changed": False,
        }
        return Output(offer, lambda: terms, "Nothing was changed. Add --yes to agree to this.")
    switch.turn_on(choice)
    status = switch.status()
    if status["problem"]:
        notice = f"The engine is {choice.name}, but {status['problem']}."
    else:
        notice = f"The engine is {choice.name}. Try it with `callimachus engine test`."
    if choice.key_variable and choice.key_variable not in variables.usual():
        notice += f" If you use Codex, run `callimachus install` again, so that it passes {choice.key_variable} on."
    chosen: shapes.EngineChosen = {**status, "changed": True}
    return Output(chosen, lambda: terms if agreed_before or args.yes else [], notice)


def _test() -> Output:
    started, reply = core.now(), switch.try_out()
    seconds = (core.now() - started) / 1000
    data: shapes.EngineTest = {
        "engine": registry.saved().name,
        "model": reply.model,
        "tokens_spent": reply.tokens,
        "answer": reply.data,
    }
    line = f"The engine works: {style.one_line(reply.model)} answered in {seconds:.1f} s, for {reply.tokens:,} tokens."
    return Output(data, lambda: [line])


def _key(args: Args) -> Output:
    from getpass import getpass

    variable = keys.variable_in_use()
    if args.remove:
        keys.store(variable, None)
        notice = f"{variable} is not in the system's keychain."
    else:
        secret = getpass(f"{variable}: ") if sys.stdin.isatty() else sys.stdin.readline()
        keys.store(variable, secret.strip())
        notice = f"{variable} is in the system's keychain."
    data: shapes.EngineKey = {"key_variable": variable, "stored": not args.remove}
    return Output(data, list, notice)
