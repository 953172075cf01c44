"""Readers and backends of other packages: the examples in docs/extending.md, installed by pip."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.osu import OWN
from tests.support.tools import need, until

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text()
FILES = dict(re.findall(r"(?ms)^```(?:toml|python)\n# (\S+)\n(.*?)^```", PAGE))
REPORT = "3+0 records in\n3+0 records out\n3000000 bytes (3.0 MB) copied, 0.5 s, 6.0 MB/s\n"

FAULTY_POINTS = """
entry-points."hpcconsole.readers" = { gone = "no_such_module:X", lazy = "faulty:Lazy", \
buggy = "faulty:Buggy", osu = "faulty:Buggy", blames = "faulty:Blames" }
entry-points."hpcconsole.backends" = { gone = "no_such_module:X", other = "faulty:Lazy" }
"""
FAULTY = """
import re
from hpcconsole.readers.base import Fault, Kind, Reader
from hpcconsole.readers.metrics import Series

class Lazy(Reader):
    pass

class Buggy(Reader):
    signature = re.compile("never printed")
    def read(self, line): pass
    def series(self): return []
    def fault(self, exit_code): return 1 / 0

class Blames(Buggy):
    def series(self): return [Series.of("rate", [n], series=f"gpu{n}") for n in (1, 2)]
    def fault(self, exit_code): return Fault(Kind.VALIDATION_FAILED, "wrong sum", hosts=("n7",))
"""


@pytest.fixture(scope="module")
def site_packages(tmp_path_factory):
    root = tmp_path_factory.mktemp("packages")
    project = re.sub(r"\nentry-points.*\n", FAULTY_POINTS, FILES["dd/pyproject.toml"])
    files = FILES | {
        "faulty/pyproject.toml": re.sub("hpcconsole.dd", "faulty", project),
        "faulty/faulty.py": FAULTY,
    }
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", "--quiet", *offline, "--target", "site"]
    subprocess.run([*install, "./dd", "./direct", "./faulty"], cwd=root, check=True)
    return root / "site"


@pytest.fixture
def user(user, site_packages):
    user.env["PYTHONPATH"] = str(site_packages)
    return user


def test_an_outside_reader_gives_a_test_its_verdict_and_metrics(user):
    user.define(
        FILES["copy.toml"]
        + "[tests.short]\nreader = 'dd'\ncommand = 'echo x | dd of=copy bs=1 count=9'\n"
        + "[tests.silent]\nreader = 'dd'\ncommand = 'true'\n"
        + "[tests.slow]\nreader = 'dd'\ncommand = 'dd if=/dev/zero of=x count=1'\n"
        + "metrics.rate.min = 1e12"
    )
    user("run", "copy", "short", "silent", "slow", status=1)
    reasons = {case: row["reason"] for case, row in user.results().items()}
    assert "below the minimum" in reasons.pop("slow")
    assert reasons == {
        "copy": "",
        "short": "dd wrote 2 of 9 blocks",
        "silent": "dd did not print its closing line",
    }
    del user.env["PYTHONPATH"]  # the run opens without the package
    user.define("")
    row = user.results("--table", "metrics")["copy"]
    assert (row["metric"], row["unit"]) == ("rate", "MB/s")
    user("show", "latest", "short", status=None)


def test_import_tells_each_files_reader_from_its_text_behind_any_prefix(user):
    stamped = "".join(f"\x1b[1mn7 12:00:01: {line}\x1b[0m\r\n" for line in REPORT.splitlines())
    user("import", user.write("copy.txt", "noise\n" * 300_000 + stamped), OWN / "bw.txt")
    rows = user.rows("--table", "metrics")
    assert {row["metric"] for row in rows} == {"rate", "bandwidth"}
    assert [row["value"] for row in rows if row["metric"] == "rate"] == ["6.0"]


def test_import_takes_the_reader_that_is_named(user):
    done = user("import", "--reader", "dd", OWN / "bw.txt", status=1)
    assert "dd did not print its closing line" in done.stdout
    done = user("import", "--reader", "hpl7", OWN / "bw.txt", status=2)
    assert "no installed package has the reader 'hpl7'" in done.stderr.lower()


def test_a_readers_hosts_and_devices_reach_the_results(user):
    user.define("tests.a = { command = 'true', reader = 'blames' }")
    assert user.verdict("a") == ("failed", "wrong sum (on n7)")
    assert [row["series"] for row in user.rows("--table", "metrics")] == ["gpu1", "gpu2"]


def test_a_sweep_of_an_outside_backend_opens_without_its_package(user):
    need("ps")
    user.define("[tests.broken]\ncommand = 'echo 1'\nfacts.a = { pattern = '(.)', equals = '2' }")
    user("run", "broken", "--each", "node", "--scheduler", "direct", status=1)
    del user.env["PYTHONPATH"]
    (row,) = user.rows("--table", "nodes")
    assert (row["verdict"], user("suspects").stdout.strip()) == ("bad", row["node"])
    assert row["node"] in user("export", "--format", "html").stdout


def test_an_outside_backend_runs_lists_and_cancels_jobs(user):
    need("ps")
    user.configure(scheduler="direct")
    user.define("""
        [tests.chain]
        requires.scheduler = "direct"
        stages = [{ name = "a", command = "sleep 1; >made" }, { name = "b", command = "ls made" }]
        [tests.wide]
        command = "true"
        resources.tasks = 2
        [tests.long]
        command = "echo $$ >HERE/pid; sleep 200"
    """)
    user("run", "chain", "wide")
    assert user.statuses() == {"chain": "passed", "wide": "skipped"}
    user("run", "long", "--detach")
    until(lambda: (user.home / "pid").exists())
    assert any("long" in job["name"] for job in json.loads(user("queue", "--json").stdout))
    user("cancel", status=None)
    assert user.statuses() == {"long": "cancelled"}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["run", "gone"], "The reader 'gone' of the package faulty is broken: ModuleNotFoundError"),
        (["run", "lazy"], "it lacks signature, fault, read, series"),
        (["nodes", "--scheduler", "gone"], "The backend 'gone' of the package faulty is broken"),
        (["nodes", "--scheduler", "other"], "no subclass of hpcconsole.backends.base.Backend"),
        (["nodes", "--scheduler", "slrum"], "should be 'slurm', 'pbs', 'local', 'direct'"),
    ],
)
def test_a_broken_package_is_refused_by_name_before_anything_runs(user, words, complaint):
    user.define(
        "\n".join(f"tests.{n} = {{ command = 'true', reader = '{n}' }}" for n in ("gone", "lazy"))
    )
    assert complaint in user(*words, status=2).stderr
    assert not user.runs()


def test_a_broken_package_costs_only_its_own_cases(user):
    user.define(f"""
        tests.gone = {{ command = 'true', reader = 'gone' }}
        tests.buggy = {{ command = 'true', reader = 'buggy' }}
        tests.sound = {{ command = 'cat {OWN}/bw.txt', reader = 'osu' }}
    """)
    user("run", "buggy", "sound", status=1)
    assert user.statuses() == {"buggy": "error", "sound": "passed"}
    assert "'buggy' has a bug: ZeroDivisionError" in user.results()["buggy"]["reason"]
    assert "in fault" in (user.runs()[0] / "hpcconsole.log").read_text()
    done = user("import", user.write("unknown.txt", "hello\n"), status=1)
    assert "No reader knows this file. The reader 'gone'" in done.stdout


def test_built_in_ones_do_not_look_through_other_packages(user):
    user.write("config/hpcconsole/config.toml", "[clusters.a]\nscheduler = 'local'")
    code = (
        "import sys; from hpcconsole.cli.main import main; from hpcconsole.base import plugins\n"
        "assert main(sys.argv[1:]) == 0\n"
        "assert all('outside' not in vars(r) for r in (plugins.BACKENDS, plugins.READERS))"
    )
    tests = user.write("a.toml", f"tests.a = {{ command = 'cat {OWN}/bw.txt', reader = 'osu' }}")
    for words in (["import", OWN / "bw.txt"], ["run", "--tests", tests, "--workdir", user.workdir]):
        subprocess.run([sys.executable, "-c", code, *words], check=True, capture_output=True)
