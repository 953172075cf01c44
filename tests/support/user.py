"""Someone at a terminal, with a config and a data folder of their own."""

import csv
import io
import json
import os
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

from tests.support.tools import until


class User:
    def __init__(self, home):
        self.home = home
        self.workdir = home / "work"
        self.env = {}
        self.settings = {"workdir": str(self.workdir), "scheduler": "local"}
        self._started = []
        self.configure()

    @property
    def scheduler(self):
        return self.settings["scheduler"]

    def configure(self, **settings):
        self.settings |= settings
        lines = [f"{key} = {json.dumps(value)}" for key, value in self.settings.items()]
        self.write("config/hpcconsole/config.toml", "\n".join(["[clusters.test]", *lines]))

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def define(self, text):
        """Writes the test file in the config folder. HERE stands for the user's folder."""
        return self.write("config/hpcconsole/tests/own.toml", text.replace("HERE", str(self.home)))

    def stand_in(self, name, body):
        """Puts a script ahead of a real program, here and in jobs. $real is the real one."""
        folder = self.home / "bin"
        real = f'real=$(own={shlex.quote(str(folder))}; PATH=${{PATH//"$own:"}}; type -P {name})'
        body = textwrap.dedent(body).replace("HERE", str(self.home))
        self.write(f"bin/{name}", f"#!/bin/bash\n{real}\n{body}\n").chmod(0o755)
        self.env["PATH"] = f"{folder}:{os.environ['PATH']}"

    def start(self, *words, before=(), **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*before, sys.executable, "-m", "hpcconsole", *map(str, words)],
            env=os.environ | self.env,
            cwd=self.home,
            encoding="utf-8",
            errors="replace",
            **pipes | options,
        )
        self._started.append(process)
        return process

    def __call__(self, *words, status=0):
        return self.finish(self.start(*words), status)

    def finish(self, process, status=0):
        out, err = process.communicate(timeout=240)
        assert "Traceback" not in err, err
        assert status is None or process.returncode == status, out + err
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def rows(self, *words):
        return list(csv.DictReader(io.StringIO(self("export", *words).stdout)))

    def results(self, *words):
        return {row["case"]: row for row in self.rows(*words)}

    def statuses(self):
        return {case: row["status"] for case, row in self.results().items()}

    def verdict(self, *words, status=None):
        """Runs one case, and returns its status and reason."""
        self("run", *words, status=status)
        (row,) = self.rows()
        return row["status"], row["reason"]

    def runs(self):
        return sorted((self.home / "data/hpcconsole/runs").glob("[0-9]*"))

    def wait_for(self, case, status):
        return until(
            lambda: self.runs() and (r := self.results().get(case)) and r["status"] == status and r
        )

    def close(self):
        """Ends what the test left: its own processes, and any run that is still going."""
        for process in self._started:
            process.kill()
            process.communicate()
        for folder in self.runs():
            summary = Path(folder, "summary.json")
            if not summary.exists() or not json.loads(summary.read_text())["finished"]:
                self("cancel", folder.name, status=None)
        (self.home / "go").touch()  # frees a waiting command whose runner the test has killed
