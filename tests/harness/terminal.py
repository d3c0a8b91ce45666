"""Runs dwell's commands as a person does: in a pipe, on a terminal, or under tmux."""

import os
import pty
import select
import shlex
import subprocess
from pathlib import Path
from typing import Any

from . import DWELL, PATIENCE_S
from .cgroup import Cgroup
from .waiting import wait_until


def run_dwell(*arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(DWELL), *map(str, arguments)], capture_output=True, text=True,
                          timeout=PATIENCE_S, **options)


class Terminal:
    """A command that leads a session with a terminal of its own, and ends with its cgroup."""

    def __init__(self, cgroup: Cgroup, *command: object, **options: Any) -> None:
        self._master, slave = pty.openpty()
        self.process = cgroup.start("setsid", "--ctty", *command, stdin=slave, stdout=slave,
                                    stderr=slave, **options)
        os.close(slave)
        self.output = b""
        self._seen = 0

    def _read(self) -> bool:
        if not select.select([self._master], [], [], PATIENCE_S)[0]:
            raise TimeoutError(f"nothing more came after {self.output!r}")
        try:
            self.output += os.read(self._master, 65536)
        except OSError:
            return False
        return True

    def type(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def expect(self, text: str) -> None:
        """Waits for `text` to follow what was expected last."""
        while (found := self.output.find(text.encode(), self._seen)) < 0:
            if not self._read():
                raise EOFError(f"no {text!r} in {self.output!r}")
        self._seen = found + len(text.encode())

    def hang_up(self) -> int:
        os.close(self._master)
        return self.process.wait(PATIENCE_S)

    def finish(self) -> int:
        while self._read():
            pass
        self.process.wait(PATIENCE_S)
        return self.hang_up()


class Tmux:
    """A screen, on a server of its own that ends with its cgroup."""

    def __init__(self, cgroup: Cgroup, directory: Path, *command: object) -> None:
        self._tmux = ["tmux", "-u", "-f", os.devnull, "-S", str(directory / "tmux")]
        afterwards = "echo status=$? $(stty -a | grep -o .icanon); cat"
        script = f"trap : INT; {shlex.join(map(str, command))}; {afterwards}"
        cgroup.start(*self._tmux, "new-session", "-d", "-x", 100, "-y", 30, script,
                     env={"PATH": os.defpath, "LANG": "C.UTF-8"}).wait(PATIENCE_S)

    def call(self, *arguments: object) -> str:
        return subprocess.check_output(self._tmux + list(map(str, arguments)), text=True)

    def screen(self) -> str:
        return self.call("capture-pane", "-p")

    def press(self, *keys: str, until: str) -> str:
        """Returns the screen once it shows `until`."""
        if keys:
            self.call("send-keys", *keys)
        try:
            wait_until(lambda: until in self.screen(), f"the screen shows {until!r}")
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{self.screen()}") from None
        return self.screen()
