"""A simulated cluster, and a user who sees a run through on it with the real engine.

    world = World(nodes=2000, site=Site(prolog=20), program=lambda execution: Outcome(...))
    world.start({"triad": {"command": "./triad", "each": "node"}})
    run = world.finish()   # world.timeline.now is how long it took, world.commands what it cost

Runs are stored under XDG_DATA_HOME, as real ones are.
"""

import itertools
import random
from collections import Counter, defaultdict
from pathlib import Path
from unittest import mock

from hpcconsole.base.errors import Unreachable
from hpcconsole.catalog.tests import Case, Test
from hpcconsole.config import Settings
from hpcconsole.engine import create
from hpcconsole.store import folders, requests
from hpcconsole.store.definitions import Specs
from hpcconsole.store.folders import Stored
from hpcconsole.store.model import Options
from tests.sim import client
from tests.sim.allocation import Allocation
from tests.sim.client import Client, Killed
from tests.sim.clock import ClientClock, Timeline
from tests.sim.disk import Disk
from tests.sim.runner import Cleanup, Outcome, Plan, Runner
from tests.sim.scheduler import Node, Scheduler, Site

_LONGEST_NAP = 2  # while nothing happens, the client oversleeps, which saves most of its ticks


class World:
    def __init__(self, nodes=4, site=None, program=None, seed=0, **settings):
        """`nodes` is a number or a list. `program` gives an Execution its Outcome."""
        if isinstance(nodes, int):
            nodes = [Node(f"n{number}") for number in range(1, nodes + 1)]
        self.chance = random.Random(seed)
        self.timeline = Timeline()
        self.clock = ClientClock(self.timeline)
        self.disk = Disk(self.timeline, self.chance)
        self.scheduler = Scheduler(self.timeline, nodes, site or Site(), self._launch)
        self.settings = Settings(scheduler="sim", workdir=client.WORKDIR, **settings)
        self.program = program or (lambda execution: Outcome())
        self.setup_seconds = 0.05
        self.records_a_look = 4000

        # What faults set.
        self.kill_in = None
        """So many of the client's contacts with the world from now."""
        self.wants_to_quit = False
        self.away_for = 0.0
        """How long the next client takes to come."""
        self.glances = False
        """Whether the next client is a `show`, which catches up and leaves."""
        self.link_down_until = 0.0
        self.link_just_cut = False
        self.slow = {}
        """Seconds for the reply to each command. `lag` is at most how long any takes to arrive."""
        self.losses = defaultdict(list)
        """For the next calls of each command: `request`, `reply` or `twice`."""
        self.on_command = {}
        """A fault to apply at the next call of each command."""

        # What has happened.
        self.folder = None
        self.client = None
        self.executions = []
        self.commands = Counter()
        self.plans = {}
        """By a job's token, each task's."""
        self.cleanups = {}
        self.allocations = {}
        """By token: the model of its script, once that has begun."""
        self.requests = defaultdict(list)
        """By an allocation's token: those that it has yet to read."""
        self._steps_in = defaultdict(list)
        self._blown = defaultdict(list)
        self.last_seen = None
        """The run as the last client that left in good order had it."""
        self.blows = defaultdict(list)
        """By a step's key: how faults have ended the jobs that held it."""
        self.died_at = {}
        """By a node's name."""
        self.cancel_was_asked = False
        self.deadlines = {}
        """When each stored deadline really is, on the timeline."""
        self.concluded_at = {}
        self._specs = Specs()

    def start(self, tests, **options):
        """Stores a run of every case of these tests, which are tables by their names."""
        cases = []
        for name, table in tests.items():
            test = Test(name, Path("sim.toml"), table)
            for values in itertools.product(*test.axes.values()):
                cases.append(Case(test, dict(zip(test.axes, values, strict=True))))
        cluster = client.connect(self, client.Link(self))
        named = mock.patch.object(folders, "new_id", return_value=folders.new_id())
        with named, mock.patch("time.time", self.clock.wall):
            self.folder = create.draft(cases, cluster, self.settings, Options(**options)).save()
        run = self.run
        self.deadlines[run.cases[0].last.deadline] = self.timeline.now + run.options.deadline

    @property
    def run(self):
        """As the client has it, or else as it is stored."""
        return (self.client.stored if self.client else Stored(self.folder)).run

    def finish(self, within=7200):
        """Follows the run to its end, with a new client whenever one is gone."""
        self.follow(until=lambda: self.timeline.now > within)
        assert self.client is None, f"the run has not ended after {within} s"
        return Stored(self.folder).run

    def follow(self, until):
        """Until that holds, or the run has ended."""
        while not until():
            try:
                if self._step():
                    return
            except Killed:
                self._lose_client()

    def _step(self):
        """Whether the run has ended."""
        if not self.client:
            try:
                self.client = Client(self, submits=not self.glances)
                self.glances = False
            except Unreachable:
                self.timeline.advance(3)
                return False
        driver = self.client.driver
        pause = driver.tick()
        finished = driver.finished and not requests.pending(self.folder)
        has_seen_enough = not self.client.submits and (driver.settled or self.run.stale)
        if finished or has_seen_enough or self.wants_to_quit:
            self.client.close()
            self.last_seen, self.wants_to_quit = self.run, False
            self._lose_client(comes_back=not finished)
            return finished
        idle = min(self.timeline.next_due - self.timeline.now, _LONGEST_NAP)
        self.timeline.advance(max(pause, idle) if driver.settled else pause)
        return False

    def _lose_client(self, *, comes_back=True):
        if self.client:
            self.client.journal.abandon()
        self.client = None
        if comes_back:
            away, self.away_for = self.away_for, 0
            self.timeline.advance(away + 0.3)

    def note_intent(self, intent, run):
        """Stands for the job's script, which says the same in bash."""
        plans = self.plans[intent.token] = []
        for keys in intent.tasks:
            steps = [run.steps[key] for key in keys]
            programs = [self._specs.of(step.attempt).programs[step.index] for step in steps]
            deadline = steps[0].attempt.deadline
            plan = Plan(
                token=intent.token,
                steps=steps,
                limits=[program.parts[0].time for program in programs],
                packed=intent.packed,
                deadline=deadline and deadline + self.client.cluster.clock_offset,
                patience=max(run.settings.output_wait, 30),
                as_step=bool(intent.allocation),
            )
            plans.append(plan)
        if intent.allocation:
            self._steps_in[intent.allocation].append(intent.token)
            for fate in self._blown[intent.allocation]:
                self.blow(intent.token, fate)

    def blow(self, token, fate, task=0):
        """Notes that a fault has ended a job, or an allocation and so all that is sent to it."""
        if token in self.allocations:
            self._blown[token].append(fate)
            for each in self._steps_in[token]:
                self.blow(each, fate)
        else:
            for step in self.plans[token][task].steps:
                self.blows[step.key].append(fate)

    def is_allocation(self, task):
        return Path(task.job.script).stem in self.allocations

    def plan_of(self, task):
        """None for an allocation, or the job of a cleanup."""
        plans = self.plans.get(Path(task.job.script).stem)
        return plans and plans[task.index]

    def _launch(self, task, on_exit):
        if plan := self.plan_of(task):
            return Runner(self, plan, task, on_exit)
        if self.is_allocation(task):
            return Allocation(self, Path(task.job.script).stem, task, on_exit)
        return Cleanup(self, self.cleanups[Path(task.job.script).stem], on_exit)
