"""From resources to directives and command lines."""

import random
import re
import shlex
import subprocess
from itertools import permutations

import pytest

from hpcconsole.backends.model import Conflict, Inexpressible, Request
from hpcconsole.backends.pbs import requests
from hpcconsole.catalog.resources import Resources
from hpcconsole.config import Settings
from tests.support.text import nasty_texts


def directives(*parts, settings=None, queue="", **fields):
    resources = tuple(Resources(**part) for part in parts or [{}])
    request = Request("hc-x", resources, Settings(**settings or {}), **fields)
    return [line.removeprefix("#PBS ") for line in requests.directives(request, queue)]


def layout(*parts, **fields):
    lines = directives(*parts, **fields)
    return " ".join(line.partition("=")[2] for line in lines if re.match("-l (select|place)", line))


def test_only_what_was_asked_for_is_requested():
    assert directives() == [
        "-N hc-x",
        "-r n",
        "-l select=1:ncpus=1:mpiprocs=1",
        "-l walltime=00:10:00",
        "-m n",
    ]


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ({"nodes": 2}, "2:ncpus=1:mpiprocs=1 scatter"),
        ({"tasks": 8, "cpus_per_task": 2}, "8:ncpus=2:mpiprocs=1 free"),
        ({"tasks": 2, "memory": "1G"}, "1:ncpus=2:mpiprocs=2:ompthreads=1:mem=1024mb"),
        (
            {"nodes": 2, "tasks": 3},
            "1:ncpus=2:mpiprocs=2:ompthreads=1+1:ncpus=1:mpiprocs=1 scatter",
        ),
        ({"cpus_per_task": 4, "memory_per_cpu": "100M"}, "1:ncpus=4:mpiprocs=1:mem=400mb"),
        ({"gpus": 2, "exclusive": True}, "1:ncpus=1:mpiprocs=1:ngpus=2 exclhost"),
        ({"gres": ["gpu:1", "model=rome"]}, "1:ncpus=1:mpiprocs=1:ngpus=1:model=rome"),
    ],
)
def test_resources_become_chunks_and_a_placement(resources, expected):
    assert layout(resources) == expected


def test_each_named_host_gets_a_chunk():
    assert layout({"tasks": 2}, hosts=("a", "b")) == (
        "1:ncpus=1:mpiprocs=1:host=a+1:ncpus=1:mpiprocs=1:host=b scatter"
    )


def test_components_become_unlike_chunks_on_distinct_nodes():
    assert layout({"cpus_per_task": 4}, {"nodes": 2}) == (
        "1:ncpus=4:mpiprocs=1+2:ncpus=1:mpiprocs=1 scatter"
    )


def test_chunks_hold_exactly_the_ranks_and_nodes_asked_for():
    chance = random.Random(1)
    for _ in range(300):
        nodes, threads = chance.randint(1, 9), chance.randint(1, 4)
        tasks = chance.randint(nodes, 60)
        select = layout({"nodes": nodes, "tasks": tasks, "cpus_per_task": threads})
        chunks = [
            tuple(map(int, chunk))
            for chunk in re.findall(r"(\d+):ncpus=(\d+):mpiprocs=(\d+)", select)
        ]
        assert sum(count for count, _, _ in chunks) == nodes
        assert sum(count * ranks for count, _, ranks in chunks) == tasks
        assert all(cpus == ranks * threads for _, cpus, ranks in chunks)


def test_an_array_counts_from_zero_and_stays_rerunnable_as_pbs_demands():
    lines = directives(tasks=3)
    assert [line for line in lines if line[:2] in ("-J", "-r")] == ["-J 0-2", "-r y"]


def test_a_walltime_of_days_is_written_in_hours():
    assert "-l walltime=48:00:00" in directives({"time": "2d"})


def test_a_reservation_takes_the_place_of_the_clusters_queue():
    lines = directives(settings={"partition": "workq", "account": "a b"}, queue="R7")
    assert [line for line in lines if line[:2] in ("-q", "-A")] == ["-q R7", "-A 'a b'"]


@pytest.mark.parametrize(
    ("parts", "fields", "named"),
    [
        ([{}], {"settings": {"qos": "high"}}, "qos high"),
        ([{"memory": "0"}], {}, "memory = 0"),
        ([{"gres": "gpu:a100:2"}], {}, "gpu:a100:2"),
        ([{"gres": "x=1+9:ncpus=9"}], {}, "gres x=1"),
        ([{"gres": "ncpus:9"}], {}, "ncpus:9"),
        ([{"gres": "gpu:1", "gpus": 1}], {}, "ngpus twice"),
        ([{"partition": "a"}, {"partition": "b"}], {}, "differ in partition"),
        ([{"partition": "a"}], {"queue": "R7"}, "reservation"),
        ([{"extra_args": ["-hNmine"]}], {}, "-N mine"),
        ([{"extra_args": ["-P"]}], {}, "-P, which needs a value"),
        ([{"extra_args": ["-Z"]}], {}, "-Z"),
        ([{"extra_args": ["job.sh"]}], {}, "job.sh"),
        ([{"extra_args": ["--hold"]}], {}, "--hold"),
        ([{"extra_args": ["-l", "a=b,select=2"]}], {}, "-l select"),
        ([{"extra_args": ["-Wdepend=afterok:1"]}], {}, "-W depend"),
        ([{"extra_args": ["-l", "place=pack"], "nodes": 2}], {}, "-l place"),
    ],
)
def test_what_pbs_cannot_express_is_refused_by_name(parts, fields, named):
    with pytest.raises(Inexpressible, match=re.escape(named)):
        directives(*parts, **fields)


def test_a_sites_own_options_pass_through():
    extra = ("-l", "filesystems=home,place=excl", "-P", "x")
    assert directives(settings={"extra_args": extra})[-1] == shlex.join(extra)


def two_levels(cluster, test, settings=None, **resources):
    settings = {"extra_args": shlex.split(cluster), **(settings or {})}
    return directives({"extra_args": shlex.split(test), **resources}, settings=settings)


@pytest.mark.parametrize(
    ("cluster", "test", "resources", "expected"),
    [
        ("-l place=group=rack", "", {"nodes": 2}, "-l place=scatter:group=rack"),
        ("-lplace=excl", "-l place=group=rack", {"nodes": 2}, "-l place=scatter:excl:group=rack"),
        ("-l place=excl", "", {"exclusive": True}, "-l place=exclhost"),
        ("-l place=free", "", {"nodes": 2}, "-l place=scatter"),
        ("", "-l place=pack", {"tasks": 2}, "-l place=pack"),
        ("-v A=1", "-v B,A=1", {}, "-v A=1,B"),
        ("-v \"A='x,y=z'\"", "-v y=2", {}, shlex.join(["-v", "A='x,y=z',y=2"])),
        ("-l fs=home -P x", "-l software=s -P x -h", {}, "-l fs=home,software=s -P x -h"),
        ("-W stagein=a@h:a,b@h:b", "-W stagein=c@h:c", {}, "-W stagein=a@h:a,b@h:b,c@h:c"),
        ("-m abe", "", {}, "-m abe"),
        ("", "-r y", {}, "-r y"),
    ],
)
def test_options_of_several_levels_combine_into_one(cluster, test, resources, expected):
    lines = two_levels(cluster, test, **resources)
    assert [line for line in lines if line.startswith(expected[:4])] == [expected]


@pytest.mark.parametrize(
    ("cluster", "test", "settings", "resources", "words"),
    [
        ("-P a", "-P b", {}, {}, "-P a from the cluster's extra_args and -P b from the test's"),
        ("-l fs=home", "-l a=1,fs=work", {}, {}, "-l fs=home"),
        ("-v A=1", "-v A=2", {}, {}, "-v A=2"),
        ("-l place=group=a", "-l place=group=b", {}, {}, "group=b"),
        ("-l place=shared", "", {}, {"exclusive": True}, "exclhost from the resources"),
        ("-l place=pack", "-l place=scatter", {}, {"tasks": 2}, "place=pack"),
        ("-q a", "", {}, {"partition": "b"}, "-q b from partition"),
        ("", "-A a", {"account": "b"}, {}, "-A b from account"),
    ],
)
def test_options_that_cannot_both_hold_are_refused(cluster, test, settings, resources, words):
    with pytest.raises(Conflict, match=re.escape(words)):
        two_levels(cluster, test, settings, **resources)


def test_a_placement_is_the_same_in_whichever_order_it_was_asked_for():
    chance = random.Random(1)
    words = ["free", "pack", "scatter", "vscatter", "excl", "exclhost", "shared", "group=a"]
    for _ in range(200):
        asked = [f"-l place={word}" for word in chance.sample(words, 3)]
        found = set()
        for order in permutations(asked):
            try:
                found.add(two_levels(order[0], " ".join(order[1:]))[-1])
            except Conflict:
                found.add("refused")
        assert len(found) == 1, asked


def test_a_umask_in_extra_args_is_not_overruled_by_the_shells():
    request = Request("a", (Resources(extra_args=["-W", "umask=027"]),), Settings())
    assert "umask" not in requests.submit_command(request, "/a.sh", "/a", "")
    assert requests.directives(request)[-1] == "#PBS -W umask=027"


def test_any_account_stays_one_word_of_one_directive():
    for account in filter(str.isprintable, nasty_texts(1)):
        (line,) = (each for each in directives(settings={"account": account}) if each[:2] == "-A")
        assert shlex.split(line) == ["-A", account]
        assert not line.endswith("\\")  # qsub would join the next line to it


@pytest.mark.parametrize("after", ["", "parent"])
def test_any_path_reaches_qsub_as_it_is(tmp_path, after):
    (tmp_path / "qsub").write_text('#!/bin/bash\nprintf "%s\\0" "$@" >>said')
    (tmp_path / "qsub").chmod(0o755)
    request, paths = Request("a", (Resources(),), Settings()), nasty_texts(2, 40)
    commands = [requests.submit_command(request, f"/{p}.sh", f"/{p}", after) for p in paths]
    script = "\n".join(["PATH=$PWD:$PATH parent=1.x", *commands]).encode(errors="surrogateescape")
    subprocess.run(["bash"], input=script, cwd=tmp_path, check=True, capture_output=True)
    words = (tmp_path / "said").read_bytes().decode(errors="surrogateescape").split("\0")
    assert [w for w in words if w[:1] == "/"] == [
        f"/{path}{suffix}" for path in paths for suffix in (".0.log", ".sh")
    ]
    assert words.count("depend=afterok:1.x") == len(paths) * bool(after)


@pytest.mark.parametrize(
    ("template", "tasks", "expected"),
    [
        ("", 1, ""),
        ("", 4, 'mpiexec -n 4 --hostfile "$PBS_NODEFILE"'),
        ("/mpi/mpirun -q", 1, '/mpi/mpirun -q -n 1 --hostfile "$PBS_NODEFILE"'),
        ("aprun", 4, "aprun -n 4"),
        ("mpirun -np {tasks} -f {hostfile}", 4, 'mpirun -np 4 -f "$PBS_NODEFILE"'),
    ],
)
def test_the_launcher_gets_the_ranks_and_the_node_file(template, tasks, expected):
    assert requests.launcher([Resources(tasks=tasks)], template) == expected
