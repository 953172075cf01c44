"""Options that are given at two levels combine, or are refused."""

import random
import shlex

import pytest

from hpcconsole.backends.model import Conflict, Node, Request
from hpcconsole.backends.slurm import requests
from hpcconsole.backends.slurm.backend import Slurm
from hpcconsole.catalog.resources import Resources
from hpcconsole.config import Settings

PLAIN = {"--job-name=a", "--time=00:10:00", "--no-requeue"}


def asked(cluster="", test="", *, hosts=(), lanes=1, settings=None, **resources):
    request = Request(
        "a",
        (Resources(extra_args=test, **resources),),
        Settings(extra_args=tuple(shlex.split(cluster)), **settings or {}),
        hosts=hosts,
        lanes=lanes,
    )
    lines = requests.directives(request, {}, "lab")
    return {shlex.split(line)[1] for line in lines} - PLAIN


@pytest.mark.parametrize(
    ("cluster", "test", "resources", "options"),
    [
        ("--gres=tmp:1T", "--gres nic", {"gpus": 2}, "--gres=gpu:2,tmp:1T,nic"),
        ("--gres=gpu:a100:2", "", {"gpus": 2}, "--gres=gpu:a100:2"),
        ("--gres=gres/gpu:2", "", {"gres": "gpu:a100:2"}, "--gres=gpu:a100:2"),
        ("--gpus-per-node=a100:2", "", {"gpus": 2}, "--gres=gpu:a100:2"),
        ("--gres=tmp:1K", "--gres=tmp:1024", {}, "--gres=tmp:1K"),
        ("-C ib", "--constr=a|b", {}, "--constraint=ib&(a|b)"),
        ("-Cib", "-C [r1|r2]", {}, "--constraint=ib&[r1|r2]"),
        ("-x n[1-2]", "--exclude=n4", {}, "--exclude=n[1-2],n4"),
        ("-L a:2", "--lic=b@db,a:2", {}, "--licenses=a:2,b@db"),
        ("--mem=100", "", {"memory": "2G"}, "--mem=2048M"),
        ("--mem=4G", "", {"memory": "2G"}, "--mem=4G"),
        ("--mem=0", "", {"memory": "2G"}, "--mem=0"),
        ("--mem-per-cpu=1G", "", {"memory": "2G"}, "--mem=2048M"),
        ("--mem=1G", "", {"memory_per_cpu": "1G", "tasks": 2}, "--mem-per-cpu=1024M --ntasks=2"),
        ("-t 1", "", {"time": "5m"}, "--time=00:05:00"),
        ("-t 1", "", {}, "--time=1"),
        ("--time=1-0", "", {"time": "5m"}, "--time=1-0"),
        ("--exclusive=user", "", {"exclusive": True}, "--exclusive"),
        ("-d afterok:1", "--dep=singleton", {}, "--dependency=afterok:1,singleton"),
        ("--export=ALL,A=1", "--export=ALL,B=2", {}, "--export=ALL,A=1,B=2"),
        ("-HN2", "--tasks-per-node 3", {"nodes": 2}, "--hold --nodes=2 --ntasks-per-node=3"),
        ("--requeue", "", {}, "--requeue"),
        ("--plugin one --flag", "--plugin=one", {}, "--plugin=one --flag"),
        ("-M lab", "", {}, ""),
    ],
)
def test_options_that_can_both_hold_are_combined(cluster, test, resources, options):
    assert asked(cluster, test, **resources) == set(options.split())


@pytest.mark.parametrize(
    ("cluster", "test", "resources"),
    [
        ("--gres=gpu:1", "", {"gpus": 2}),
        ("--gres=gpu:a100:2", "--gres=gpu:v100:2", {}),
        ("--gpus-per-node=1", "", {"gpus": 2}),
        ("--gres=none", "", {"gpus": 1}),
        ("-L a:2", "-L a:3", {}),
        ("-C [a|b]", "-C [c|d]", {}),
        ("-N1", "", {"nodes": 2}),
        ("", "--ntasks 3", {"tasks": 2}),
        ("--cpus-per-t=4", "", {"cpus_per_task": 2}),
        ("-s", "", {"exclusive": True}),
        ("-p debug", "", {"partition": "gpu"}),
        ("-A one", "--acco=two", {}),
        ("-w n1", "-F hosts", {}),
        ("--mem-per-gpu=1G", "", {"memory": "1G"}),
        ("--export=NONE", "--export=ALL", {}),
        ("--requeue", "--no-requeue", {}),
        ("--hint=nomultithread", "--hint=multithread", {}),
        ("--plugin=one", "--plugin=two", {}),
    ],
)
def test_options_that_cannot_are_refused_by_name(cluster, test, resources):
    with pytest.raises(Conflict, match=r"--\S+ in the .* and --\S+ in the .* cannot both hold"):
        asked(cluster, test, **resources)


@pytest.mark.parametrize(
    "words", ["--job=b", "-HJb", "--arr 1-2", "--out=x", "-W", "--chdir=/x", "--help", "-Mfar"]
)
def test_what_we_set_ourselves_is_refused_in_any_spelling(words):
    with pytest.raises(Conflict):
        asked(test=words)


def test_a_tests_own_account_takes_the_place_of_the_clusters():
    assert asked(test="-A mine", settings={"account": "site"}) == {"--account=mine"}
    with pytest.raises(Conflict):
        asked(cluster="-A mine", settings={"account": "site"})


def test_a_shared_job_keeps_the_room_that_its_cases_need():
    assert asked("-n1", lanes=4, nodes=1, tasks_per_node=4) == {"--nodes=1", "--ntasks-per-node=4"}
    assert "--nodelist=n2" in asked("-w n[1-3]", hosts=("n2",), nodes=1)


def test_launch_follows_a_layout_in_the_tests_extra_args():
    assert "--ntasks=6" in requests.launcher([Resources(extra_args="-N2 --tasks-per-node=3")], "")


@pytest.mark.parametrize("words", ["-N2", "--nodes=2-2", "-N2-4", "-w n[1-2]", "-w n1,n2,n1"])
def test_launch_reaches_every_node_that_extra_args_ask_for(words):
    assert "--ntasks=2" in requests.launcher([Resources(extra_args=words)], "")
    assert "--ntasks=2" in requests.launcher([Resources()], "", cluster_args=words.split())
    assert "--ntasks=1" in requests.launcher([Resources(nodes=1)], "", cluster_args=words.split())


def test_noise_in_extra_args_is_taken_or_refused_and_nothing_else():
    chance, refused = random.Random(1), 0
    names = ["-C", "--gres", "--mem", "--mem-per-cpu", "-t", "-L", "-x", "--exclusive=", "--", "-"]
    for _ in range(2000):
        name = chance.choice(names)
        words = [f"{name} '{''.join(chance.choices('a1G:,|([*-²', k=3))}'" for _ in range(2)]
        try:
            asked(*words, gpus=1, memory="1G")
        except Conflict:
            refused += 1
    assert 0 < refused < 2000


@pytest.mark.parametrize(
    ("words", "resources", "lack"),
    [
        ("-C ib", {}, ""),
        ("-C opa", {}, "the feature opa"),
        ("-C ib&(intel|arm)", {}, "features that match 'ib&(intel|arm)'"),
        ("-C [opa*1&ib*1]", {"nodes": 2}, ""),
        ("-x n[1-3]", {}, "a place outside --exclude=n[1-3]"),
        ("-w n[3-4]", {}, "a place in --nodelist=n[3-4]"),
        ("--gres=gpu:a100:2", {"gres": "tmp:3T"}, ""),
        ("--gpus-per-node=v100:1", {}, "1 of gpu:v100"),
        ("", {"gres": "tmp:4t"}, "4T of tmp"),
        ("", {"gpus": 3}, "3 of gpu"),
    ],
)
def test_a_node_lacks_what_any_level_names(words, resources, lack):
    node = Node("n2", "idle", 4, 1 << 30, {"gpu": 2, "gpu:a100": 2, "tmp": 3 << 40}, "amd,ib")
    slurm = Slurm(None, "/")
    assert slurm.lacks(node, Resources(**resources), Settings(extra_args=words.split())) == lack
    assert slurm.lacks(node, Resources(extra_args=words, **resources), Settings()) == lack
