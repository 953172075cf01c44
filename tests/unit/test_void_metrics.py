"""Valid runs that measure nothing: which they are, and that nothing is held against them."""

import re

import pytest

from hpcconsole.diagnosis.comparing.changes import ChangeKind
from hpcconsole.diagnosis.results import NodeVerdict, Why
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import of_output
from hpcconsole.readers.metrics import Series
from hpcconsole.readers.reading import Reading
from hpcconsole.reports.findings.standings import why
from hpcconsole.store import codec
from tests.sim.fleet import verdicts
from tests.support.readers import OWN, read
from tests.unit.test_compare import changes, lone
from tests.unit.test_reader_faults import changed
from tests.unit.test_verdicts import printing

STREAM = {"copy", "scale", "add", "triad"}
IOR = (OWN / "ior/made-up.txt").read_text()


def void(found):
    assert not found.fault
    assert all(series.void in found.note for series in found.series)
    return {series.metric for series in found.series if series.void}


def rate(value, void=""):
    return Series.of("rate", [value], unit="MB/s", better="higher", void=void)


@pytest.mark.parametrize(
    ("file", "old", "new", "metrics"),
    [
        ("stream", "6000.0", "24.0", STREAM),
        ("babelstream", "1024.0 MiB", "8.0 MiB", {"copy", "mul", "add", "triad", "dot"}),
        ("hpl/hpcc", r"(?m)^(WR\w+) +\d+", r"\1 35", {"gflops"}),
        ("hpcg", r"(\(sec\) is.).*", r"\g<1>0.5", {"gflops"}),
        ("nccl", "validation: 1", "validation: 0", {"busbw", "avg_busbw"}),
        ("ior", " -C", "", {"read"}),
        ("ior", " -C", " -C -Q 2", {"read"}),
        ("ior", " -C", " -o /odirect/f", {"read"}),
        ("ior", " -C", " -O useO_DIRECT=0", {"read"}),
        ("ior", " -C", " -O useO_DIRECT=1", set()),
        ("ior", " -e -C", " --posix.odirect", set()),
        (
            "ior",
            r"(?s) -C(.*)tasks  ",
            r"\1ordering inter file : constant task offset\ntasks",
            set(),
        ),
        ("ior", r"(?s) -C(.*)8 GiB", r"\g<1>8 TiB", set()),
        ("ior", r"(?s) -C(.*)8 GiB", r" -D 4\g<1>8 TiB", {"read"}),
        ("ior", " -e", "", {"write"}),
        ("ior", " -e", " -O fsync=0", {"write"}),
        ("ior", " -e", " -O fsync=1", set()),
        ("ior", " -e", " -e --dryRun", {"read", "write"}),
        ("ior", "POSIX", "DUMMY", {"read", "write"}),
        ("mdtest", "'-N' '4' ", "", {"file_stat"}),
        ("mdtest", r"on \d+ node", "on 1 node", {"file_stat"}),
        ("mdtest", "'-F'", "'-F' '-a' 'DUMMY'", {"file_creation", "file_stat"}),
    ],
)
def test_only_the_meaningless_metrics_are_void(file, old, new, metrics):
    assert void(changed(file)) == set()
    assert void(changed(file, old, new)) - {"tree_creation", "tree_removal"} == metrics


def test_streams_arrays_count_by_the_node():
    small = (OWN / "stream/made-up.txt").read_text().replace("6000.0", "240.0")
    assert not void(read("stream", small * 16, ranks=16, nodes=1))
    spread = ("Total memory required", "Total Aggregate memory required")
    assert not void(changed("stream", *spread, ranks=64, nodes=2))
    assert void(changed("stream", *spread, ranks=64, nodes=64)) == STREAM


def test_ior_reading_in_a_second_run_what_the_first_wrote_is_void():
    write = re.sub(r"(?m)^read .*\n| -r| -C", "", IOR)
    reread = re.sub(r"(?m)^write .*\n| -w| -C", "", IOR)
    assert void(read("ior", reread)) == set()
    assert void(read("ior", write + reread)) == {"read"}


@pytest.mark.parametrize(
    ("options", "groups"),
    [
        ("--direct=1 --name=a --name=b", set()),
        ("--name=global -direct 1 --name=a --name=b", set()),
        ("--name=a --direct=1 --name=b", {"b"}),
        ("--direct=1 --name=a --direct=0 --name=b", {"a"}),
        ("--name=a --name=b", {"a", "b"}),
        ("--ioengine=rbd --name=a --name=b", set()),
        ("--direct=1 --ioengine=null --name=a --name=b", {"a", "b"}),
    ],
)
def test_each_of_fios_jobs_goes_by_its_own_options(options, groups):
    found = changed("fio/two-groups", command=f"fio {options}")
    assert {each.series for each in found.series if each.void} == groups


@pytest.mark.parametrize(
    ("new", "directions"),
    [('"direct" : "1"', set()), ('"direct" : "0"', {"read", "write"}), ('"sync" : "1"', {"read"})],
)
def test_fios_json_shows_its_options(new, directions):
    found = changed("fio/json", '"direct" : "1"', new)
    measured = {series.metric.split("_")[0] for series in found.series}
    assert {metric.split("_")[0] for metric in void(found)} == directions & measured


@pytest.mark.parametrize(
    ("checks", "status"),
    [
        ("", Status.PASSED),
        ("metrics.write = { min = 1 }", Status.PASSED),
        ("metrics.read = { threshold = '5%' }", Status.PASSED),
        ("metrics.read = { min = 1 }", Status.ERROR),
        ("metrics.read = { max = 1, optional = true }", Status.ERROR),
        ("metrics.read = { reference = 4096, tolerance = '5%' }", Status.ERROR),
        ("metrics.read = { min = 1 }\nmetrics.write = { min = 9999 }", Status.FAILED),
    ],
)
def test_a_bound_on_a_void_metric_is_an_error(loaded, checks, status):
    reading = Reading(
        loaded(f"[tests.a]\ncommand = 'x'\nreader = 'ior'\n{checks}").tests["a"].first
    )
    reading.feed(0, "stdout", IOR.replace(" -C", "").encode(), last=True)
    verdict = of_output(reading.faults(), reading.assumption())
    assert verdict.status is status
    if status is Status.ERROR:
        assert "page cache's; use --posix.odirect" in verdict.cause.why


@pytest.mark.parametrize("each", ["node", "pair"])
def test_a_sweep_of_void_metrics_vouches_for_no_node_and_accuses_none(each):
    found = printing([rate(10 if n == 3 else 100 + n / 10, "too small") for n in range(12)]).sweep(
        each
    )
    [standing] = found.standings
    assert (standing.verdict, standing.why) == (NodeVerdict.UNJUDGED, Why.VOID)
    assert why(found, standing).endswith("rate is not a measurement: too small")
    assert not found.findings


def test_void_figures_are_no_peers_of_real_ones():
    values = [rate(900, "cached")] * 7 + [rate(100 + n / 10) for n in range(9)]
    assert verdicts(printing(values).sweep()) == {"unjudged": {f"n{n}" for n in range(1, 8)}}
    values = [rate(900, "cached")] + [rate(100 + n / 10) for n in range(15)]
    assert verdicts(printing(values).sweep()) == {"unjudged": {"n1"}}


def test_compare_holds_a_void_metric_against_nothing():
    assert changes(lone(rate(900, "cached")), lone(rate(100)), 0.05) == []
    assert changes(lone(rate(900, "cached")), lone(rate(100, "cached")), 0.05) == []
    assert changes(lone(rate(100)), lone(rate(900, "cached"))) == [(ChangeKind.NOT_MEASURED, "t")]


def test_it_stays_void_when_stored():
    assert codec.decode_as(codec.encode(rate(1, "cached")), Series) == rate(1, "cached")


def test_imported_runs_from_the_cache_leave_their_nodes_unjudged(user):
    text = (OWN / "stream/made-up.txt").read_text().replace("6000.0", "24.0")
    user("import", "--each", "node", *(user.write(f"n{n}.out", text) for n in range(1, 7)))
    rows = user.rows("--table", "nodes")
    assert [row["verdict"] for row in rows] == ["unjudged"] * 6
    assert "raise STREAM_ARRAY_SIZE" in str(rows[0])
