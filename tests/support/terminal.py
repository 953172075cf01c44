"""hpcconsole in a real terminal: tmux."""

import os
import shlex
import subprocess
import sys

from tests.support.tools import need, until

HPCCONSOLE = (sys.executable, "-m", "hpcconsole")


class Terminal:
    def __init__(self, user, *words, size=(80, 24), env=(), program=HPCCONSOLE):
        need("tmux")
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-L", f"test-{os.urandom(4).hex()}"]
        command = shlex.join(map(str, ["env", *env, *program, *words]))
        script = f'trap : INT; {command}; echo "exit status $?"; sleep 600'
        subprocess.run(
            [
                *self._tmux,
                "new",
                "-d",
                "-x",
                str(size[0]),
                "-y",
                str(size[1]),
                "bash",
                "-c",
                script,
            ],
            env=os.environ | {"LANG": "C.UTF-8"} | user.env,
            cwd=user.home,
            check=True,
        )

    def text(self, *flags):
        return subprocess.check_output([*self._tmux, "capture-pane", "-pJ", *flags], text=True)

    def expect(self, text, seconds=60):
        try:
            until(lambda: text in self.text(), seconds)
        except AssertionError:
            raise AssertionError(f"{text!r} is not on the screen:\n{self.text()}") from None

    def press(self, *keys):
        subprocess.run([*self._tmux, "send-keys", *keys], check=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        subprocess.run([*self._tmux, "kill-server"], check=False)
