"""What an export may hold, and what it may claim."""

import csv
import io
import json
import re
import shutil
import time
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hpcconsole.cli.main import main
from hpcconsole.config import Settings
from hpcconsole.diagnosis.results import Diagnosis, NodeVerdict, Standing, Why
from hpcconsole.diagnosis.verdict import PASSED
from hpcconsole.reports import nodemap
from hpcconsole.store import folders
from hpcconsole.store.events import CasesAdded, Concluded, Defined, HardwareSeen, Judged, NewCase
from hpcconsole.store.excerpts import HEAD, TAIL
from hpcconsole.store.journal import Writer
from hpcconsole.store.model import Definition, Options

DATA = Path(__file__).parents[1] / "data"
FORMATS = [
    ("--format", "html"),
    *(("--all-attempts", "--format", kind) for kind in ("junit", "csv", "json")),
    *(("--table", "metrics", "--format", kind) for kind in ("csv", "json")),
    *(("--table", table) for table in ("nodes", "findings")),
]


@pytest.fixture
def exported(capsys):
    def export(*words):
        assert main(["export", *words]) == 0
        return capsys.readouterr().out

    return export


@pytest.fixture
def leaks(exported, tmp_path):
    """Every secret in these tests has zq in it."""

    def bundled():
        exported("-o", str(tmp_path / "run.zip"))
        with zipfile.ZipFile(tmp_path / "run.zip") as archive:
            return b"".join(map(archive.read, archive.namelist())).decode(errors="replace")

    def found():
        texts = {words: exported(*words) for words in FORMATS} | {"bundle": bundled()}
        return [
            (words, leak)
            for words, text in texts.items()
            if "zq" in text
            for leak in re.findall(r".{0,40}zq.{0,20}", text)
        ]

    return found


def test_no_value_of_env_or_setup_is_exported_and_the_rest_is(user, exported, leaks):
    user.configure(setup="export SITE=zq-setup")
    user.define("""
        [tests.t]
        env = { COLOUR = "zq-env", OMP_NUM_THREADS = "4" }
        params.size = 8
        stages = [
            { name = "one", env.SHADE = "zq-stage", command = "echo $OMP_NUM_THREADS ranks 44.4" },
            { name = "two", command = "exit 4" },
        ]
    """)
    user("run", "t", status=1)
    assert leaks() == []
    report = exported("--format", "html")
    for shown in ("export SHADE=***", "export size=8", "exit 4", "4 ranks 44.4", "exit code 4"):
        assert shown in report
    whole = exported("--format", "html", "--keep-secrets")
    assert all(value in whole for value in ("zq-setup", "zq-env", "zq-stage"))


def test_no_echo_of_a_secret_is_exported(user, leaks):
    user.write("token", "zq-from-a-file-1")
    user.write("config/hpcconsole/tests/site.env", "export SHIPPED_SECRET='zq shipped'\n")
    user.configure(setup=f"export A_TOKEN=zq-setup-1 FILE_TOKEN=$(cat {user.home}/token)")
    user.define("""
        [tests.t]
        env = { DB_PASSWORD = "zq it's $a \\"zq\\"", B_TOKEN = "${t}" }
        params.t = "zq-default"
        files = ["site.env"]
        command = '''
        source site.env; echo "$SHIPPED_SECRET"
        echo "rate $B_TOKEN 5"; env | grep '^DB_'; declare -p DB_PASSWORD
        set -x; : "$DB_PASSWORD" "https://me:$A_TOKEN@host/"; export FILE_TOKEN=$FILE_TOKEN; set +x
        printf 'error %0280d %s\\n' 0 "$A_TOKEN" >&2
        fail "$FILE_TOKEN and $B_TOKEN were refused"
        '''
        metrics.rate.pattern = '^rate (?P<series>\\S+) (?P<value>\\d+)'
    """)
    launcher = "--launcher=env C_TOKEN='zq launcher' N={tasks}"
    user("run", "t", "--set", "t=zq,one", "--set", "t=zq two", launcher, status=1)
    assert leaks() == []
    assert list(user.results()) == ["t:t=***", "t:t=***#2"]
    assert user.rows()[0]["reason"] == "*** and *** were refused"
    assert "zq-from-a-file-1" in user("show").stdout


def test_a_run_that_passed_shows_no_secret_of_its_logs_facts_or_files(user, leaks):
    user.write("token", "zq-only-on-the-node")
    user.write("config/hpcconsole/tests/site.env", "SHIPPED_SECRET=zq-shipped\nPLAIN=zq-plain\n")
    user.define("""
        [tests.t]
        each = "node"
        matrix.db_password = ["zq1", "zq2"]
        files = ["site.env"]
        launch_args = ["--api-key", "zq3"]
        facts.bmc_password = { pattern = '^bmc (.+)$', equals = "zq-bmc" }
        command = '''
        source site.env; echo "$SHIPPED_SECRET"; cat HERE/token; echo
        echo "A_TOKEN=$(cat HERE/token)" >&2; printf '\\033]0;%s\\007\\n' "$SHIPPED_SECRET"
        printf 'bmc z%s\\n' q-bmc
        '''
    """)
    user("run", "t")
    assert leaks() == []


def test_the_settings_of_an_earlier_attempt_stay_secret(user, leaks):
    user.define("[tests.t]\ncommand = '((HPCCONSOLE_ATTEMPT > 1)) || fail \"$(printenv A_TOKEN)\"'")
    user("run", "t", "--setup", "export A_TOKEN=zq-first", status=1)
    user("rerun", "--setup", "export SITE=zq-second")
    assert leaks() == []


def test_a_failing_setup_line_is_not_quoted(user, leaks):
    user.configure(setup="false unlock zq-word")
    user.define("[tests.t]\ncommand = 'true'")
    status, reason = user.verdict("t")
    assert (status, "setup" in reason, leaks()) == ("error", True, [])


def test_a_dump_of_the_shells_variables_does_not_hold_the_setup(user, leaks):
    user.configure(setup=": unlock zq-word")
    user.define("[tests.t]\ncommand = 'set; env; false'")
    user("run", "t", status=1)
    assert leaks() == []


def test_a_run_of_format_1_is_exported_without_its_secrets(user, leaks):
    shutil.copytree(DATA / "runs/format-1", user.home / "data/hpcconsole/runs")
    (folder,) = user.runs()
    head = json.loads((folder / "run.json").read_text())
    head["settings"]["setup"] = "unlock zq-word"
    (folder / "run.json").write_text(json.dumps(head))
    quoted = "the cluster's setup failed at `unlock zq-word`: no"
    journal = folder / "journal-2.jsonl"
    before = journal.read_text()
    assert "module load absent failed" in before
    journal.write_text(before.replace("module load absent failed", quoted))
    assert leaks() == []


def test_a_secret_at_either_edge_of_a_logs_gap_is_not_exported(user, leaks):
    user.write("token", "zq1" * 10)
    user.define(f"""
        [tests.t]
        command = '''
        yes | head -c {HEAD - 6} || true; cat HERE/token; echo; seq 50000
        echo "A_TOKEN=$(cat HERE/token)"; yes | head -c {TAIL - 7} || true; exit 1
        '''
    """)
    user("run", "t", status=1)
    assert leaks() == []


def test_the_schedulers_options_are_shown_without_their_secrets(slurm, exported, leaks):
    slurm.define("[tests.t]\ncommand = 'fail \"$(printenv A_TOKEN)\"'")
    slurm("run", "t", "--extra-args=--export=ALL,A_TOKEN=zq-extra,N=4", status=1)
    assert leaks() == []
    assert "#SBATCH --export=ALL,A_TOKEN=***,N=4" in exported("--format", "html")


def test_cloudais_variables_are_not_exported(user, leaks):
    test = user.write(
        "cloudai.toml",
        """
        name = "bw"
        description = ""
        test_template_name = "OSUBench"
        cmd_args = { benchmark = "osu_bw", docker_image_url = "docker://me:zq-pull@host/image" }
        extra_env_vars = { NGC_API_KEY = ["zq-one", "zq-two"], SITE = "zq-site" }
        """,
    )
    user("run", "--tests", test, "bw", "--set", "nodes=1", status=1)
    assert len(user.rows()) == 2 and leaks() == []


@pytest.mark.parametrize(
    ("words", "begins"),
    [
        (["-o", "a.png"], None),
        (["-o", "a.SVG", "--format", "html"], None),
        (["-o", "a.csv.gz"], None),
        (["-o", "a.yaml"], None),
        (["-o", "a.yaml", "--format", "json"], "["),
        (["-o", "a.HTM"], "<!DOCTYPE"),
        (["-o", "a.txt"], "run,"),
        (["-o", "a"], "run,"),
    ],
)
def test_a_file_holds_what_its_ending_says(user, monkeypatch, words, begins):
    stored_sweep(user, judged=True)
    monkeypatch.chdir(user.home)
    assert main(["export", *words]) == (0 if begins else 2)
    path = user.home / words[1]
    assert path.read_text().startswith(begins) if begins else not path.exists()


def stored_sweep(user, *, judged, retested=()):
    """Three nodes whose cases have passed. This process holds the lease, as a driver would."""
    now = time.time()
    events = [
        Defined.of(Definition("t", "t", "", {"command": "true"})),
        HardwareSeen({"any": ["n1", "n2", "n3"]}),
        CasesAdded(now, [NewCase(f"t@{node}", {}, "t", (node,)) for node in ("n1", "n2", "n3")]),
        *(Concluded(case, 1, now, PASSED) for case in range(3)),
    ]
    for node in retested:
        retest = NewCase(f"t:retest=1@{node}", {}, "t", (node,), retest=True)
        events.append(CasesAdded(now, [retest]))
    if judged:
        good = tuple(sorted({"n1", "n2", "n3"} - set(retested)))
        standings = (Standing(NodeVerdict.GOOD, Why.PASSED, good),)
        events.append(Judged(Diagnosis(standings, settled=False)))
    run_id = folders.new_id()
    settings = Settings("test", scheduler="local", workdir=str(user.workdir))
    with folders.creating(run_id, settings, Options("t", each="node")) as (_, journal):
        for event in events:
            journal.add(event)
    return folders.root() / run_id


@pytest.mark.parametrize(
    ("state", "statuses"),
    [
        ({"judged": False}, ["waiting"] * 3),
        ({"judged": True, "retested": ["n3"]}, ["passed", "passed", "waiting"]),
    ],
)
def test_nothing_shows_an_unjudged_sweep_as_green(user, exported, capsys, state, statuses):
    folder = stored_sweep(user, **state)
    assert nodemap.by_verdict(folders.Stored(folder).run)["n3"].meaning != "good"
    driver = Writer(folder, 2)
    try:
        assert [row["status"] for row in csv.DictReader(io.StringIO(exported()))] == statuses
        suites = ElementTree.fromstring(exported("--format", "junit"))
        assert suites.get("errors") == str(statuses.count("waiting"))
        assert "3 passed</span>" not in exported("--format", "html")
        for command, status, said in (
            ("show", 0, "so far"),
            ("runs", 0, "so far"),
            ("suspects", 1, "not ended"),
        ):
            assert main([command]) == status
            assert said in "".join(capsys.readouterr())
        assert main(["compare", "latest", "latest"]) == 1
    finally:
        driver.close()


def test_a_list_of_runs_gives_the_failures_first(user):
    user.define("[tests.t]\ncommand = 'test $n -lt 3'\nmatrix.n = [1, 2, 3]")
    user("run", "t", status=1)
    assert "1 failed, 2 passed" in user("runs").stdout


def test_junit_is_not_green_when_nothing_passed(user, exported):
    user.define("[tests.t]\ncommand = 'skip no fans'")
    user("run", "t", status=1)
    suites = ElementTree.fromstring(exported("--format", "junit"))
    assert (suites.get("errors"), suites.find(".//error").get("message")) == ("1", "no case passed")
