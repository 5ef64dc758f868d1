"""A real terminal: a tmux server of the test's own."""

import os
import subprocess
import time

from harness import BUILD


class Terminal:
    def __init__(self, folder, columns=100, rows=24, shell="bash --norc"):
        self._command = [
            "tmux",
            "-u",
            "-f",
            os.devnull,
            "-L",
            f"test-{os.getpid()}-{time.monotonic_ns()}",
        ]
        variables = f"PS1='$ ' PATH={BUILD}:$PATH HISTFILE= LANG=C.UTF-8"
        size = ("-x", columns, "-y", rows)
        self.tmux("new-session", "-d", *size, "-c", folder, f"env -u NO_COLOR {variables} {shell}")
        self.wait_for("$")

    def tmux(self, *arguments):
        return subprocess.check_output([*self._command, *map(str, arguments)], encoding="utf-8")

    def type(self, text, key="Enter"):
        self.tmux("send-keys", "-l", "--", text)
        self.tmux("send-keys", key)

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def wait_for(self, wanted):
        """Text, or a test of the screen."""
        deadline = time.monotonic() + 60
        while not (
            wanted(screen := self.screen())
            if callable(wanted)
            else wanted in (screen := self.screen())
        ):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)
        return screen

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.tmux("kill-server")
