"""Do what the keys ask for on a thread of its own, so that searching never holds up typing.

Requests are handled in the order of the keys, and a screen is drawn only once none is waiting. So a result for an
earlier query can never replace that of a later one, and Enter always acts on the results of all that was typed.
"""

from __future__ import annotations

import queue
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple, Protocol

import apsw

from callimachus import core, sources
from callimachus.cli.picker import clipboard, screen
from callimachus.cli.picker.browser import Browser
from callimachus.cli.picker.cells import Line
from callimachus.cli.picker.screen import Agent, Size
from callimachus.indexing.recovery import explain
from callimachus.search.semantic import model
from callimachus.store import vectors
from callimachus.threads import conversation
from callimachus.threads.conversation import Conversation

_PAUSE = 0.3
"""Seconds without a key, after which the thorough search runs."""

Request = Callable[["Worker"], None]


class Choice(NamedTuple):
    """The thread to carry on with, and the agent to hand it to if that is not its own."""

    thread: str
    agent: str | None


class Display(Protocol):
    """What the worker needs of the terminal. Each may be called from any thread."""

    def show(self, lines: list[Line]) -> None: ...
    def send(self, control_sequence: str) -> None: ...
    def read(self, thread: Conversation) -> None: ...
    def finish(self, outcome: Choice | BaseException | None) -> None: ...


class Worker:
    """Only `ask`, `start` and `stop` are for other threads. The other public methods are requests."""

    def __init__(
        self, browser: Browser, display: Display, check: Callable[[Choice], None], *, hybrid: bool | None
    ) -> None:
        """`check` raises a Failure for a choice that cannot be acted on. `hybrid` is as for a search."""
        self.browser = browser
        self._display, self._check = display, check
        self._requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="picker")
        self._is_over = False
        self._size = Size(0, 0)
        self._view: Literal["threads", "help", "agents"] = "threads"
        self._position = 0
        """In the help or among the agents."""
        self._agents: list[Agent] = []
        self._message: str | None = None
        self._model: Literal["unwanted", "wanted", "loading", "ready"] = "unwanted"
        self._hybrid = hybrid
        if hybrid or (hybrid is None and vectors.model_in_use()):
            self._model = "wanted"

    def ask(self, request: Request) -> None:
        """Have something done after all that was asked before."""
        self._requests.put(request)

    def start(self) -> None:
        """Begin to handle requests."""
        self._thread.start()

    def stop(self) -> None:
        """End the thread, and any search that it is in."""
        self._is_over = True
        self.ask(lambda worker: None)
        if self._thread.is_alive():
            self.browser.db.interrupt()
            self._thread.join()

    def resize(self, size: Size) -> None:
        """Draw at this size from now on."""
        self._size = size

    def say(self, message: str | None) -> None:
        """Show a line in place of the keys, or with None show them again."""
        self._message = message

    def type(self, text: str) -> None:
        """Search for this text, and go back to the list if something else was shown."""
        self._view = "threads"
        self.browser.type(text)

    def move(self, rows: int) -> None:
        """Go up or down in whatever is shown."""
        if self._view == "threads":
            self.browser.move(rows)
            return
        last = len(self._agents) - 1
        if self._view == "help":
            last = len(screen.help_lines(self._size.width)) - max(1, self._size.height - 2)
        self._position = max(0, min(self._position + rows, last))

    def scroll(self, lines: int = 0, pages: int = 0) -> None:
        """Scroll the preview or, where none is shown, move through what is."""
        room = screen.layout(self._size)
        if self._view != "threads" or not room.preview.height:
            self.move(lines + pages * room.body.height)
        elif preview := self.browser.preview(*room.preview):
            preview.scroll(lines + pages * (room.preview.height - 2))

    def switch_project(self) -> None:
        """Show this project or all."""
        self._view = "threads"
        self.browser.switch_project()

    def next_agent(self) -> None:
        """Show the next agent."""
        self._view = "threads"
        self.browser.next_agent()

    def help(self) -> None:
        """Show the keys, or put them away."""
        self._view, self._position = "threads" if self._view == "help" else "help", 0

    def back(self) -> None:
        """Go back to the list, or from there leave."""
        if self._view == "threads":
            self._finish(None)
        self._view = "threads"

    def enter(self) -> None:
        """Resume the selected thread, or hand it to the selected agent."""
        view, self._view = self._view, "threads"
        if view != "help":
            choice = Choice(self.browser.chosen().id, self._agents[self._position].name if view == "agents" else None)
            self._check(choice)
            self._finish(choice)

    def hand_over(self) -> None:
        """Offer the other agents that can take the selected thread, the installed ones first."""
        own = self.browser.chosen().source
        others = [source for source in sources.SOURCES.values() if source.start and source.name != own]
        agents = [Agent(source.name, bool(shutil.which(source.start[0]))) for source in others]
        self._agents = sorted(agents, key=lambda agent: not agent.installed)
        self._view, self._position = "agents", 0

    def read(self) -> None:
        """Show all that was said in the selected thread."""
        self._display.read(conversation.read(self.browser.db, self.browser.chosen().number, tools=False))

    def star(self) -> None:
        """Star the selected thread, or take its star away."""
        self._view = "threads"
        self.browser.star()

    def copy(self) -> None:
        """Copy the selected thread's id."""
        self._view = "threads"
        id = self.browser.chosen().id
        if clipboard.copy(id):
            self.say(f"Copied {id}.")
        else:
            self._display.send(clipboard.terminal_request(id))
            self.say(f"Asked the terminal to copy {id}.")

    def _finish(self, outcome: Choice | BaseException | None) -> None:
        self._is_over = True
        self._display.finish(outcome)

    def _run(self) -> None:
        try:
            while not self._is_over:
                try:
                    request = self._requests.get(timeout=_PAUSE if self._needs_settling() else None)
                except queue.Empty:
                    request = Worker._settle
                self._handle(request)
                if self._requests.empty() and self._size.height and not self._is_over:
                    self._draw()
        except BaseException as error:  # The main thread raises it, once the terminal is restored.
            self._finish(error)

    def _handle(self, request: Request) -> None:
        try:
            request(self)
        except core.DAMAGE:
            raise
        except (core.Failure, OSError, apsw.Error) as error:
            message = explain(error)
            self.say(f"{message[:1].upper()}{message[1:]}.")

    def _draw(self) -> None:
        with self.browser.db:  # One snapshot, whatever an indexer commits meanwhile.
            self.browser.catch_up()
            if self._view == "help":
                lines = screen.helping(self._size, self._position)
            elif self._view == "agents" and (row := self.browser.selected):
                lines = screen.handing_over(self._size, row.thread.title, self._agents, self._position)
            else:
                lines = screen.browsing(self.browser, self._size, self._message)
        self._display.show(lines)

    def _needs_settling(self) -> bool:
        return self._view == "threads" and self.browser.has_query and not self.browser.is_settled

    def _settle(self) -> None:
        """Run the thorough search. It is dropped if a key came meanwhile, which was meant for the list as it was."""
        if self._model == "wanted":
            self._model = "loading"
            threading.Thread(target=self._load_model, name="model").start()
        self.browser.is_settled = True  # Also if it fails, or it would be tried at every pause.
        with self.browser.db:
            self.browser.catch_up()
            ranked = self.browser.search_thoroughly(hybrid=self._hybrid if self._model == "ready" else False)
            if self._requests.empty():
                self.browser.settle(ranked)
                self.say(self._message or ranked.notice)
            else:
                self.browser.is_settled = False

    def _load_model(self) -> None:
        with suppress(core.Failure):  # The search meets the same fault, and shows it.
            model.load()
        self.ask(Worker._use_model)

    def _use_model(self) -> None:
        self._model = "ready"
        self.browser.is_settled = False
