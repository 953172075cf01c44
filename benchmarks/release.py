"""The last release, installed beside today's code, so that both are timed in one run."""

import json
import shutil
import subprocess
import sys
import tempfile

from benchmarks.bench import HERE, PEERS

COMMIT = "a038ba7"
_HOME = PEERS / COMMIT
PYTHON = _HOME / "bin/python"
HPCCONSOLE = _HOME / "bin/hpcconsole"

# Stores the diagnosis that the release itself would have, in its own words.
_DIAGNOSE = """
import json, sys
from dataclasses import asdict
from pathlib import Path
from hpcconsole.runs import fleet, store
folder = Path(sys.argv[1])
run = store.Stored(folder).run
if run.hardware:
    found = asdict(fleet.examine(run, may_retest=False))
    del found["retests"]
    with open(folder / "journal-1.jsonl", "a") as journal:
        print(json.dumps({"e": "findings", **found}), file=journal)
"""


def install():
    if HPCCONSOLE.exists():
        return
    archive = subprocess.run(
        ["git", "archive", COMMIT], cwd=HERE.parent, check=True, stdout=subprocess.PIPE
    )
    subprocess.run([sys.executable, "-m", "venv", _HOME], check=True)
    with tempfile.TemporaryDirectory() as source:
        subprocess.run(["tar", "-xC", source], input=archive.stdout, check=True)
        subprocess.run([_HOME / "bin/pip", "install", "-q", source], check=True)


def copy_run(folder, data_home):
    """Stores one of tests/support/stored.py's runs again, as the release would have written it."""
    copy = data_home / "hpcconsole/runs" / folder.name
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("cache", "summary.json"))
    header = json.loads((folder / "run.json").read_text())
    settings = {key: header["settings"][key] for key in ("name", "scheduler")}
    options = {key: header["options"][key] for key in ("title", "pack", "each")}
    header |= {"format": 1, "settings": settings, "options": options}
    (copy / "run.json").write_text(json.dumps(header))
    with open(folder / "journal-1.jsonl") as new, open(copy / "journal-1.jsonl", "w") as old:
        for event in filter(None, map(_in_format_1, map(json.loads, new))):
            print(json.dumps(event, separators=(",", ":")), file=old)
    subprocess.run([PYTHON, "-P", "-c", _DIAGNOSE, copy], check=True)


def _in_format_1(event):
    if event["e"] == "diagnosis":
        return None
    if event["e"] == "definition":
        return {"stages": [], "files": ""} | event
    if event["e"] == "accepted":
        return {"warning": ""} | event
    if event["e"] == "exited":
        return {"ok": False, "stderr": 0} | event
    if event["e"] == "concluded":
        status = event.pop("verdict")["status"]
        metrics = [series[:6] for series in event["metrics"]]
        reason = {} if status == "passed" else {"reason": "exit code 1"}
        return event | {"e": "verdict", "status": status, "metrics": metrics} | reason
    return event
