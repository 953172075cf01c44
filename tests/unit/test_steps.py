"""Which nodes share an allocation, and which tests a Slurm step can hold."""

from types import SimpleNamespace

import pytest

from hpcconsole.backends.slurm.steps import SlurmSteps, has_steps
from hpcconsole.catalog.load import BUILTIN, load
from hpcconsole.config import Settings
from hpcconsole.engine.allotting import Wish, allot
from hpcconsole.store import definitions

STEPS = SlurmSteps(SimpleNamespace(config={}))


def lots(jobs, most=4, gpus=None):
    wishes = [Wish(tuple(job), "", needs_gpus=False) for job in jobs.split()]
    counts = dict.fromkeys(jobs, 0) | (gpus or {})
    return [("".join(sorted(lot.nodes)), lot.wishes) for lot in allot(wishes, counts, most)]


def test_pairs_that_share_nodes_share_an_allocation_as_far_as_it_has_room():
    assert lots("ab cd ef gh bc fg de") == [("abcd", [0, 1, 4]), ("efgh", [2, 3, 5])]


def test_a_job_that_is_larger_than_any_allocation_is_in_none():
    assert lots("abcde f g") == [("fg", [1, 2])]


def test_nodes_are_kept_apart_by_their_gpus_only_where_those_are_needed():
    gpus = {"a": 4, "b": 4}
    assert lots("a b c d", gpus=gpus) == [("abcd", [0, 1, 2, 3])]
    wishes = [Wish((name,), "", name in gpus) for name in "abcd"] + [
        Wish(("b", "c"), "", needs_gpus=False)
    ]
    found = allot(wishes, {"c": 0, "d": 0} | gpus, 4)
    assert [(lot.nodes, lot.wishes) for lot in found] == [
        (["a", "b"], [0, 1]),
        (["c", "d"], [2, 3]),
    ]


@pytest.mark.parametrize(
    ("text", "confined"),
    [
        ("srun -n2 ./bench; mpirun ./bench", True),
        ('scontrol show hostnames "$SLURM_JOB_NODELIST"', True),
        ("echo $SLURM_JOB_ID >>log", True),
        ("srun --export=ALL,A=1 ./bench", True),
        ("/usr/bin/srun ./bench", False),
        ("srun --export=NONE ./bench", False),
        ("scontrol -o show job $SLURM_JOB_ID", False),
        ("sbcast input /tmp/input", False),
        ("cd /scratch/${SLURM_JOB_ID}", False),
        ('./bench >"$SLURM_JOBID.out"', False),
    ],
)
def test_what_could_reach_past_a_step_is_noticed(text, confined):
    assert STEPS.can_confine(text.encode()) is confined


def test_every_built_in_test_of_a_check_can_be_a_step():
    tests = [
        test for test in load([BUILTIN]).tests.values() if "check" in test.table.get("tags", ())
    ]
    assert len(tests) > 5
    for test in tests:
        spec = test.spec({})
        assert STEPS.can_give(spec.resources, Settings()), test.name
        assert STEPS.can_confine(f"{spec.command}\n{spec.build}".encode()), test.name
        assert STEPS.can_confine(definitions.archive(test, [{}])), test.name


def test_few_ports_for_srun_make_allocations_smaller():
    steps = SlurmSteps(SimpleNamespace(config={"SrunPortRange": "60001-60300"}))
    assert 40 < steps.limits().at_once < 300 / 4


def test_releases_before_22_05_have_no_steps():
    assert [has_steps(each) for each in ("21.08.8", "22.05.8", "26.05.5", "")] == [0, 1, 1, 0]
