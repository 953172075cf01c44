import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hpcconsole import __version__
from hpcconsole.cli.main import main
from hpcconsole.cli.parser import COMMANDS

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["lst"], "Did you mean 'list'"),
        (["--ssh", "x", "run"], "Options go after the command"),
        (["run", "smoke.jbo"], "Did you mean 'smoke.job'"),
        (["run", "my.toml"], "pass --tests my.toml"),
        (["run", "--tests", "absent"], "absent: no such file"),
        (["run", "--set", "threads"], "KEY=VALUE"),
        (["run", "--set", "time=5"], "5 has no unit"),
        (["run", "--retries", "-1"], "whole number"),
        (["run", "--deadline", "5"], '"5m"'),
        (["run", "--nodes", "n[1-"], "not a hostlist"),
        (["run", "--workdir", "/proc/x"], "Cannot write to the work directory"),
        (["run", "--each", "pair"], "at least two nodes"),
        (["show"], "no runs yet"),
        (["import", "absent.txt"], "absent.txt: No such file"),
        ([], "needs a terminal"),
    ],
)
def test_bad_usage_exits_2_with_the_mend(user, capsys, words, message):
    assert main(words) == 2
    assert message in capsys.readouterr().err
    assert user.runs() == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_an_example(capsys, command):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert f"example:\n  hpcconsole {command}" in capsys.readouterr().out


def test_version(user):
    assert user("--version").stdout == f"hpcconsole {__version__}\n"


def test_a_closed_pipe_is_quiet(user):
    user.define(f"[tests.a]\nmatrix.n = {list(range(30000))}\ncommand = 'true'")
    process = user.start("list", "a")
    assert process.stdout.readline() == "a:n=0\n"
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (141, "")


@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_run_needs_none_of_its_streams_open(user, closed):
    user.define("tests.a.command = 'true'")
    user.finish(user.start("run", "a", before=["bash", "-c", f'exec "$@" {closed}', "bash"]))
    assert user.statuses() == {"a": "passed"}


def test_init_writes_a_config_and_an_example_that_work(user):
    shutil.rmtree(user.home / "config")
    flags = ("--scheduler", "local", "--workdir", user.workdir)
    user("init", "--cluster", "one", *flags)
    user("init", "--cluster", "two.b", *flags)
    assert "already has" in user("init", "--cluster", "one", *flags, status=2).stderr
    assert "on one (local): 2 passed" in user("run", "example").stdout


def test_the_shell_completes_commands_and_tests(user):
    assert "complete" in user("completion", "bash").stdout
    for line, wanted in (("hpcconsole rer", "rerun"), ("hpcconsole run osu.la", "osu.latency")):
        user.env |= {"_ARGCOMPLETE": "1", "COMP_LINE": line, "COMP_POINT": str(len(line))}
        user.env["_ARGCOMPLETE_STDOUT_FILENAME"] = str(user.home / "words")
        user()
        assert (user.home / "words").read_text().split() == [wanted]


def test_import_makes_a_case_of_each_file_and_keeps_the_rows_of_a_bad_one(user):
    good = DATA / "osu/bw.txt"
    bad = user.write("cut.txt", good.read_text()[:-14])
    user("import", good)
    user("import", good, bad, status=1)
    assert user.statuses() == {"import:file=bw.txt": "passed", "import:file=cut.txt": "failed"}
    assert len(user.rows("--table", "metrics")) == 13 + 12
    assert user("logs", "import:file=bw.txt").stdout == good.read_text()


def test_the_tables_have_their_documented_columns_in_rfc_4180(user):
    user("run", "smoke.io")
    for table, header in {
        "results": "run,case,test,status,reason,attempt,cluster,job_id,nodes,exit_code,submitted,"
        "started,ended,duration_s,mark",
        "metrics": "run,case,test,status,attempt,nodes,series,metric,size,value,unit",
    }.items():
        user("export", "--table", table, "-o", "out.csv")
        assert (user.home / "out.csv").read_bytes().startswith(f"{header}\r\n".encode())
        rows = json.loads(user("export", "--table", table, "--format", "json").stdout)
        assert list(rows[0]) == header.split(",")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00", user.rows()[0]["started"])


@pytest.fixture
def stored_by_0_1(user):
    shutil.copytree(DATA / "runs/format-1", user.home / "data/hpcconsole/runs")
    return user


def test_a_run_of_format_1_opens_whole(stored_by_0_1):
    user = stored_by_0_1
    for table in ("results", "metrics"):
        exported = user("export", "--table", table, "--all-attempts").stdout
        assert exported == (DATA / f"runs/format-1-{table}.csv").read_text()
    assert user("suspects").stdout == "n3\n"
    assert user("logs", "chain", "--attempt", "1").stdout.endswith("==> two <==\nnot yet\n")
    assert "[baseline] [first]" in user("runs").stdout
    assert "#SBATCH --nodelist=n3" in user("export", "--format", "html").stdout


def test_junit_counts_what_did_not_pass(stored_by_0_1):
    suite = ElementTree.fromstring(stored_by_0_1("export", "--format", "junit").stdout)[0]
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == [
        "12",
        "1",
        "1",
        "1",
    ]
    assert "below the median" in suite.find("testcase/failure").get("message")


def test_a_run_from_a_later_release_is_refused_by_name_and_hides_no_other(stored_by_0_1):
    (folder,) = stored_by_0_1.runs()
    stored_by_0_1.write("data/hpcconsole/runs/29990101-000000-0000/run.json", '{"format": 99}')
    assert "newer hpcconsole" in stored_by_0_1("show", status=1).stderr
    assert folder.name in stored_by_0_1("runs").stdout


def test_a_short_case_name_is_not_taken_for_the_end_of_a_runs_id(user):
    user.define("[tests.a]\ncommand = 'echo from a'\n[tests.b]\ncommand = 'true'")
    user("run", "a", "b")
    (folder,) = user.runs()
    folder.rename(folder.with_name("20200101-000000-000a"))
    assert user("logs", "a").stdout == user("logs", "000a", "a").stdout == "from a\n"


def test_a_case_may_begin_with_a_digit_or_look_like_part_of_an_id(user):
    user.define("[tests.3dfft]\ncommand = 'echo one'\n[tests.2020]\ncommand = 'echo two'")
    user("run", "3dfft", "2020")
    (folder,) = user.runs()
    folder.rename(folder.with_name("20200101-000000-000a"))
    assert (user("logs", "3dfft").stdout, user("logs", "2020").stdout) == ("one\n", "two\n")
    assert "2 passed" in user("show", "20200101").stdout
    assert "no run or case '1999-1'" in user("show", "1999-1", status=2).stderr


def test_suspects_gives_no_all_clear_where_no_node_was_judged(user):
    user.define("[tests.t]\ncommand = 'false'\n[tests.s]\ncommand = 'skip no fans'")
    user("run", "t", status=1)
    assert "is no sweep" in user("suspects", status=2).stderr
    user("run", "s", "--each", "node", status=1)
    assert user("suspects", status=1).stdout == ""
    user("run", "smoke.job", "--each", "node")
    assert user("suspects").stdout == ""


def test_commands_keep_to_the_cluster_that_is_named(user, capsys):
    settings = f"scheduler = 'local'\nworkdir = '{user.workdir}'"
    clusters = (f"[clusters.{name}]\n{settings}\n" for name in ("alpha", "beta", "idle"))
    user.write("config/hpcconsole/config.toml", "".join(clusters))
    user.define("[tests.t]\ncommand = 'echo 5 $HPCCONSOLE_RUN'\nmetrics.m.pattern = '^(\\d+)'")

    def said(*words, status=0):
        assert main(list(words)) == status
        return "".join(capsys.readouterr())

    for cluster in ("alpha", "alpha", "beta", "beta"):
        user("run", "t", "--each", "node", "--cluster", cluster)
    alpha_old, alpha, beta_old, beta = (folder.name for folder in user.runs())
    said("label", beta_old, "--baseline")
    assert "No run on alpha is the baseline" in said("compare", "--cluster", "alpha", status=2)
    said("label", alpha_old, "--baseline")
    for words in (
        *([name] for name in ("runs", "show", "export", "compare", "wait", "cancel", "rerun")),
        ["logs", "t"],
        ["label", "--name", "mine"],
        ["prune", "--older-than", "0s", "--dry-run"],
    ):
        text = said(*words, "--cluster", "alpha")
        assert alpha in text and beta not in text, words
    assert alpha_old in said("show", "baseline", "--cluster", "alpha")
    assert f"From {alpha_old} to {alpha}" in said("compare", "baseline", alpha)
    assert f"From {alpha} to {alpha_old}" in said("compare", alpha, "baseline")
    assert alpha_old in said("plot", alpha, "--with", "baseline")
    assert f"From {alpha_old} to {alpha}" in said("compare", "--cluster", "alpha")
    plotted = said("plot", "--with", "baseline", "--cluster", "alpha")
    assert alpha_old in plotted and beta_old not in plotted
    assert "is on beta, not on alpha" in said("show", beta, "--cluster", "alpha", status=2)
    assert "no runs on idle" in said("suspects", "--cluster", "idle", status=2)
    assert "Did you mean 'alpha'" in said("runs", "--cluster", "alhpa", status=2)
    said("import", str(DATA / "osu/bw.txt"), "--cluster", "alpha")
    assert "import:file=bw.txt" in said("export", "--cluster", "alpha")
    assert "no runs on login1" in said("show", "--ssh", "login1", status=2)
