"""The picker's terminal: the line that is typed in, the keys, and painting what the worker has drawn."""

from __future__ import annotations

import asyncio
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from prompt_toolkit.application import Application, in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import BufferControl, HSplit, Layout, UIContent, UIControl, Window
from prompt_toolkit.layout.processors import BeforeInput
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.styles import Style

from callimachus.cli import pager, style, transcript
from callimachus.cli.picker.browser import Browser
from callimachus.cli.picker.cells import Line
from callimachus.cli.picker.screen import Size
from callimachus.cli.picker.worker import Choice, Request, Worker
from callimachus.threads.conversation import Conversation

_LONGEST_PASTE = 10_000
_ESCAPE_WAIT = 0.05
"""Seconds for which Esc may still turn out to be the start of another key."""
_ECHO_WAIT = 0.04
"""Seconds for which a typed letter waits to be painted together with its results."""

_REQUESTS: dict[str, Request] = {
    "enter": Worker.enter,
    "escape": Worker.back,
    "f1": Worker.help,
    "tab": Worker.switch_project,
    "c-g": Worker.next_agent,
    "c-r": Worker.read,
    "c-s": Worker.star,
    "c-y": Worker.copy,
    "c-o": Worker.hand_over,
    "up": partial(Worker.move, rows=-1),
    "c-p": partial(Worker.move, rows=-1),
    "down": partial(Worker.move, rows=1),
    "c-n": partial(Worker.move, rows=1),
    "s-up": partial(Worker.scroll, lines=-1),
    "s-down": partial(Worker.scroll, lines=1),
    "pageup": partial(Worker.scroll, pages=-1),
    "pagedown": partial(Worker.scroll, pages=1),
}
# These are the terminal's own colours, so they suit a light theme too. Nothing is told by colour alone.
_STYLES = {
    "prompt": "bold ansicyan",
    "pointer": "bold ansicyan",
    "selected": "bold reverse",
    "title": "bold",
    "match": "bold underline ansicyan",
    "faint": "ansibrightblack",
    "star": "ansiyellow",
    "key": "bold",
    "message": "bold ansiyellow",
    "you": "bold ansigreen",
    "agent": "bold ansiblue",
    "tool": "ansimagenta",
}


class _Canvas(UIControl):
    """Shows the worker's last lines, and tells it when the room for them changes."""

    def __init__(self, resized: Callable[[Size], None]) -> None:
        self.lines: list[Line] = []
        self._resized = resized
        self._size = Size(0, 0)

    def create_content(self, width: int, height: int) -> UIContent:
        if self._size != (width, height):
            self._size = Size(width, height)
            self._resized(self._size)
        lines = self.lines
        return UIContent(lambda number: list(lines[number]), len(lines), show_cursor=False)


class _Application(Application[Choice | None]):
    """Paints once for a key, and not twice, if the worker answers it quickly. A painting costs a third of a search."""

    _timer: asyncio.TimerHandle | None = None

    def invalidate(self) -> None:
        if self.loop and not self._timer:
            self._timer = self.loop.call_later(_ECHO_WAIT, self.paint)

    def paint(self) -> None:
        """Paint without waiting. Call it on the application's own thread."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        super().invalidate()


class Terminal:
    """One run of the picker. However it ends, the terminal is left as it was found."""

    def __init__(self, browser: Browser, text: str, check: Callable[[Choice], None], *, hybrid: bool | None) -> None:
        self.worker = Worker(browser, self, check, hybrid=hybrid)
        self.typed = Buffer(document=Document(text), multiline=False, on_text_changed=lambda _: self._search())
        self._canvas = _Canvas(lambda size: self.worker.ask(partial(Worker.resize, size=size)))
        query = BufferControl(self.typed, input_processors=[BeforeInput("Search: ", "class:prompt")])
        self._app = _Application(
            Layout(HSplit([Window(query, height=1), Window(self._canvas)])),
            style=Style.from_dict(_STYLES),
            include_default_pygments_style=False,
            key_bindings=self._keys(),
            full_screen=True,
            color_depth=ColorDepth.ANSI_COLORS_ONLY if style.coloured() else ColorDepth.MONOCHROME,
            max_render_postpone_time=None,
        )
        self._app.ttimeoutlen = self._app.timeoutlen = _ESCAPE_WAIT
        self._signal: int | None = None
        self._search()

    def run(self) -> Choice | None:
        """Show the picker until a thread is chosen, or the user leaves."""
        try:
            return self._app.run(pre_run=self._start, set_exception_handler=False)
        except EOFError:  # The terminal has gone.
            return None
        finally:
            self.worker.stop()
            if self._signal:
                signal.signal(self._signal, signal.SIG_DFL)
                os.kill(os.getpid(), self._signal)

    def show(self, lines: list[Line]) -> None:
        """Paint these lines below the query."""
        self._canvas.lines = lines
        self._soon(self._app.paint)

    def send(self, control_sequence: str) -> None:
        """Write to the terminal itself, between two paintings."""

        def write() -> None:
            self._app.output.write_raw(control_sequence)
            self._app.output.flush()

        self._soon(write)

    def read(self, thread: Conversation) -> None:
        """Give the terminal to the pager, and take it back."""
        self._soon(lambda: self._app.create_background_task(self._page(thread)))

    def finish(self, outcome: Choice | BaseException | None) -> None:
        """Have `run` return a choice, or raise an error."""

        def leave() -> None:
            if self._app.is_done or not self._app.is_running:
                return
            if isinstance(outcome, BaseException):
                self._app.exit(exception=outcome)
            else:
                self._app.exit(result=outcome)

        self._soon(leave)

    def _soon(self, action: Callable[[], object]) -> None:
        if loop := self._app.loop:
            with suppress(RuntimeError):  # The loop has just closed.
                loop.call_soon_threadsafe(action, context=self._app.context)

    async def _page(self, thread: Conversation) -> None:
        try:
            async with in_terminal():
                pager.page(transcript.lines(thread), stay=True)
                if not pager.can_stay():
                    await self._any_key()
        except Exception as error:
            self.finish(error)

    async def _any_key(self) -> None:
        pressed, keyboard = asyncio.Event(), self._app.input

        def take() -> None:
            if keyboard.read_keys() or keyboard.flush_keys() or keyboard.closed:
                pressed.set()

        with keyboard.raw_mode(), keyboard.attach(take):
            print(style.dim("Press any key to go back."), flush=True)
            await pressed.wait()

    def _start(self) -> None:
        self.worker.start()

        def leave(number: int) -> None:
            self._signal = number
            self.finish(None)

        if sys.platform != "win32":
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
                asyncio.get_running_loop().add_signal_handler(number, leave, number)

    def _ask(self, request: Request) -> None:
        def answer_key(worker: Worker) -> None:
            worker.say(None)
            request(worker)

        self.worker.ask(answer_key)

    def _search(self) -> None:
        self._ask(partial(Worker.type, text=self.typed.text))

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        def asking(request: Request) -> Callable[[KeyPressEvent], None]:
            return lambda event: self._ask(request)

        for key, request in _REQUESTS.items():
            keys.add(key)(asking(request))
        nothing_typed = Condition(lambda: not self.typed.text)
        keys.add("?", filter=nothing_typed)(asking(Worker.help))
        keys.add("c-d", filter=nothing_typed)(lambda event: self.finish(None))
        keys.add("c-c")(lambda event: self.finish(KeyboardInterrupt()))
        keys.add("c-z")(lambda event: event.app.suspend_to_background())
        keys.add(Keys.SIGINT)(lambda event: self.finish(KeyboardInterrupt()))
        keys.add(Keys.BracketedPaste)(lambda event: self.typed.insert_text(style.one_line(event.data, _LONGEST_PASTE)))
        return keys
