"""Schedules: a site, a run, and the faults that befall them."""

import itertools
import random
from dataclasses import dataclass, field, fields, replace

from hypothesis import strategies as st

from hpcconsole.backends.model import JobState
from tests.sim import faults
from tests.sim.runner import Outcome
from tests.sim.scheduler import Site
from tests.sim.world import World

LIMIT = 40
"""Each step's time limit, in seconds."""
_SPEED = {"speed": {"pattern": r"^speed (\d+)"}}
_STAGES = [{"name": name, "command": name} for name in ("make", "check", "use")]
_FATES = [JobState.PENDING, JobState.NODE_FAIL, JobState.PREEMPTED]
_FATES += [JobState.CANCELLED, JobState.NOT_LAUNCHED]
SHAPES = {
    "array": {"command": "x"},
    "pack": {"command": "x", "pack": True},
    "serial_pack": {"command": "x", "pack": True, "resources": {"exclusive": True}},
    "two_nodes": {"command": "x", "resources": {"nodes": 2}},
    "one_at_a_time": {"command": "x", "max_parallel": 1},
    "chain": {"stages": _STAGES},
    "chain_with_cleanup": {"stages": _STAGES[:2], "cleanup": "undo"},
    "each_node": {"command": "x", "each": "node"},
    "each_pair": {"command": "x", "each": "pair"},
    "admin": {"command": "x", "admin": True},
    "too_large": {"command": "x", "resources": {"nodes": 99}},
}
_COMMON = ("array", "pack", "serial_pack", "chain", "each_node")


@dataclass(frozen=True)
class Work:
    """A test."""

    shape: str
    cases: int = 1
    needs_the_first: bool = False


@dataclass(frozen=True)
class Schedule:
    work: list[Work]
    faults: list[tuple[float, object]] = field(default_factory=list)
    """Each with its moment."""
    site: Site = field(default_factory=Site)
    nodes: int = 2
    max_jobs: int = 1000
    retries: int = 0
    deadline: int = 0
    retest: bool = False
    records_a_look: int = 4000
    setup_seconds: float = 0.05
    seed: int = 0
    """For what the cases do, and for the small delays."""

    def tests(self):
        tables = {}
        for number, work in enumerate(self.work):
            table = SHAPES[work.shape] | {"metrics": _SPEED}
            table["matrix"] = {"n": list(range(1 if "each" in table else work.cases))}
            table["resources"] = table.get("resources", {}) | {"time": f"{LIMIT}s"}
            if number and work.needs_the_first:
                table["needs"] = "t0"
            tables[f"t{number}"] = table
        return tables

    def program(self, execution):
        chance = random.Random(f"{self.seed} {execution.step.key}")
        seconds = chance.choices([0.1, 1.5, 4, 12, LIMIT + 1], [12, 12, 8, 3, 0.3])[0]
        code = chance.choices([0, 1, 139], [16, 3, 1])[0]
        # Alike, so that no sweep finds an outlier, and long enough to be torn into another number.
        return Outcome(seconds, code, stdout=f"speed {chance.randrange(100000, 100100)}\n")

    def play(self):
        """The world, once its run has ended."""
        settings = {"max_jobs": self.max_jobs, "output_wait": 12, "poll_interval": 8}
        world = World(self.nodes, self.site, self.program, self.seed, **settings)
        world.records_a_look, world.setup_seconds = self.records_a_look, self.setup_seconds
        options = {"retries": self.retries, "deadline": self.deadline, "retest": self.retest}
        world.start(self.tests(), rounds=1 + self.site.has_steps, allow_admin=True, **options)
        for moment, fault in self.faults:
            world.timeline.after(moment, fault, world)
        world.finish(within=3600)
        return world


def from_seed(seed):
    """Hypothesis's own draws would be mostly variations of each other, and reach far less."""
    chance = random.Random(seed)
    one_of = chance.choice
    shapes = chance.choices([*SHAPES, *_COMMON, *_COMMON], k=chance.randint(1, 3))
    site = Site(
        submit_limit=one_of([None, None, 1, 3]),
        max_array=one_of([1000, 1000, 2, 1]),
        max_time=one_of([None, None, None, LIMIT]),
        keeps_ended=one_of([300, 300, 3, 0]),
        accounting=one_of([False, True]),
        prolog=one_of([0, 0, 2]),
        epilog=one_of([0, 0, 3]),
    )
    schedule = Schedule(
        work=[Work(shape, chance.randint(1, 4), chance.random() < 0.3) for shape in shapes],
        faults=[(_moment(chance), _fault(chance)) for _ in range(chance.randint(1, 7))],
        site=site,
        nodes=chance.randint(2, 4),
        max_jobs=one_of([1000, 1000, 3, 1]),
        retries=one_of([0, 0, 1, 2]),
        deadline=one_of([0, 0, 0, 1, 6, 60]),
        records_a_look=one_of([4000, 4000, 2]),
        setup_seconds=one_of([0.05, 0.05, 2]),
        retest=one_of([False, True]),
        seed=seed,
    )
    return _with_steps(schedule, chance) if chance.random() < 0.4 else schedule


def _with_steps(schedule, chance):
    """On a site that has them, with a sweep among its tests and the faults that they can meet."""
    one_of, pick = chance.choice, chance.randrange(8)
    site = replace(
        schedule.site,
        has_steps=True,
        forbids_steps=chance.random() < 0.05,
        forbids_shrinking=chance.random() < 0.15,
        running_limit=one_of([None, None, 1, 2]),
        max_nodes=one_of([None, None, None, 9]),
    )
    theirs = [
        faults.EndStep(pick),
        faults.NodeDies(pick, one_of([3, 20, 100])),
        faults.SlowStart(pick, one_of([8, 30, 100])),
    ]
    more = [(_moment(chance), fault) for fault in theirs if chance.random() < 0.25]
    return replace(
        schedule,
        site=site,
        nodes=one_of([3, 4, 6, 12]),
        work=[*schedule.work[:2], Work(one_of(["each_node", "each_pair"]))],
        faults=schedule.faults + more,
    )


def _moment(chance):
    """Most can go wrong while the first jobs go in."""
    return 0 if chance.random() < 0.3 else round(chance.expovariate(1 / 6), 2)


def _fault(chance):
    one_of = chance.choice
    away, pick = one_of([0, 0, 3, 15, 60]), chance.randrange(8)
    verb = one_of(["submit", "submit", "queue", "cancel", "nodes"])
    weights = {
        faults.Kill(chance.randrange(25), away, then_show=chance.random() < 0.3): 3,
        faults.KillOn(verb, chance.randrange(4), away): 2,
        faults.Quit(away): 1,
        faults.EndJob(one_of(_FATES), pick): 4,
        faults.Lose(verb, one_of(["request", "reply", "twice"]), one_of([1, 1, 2, 7])): 3,
        faults.Slow(one_of([verb, verb, "lag"]), one_of([1, 6, 25])): 3,
        faults.LinkDown(one_of([0.5, 5, 40])): 1,
        faults.Outage(one_of([2, 10, 40])): 1,
        faults.LateFiles(one_of([0.1, 0.45, 0.9])): 2,
        faults.ClockJump(one_of([-1, 1]) * one_of([20, 3600, 86400])): 2,
        faults.Occupy(pick, one_of([5, 12, 60])): 2,
        faults.Drain(pick, one_of([5, 60])): 1,
        faults.Cancel(one_of([None, pick, pick])): 1.5,
        faults.Rerun(pick): 1,
    }
    return chance.choices(list(weights), list(weights.values()))[0]


SCHEDULES = st.integers(0, 2**32).map(from_seed)


def parts_of(schedule):
    """The schedule with any of its faults, tests and settings left out, for shrinking."""

    def some_of(items):
        masks = st.tuples(*[st.booleans()] * len(items))
        return masks.map(lambda mask: list(itertools.compress(items, mask)))

    def or_default(record, **given):
        for each in fields(record):
            choices = st.sampled_from([each.default, getattr(record, each.name)])
            given.setdefault(each.name, choices)
        return st.builds(type(record), **given)

    return or_default(
        schedule,
        work=some_of(schedule.work).filter(bool),
        faults=some_of(schedule.faults),
        site=or_default(schedule.site),
        seed=st.just(schedule.seed),
    )
