"""Runs the command at a pseudo-terminal, as a person would."""

import contextlib
import fcntl
import os
import pty
import struct
import termios
import threading

from harness.waiting import wait_until


class Terminal:
    def __init__(self, home, *args):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 160, 0, 0))
        streams = {"stdin": slave, "stdout": slave, "stderr": slave}
        self.process = home.spawn(*args, env={"TERM": "xterm"}, **streams)
        os.close(slave)
        self._bytes, self._seen = b"", 0
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with contextlib.suppress(OSError):
            while chunk := os.read(self._master, 4096):
                self._bytes += chunk

    @property
    def text(self):
        return self._bytes.decode(errors="replace")

    def expect(self, text):
        wait_until(lambda: text in self.text[self._seen :])
        self._seen = self.text.index(text, self._seen) + len(text)

    def answer(self, question, answer):
        self.expect(question)
        os.write(self._master, f"{answer}\n".encode())

    def wait(self):
        status = self.process.wait(120)
        self._reader.join(10)
        os.close(self._master)
        return status
