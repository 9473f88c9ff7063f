"""Run the command in a real pseudo-terminal, and read its screen as a person would see it."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time

import pyte

ENTER, ESCAPE, TAB, BACKSPACE = "\r", "\x1b", "\t", "\x7f"
UP, DOWN, PAGE_UP, PAGE_DOWN, F1 = "\x1b[A", "\x1b[B", "\x1b[5~", "\x1b[6~", "\x1bOP"
PATIENCE = 60


def ctrl(letter):
    return chr(ord(letter.upper()) - 64)


class Terminal:
    """A program on a terminal of its own. Leaving the `with` block ends it."""

    def __init__(self, command, columns=80, rows=24, **variables):
        self.master, self.slave = pty.openpty()
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.written = b""
        self.resize(columns, rows)
        self.modes = termios.tcgetattr(self.slave)
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            env={**os.environ, "TERM": "xterm-256color", **variables},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    @property
    def lines(self):
        rows = (self.screen.buffer[row] for row in range(self.screen.lines))
        return ["".join(row[column].data for column in range(self.screen.columns)).rstrip() for row in rows]

    @property
    def text(self):
        return "\n".join(self.lines)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def press(self, *keys):
        os.write(self.master, "".join(keys).encode())
        return self

    def read(self, seconds):
        """Take in what the program writes next, and return whether it wrote anything in time."""
        if not select.select([self.master], [], [], seconds)[0]:
            return False
        data = os.read(self.master, 1 << 16)
        self.written += data
        self.stream.feed(data)
        return True

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while True:
            while self.read(0):
                pass
            # The cursor is hidden while a screen is being painted.
            if not self.screen.cursor.hidden and condition():
                return self
            has_ended = self.process.poll() is not None
            assert self.read(0.05) or not has_ended or condition(), f"it ended, showing:\n{self.text}"
            assert time.monotonic() < deadline, f"it still shows:\n{self.text}"

    def shows(self, *texts, without=()):
        return self.until(lambda: all(t in self.text for t in texts) and not any(t in self.text for t in without))

    def ends(self):
        """Wait for the exit status, and check that the terminal is as it was."""
        self.until(lambda: self.process.poll() is not None)
        while self.read(0):
            pass
        assert termios.tcgetattr(self.slave) == self.modes
        assert self.written.rfind(b"\x1b[?1049l") >= self.written.rfind(b"\x1b[?1049h")
        assert self.written.rfind(b"\x1b[?2004l") >= self.written.rfind(b"\x1b[?2004h")
        return self.process.returncode
