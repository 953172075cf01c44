"""`import --each node`: a folder of per-node outputs, judged as a sweep."""

import pytest

from hpcconsole.base.errors import BadInput
from hpcconsole.engine.imported_nodes import Program, cases_for

OSU, STREAM = Program("osu", "latency"), Program("stream")


def write(user, name, latency, title="Latency"):
    rows = "".join(f"{1 << power} {latency * (1 + power / 10):.3f}\n" for power in range(23))
    return user.write(name, f"# OSU MPI {title} Test v7.3\n# Size Latency (us)\n{rows}")


def fleet(user, folder, latency=2.0, title="Latency"):
    return [
        write(user, f"{folder}/n{n}.{100 + n}.out", latency * (1 + n % 3 / 200), title)
        for n in range(1, 13)
    ]


def verdicts(user):
    rows = user.rows("--table", "nodes")
    assert len(rows) == 12
    return {row["node"]: row["verdict"] for row in rows if row["verdict"] != "good"}


def test_a_slow_node_is_a_suspect_and_one_that_crashed_is_bad(user):
    files = fleet(user, "out")
    user("import", "--each", "node", *files)
    assert verdicts(user) == {}
    write(user, "out/n3.103.out", 2.16)
    user("import", "--each", "node", "--threshold", "10%", *files)
    user.write("out/n5.105.out", "Segmentation fault\n")
    user("import", "--each", "node", *files, status=1)
    assert verdicts(user) == {"n3": "suspect", "n5": "bad"}


def test_a_node_without_one_of_the_benchmarks_is_untested(user):
    files = fleet(user, "latency") + fleet(user, "allreduce", 30, "Allreduce Latency")[1:]
    user("import", "--each", "node", *files, status=1)
    assert verdicts(user) == {"n1": "untested"}


def test_only_the_same_benchmark_is_held_against_the_baseline(user):
    user("import", "--each", "node", *fleet(user, "before"))
    user("label", "--baseline")
    user("import", "--each", "node", *fleet(user, "other", 30, "Allreduce Latency"))
    user("import", "--each", "node", *fleet(user, "after", 3), status=1)
    assert [(f["kind"], f["basis"]) for f in user.rows("--table", "findings")] == [
        ("machine", "history")
    ]


@pytest.mark.parametrize(
    ("files", "ids"),
    [
        (
            {"n1.77.log": STREAM, "n2.example.org.log": STREAM, "n3.log": Program()},
            ["stream@n1", "stream@n2", "stream@n3"],
        ),
        (
            {"n1.1G": STREAM, "n1.8G": STREAM, "n2.1G": STREAM, "n2.8G": STREAM},
            ["stream:file=1G@n1", "stream:file=8G@n1", "stream:file=1G@n2", "stream:file=8G@n2"],
        ),
        (
            {"n1.77": STREAM, "n1.78": STREAM, "n1.osu": OSU},
            ["stream:file=N@n1", "stream:file=N,repeat=2@n1", "osu:benchmark=latency@n1"],
        ),
    ],
)
def test_files_are_grouped_by_their_program_and_then_by_the_rest_of_their_names(files, ids):
    assert [case.id for case in cases_for(list(files), list(files.values()))] == ids


@pytest.mark.parametrize(
    ("name", "complaint"), [(".out", "names the node"), ("a,b.out", "names the node")]
)
def test_a_file_that_names_no_node_is_refused(user, name, complaint):
    assert complaint in user("import", "--each", "node", write(user, name, 2), status=2).stderr
    assert not user.runs()


@pytest.mark.parametrize("pattern", ["stream.n{}.txt", "out/osu.gpu-{:02}.log", "run.a.c{}n1"])
def test_files_that_name_their_node_later_are_refused(pattern):
    names = [pattern.format(number) for number in range(1, 5)]
    with pytest.raises(BadInput, match="up to its first dot"):
        cases_for(names, [STREAM] * 4)


def test_another_file_ending_does_not_make_another_test():
    names = ["alpha.txt", "beta.out", "alpha.big.txt", "beta.big.log"]
    cases = cases_for(names, [STREAM] * 4)
    assert [case.params["file"] for case in cases] == ["", "", "big", "big"]


def test_an_empty_file_is_judged_by_the_reader_of_its_like(user):
    outputs = [user.write(f"n{n}.txt", "STREAM version $Revision: 5.10 $\n") for n in (1, 2)]
    user("import", "--each", "node", *outputs, user.write("n3.txt", ""), status=1)
    assert "OSU" not in user.results()["stream@n3"]["reason"]
