"""A stored burn-in of a whole machine. The real engine runs it on the simulated cluster."""

import random

from benchmarks.bench import HPCCONSOLE
from benchmarks.growth import at_two_sizes, commands, storing_afresh
from benchmarks.screen import Screen
from hpcconsole.api.prepared import prepare
from hpcconsole.store.folders import Stored
from tests.sim.runner import Outcome
from tests.sim.scheduler import Site
from tests.sim.world import World

NODES, ROUNDS = 1_000, 12
RATE = {"command": "x", "metrics": {"rate": {"pattern": r"^(\d\S*)", "better": "higher"}}}


def burn_in(bench):
    """Two tests a node. One node loses 1% a round."""
    at_two_sizes(bench, NODES, f"a burn-in of {ROUNDS} rounds: nodes", _store, _read)


def _store(bench, count):
    chance = random.Random(1)

    def program(execution):
        number = int(execution.step.key[1:].partition("-")[0])
        share = 1 - number / 100 if "n3" in execution.nodes else 1
        return Outcome(20, stdout=f"{1000 * share * chance.gauss(1, 0.003):.2f}\n")

    with storing_afresh(bench):
        world = World(nodes=count, site=Site(has_steps=True), program=program)
        world.start({"memory": RATE, "compute": RATE}, each="node", repeat=ROUNDS)
        world.finish(within=100_000)
        prepare(Stored(world.folder))


def _read(bench, _):
    yield from commands(bench, "show", "show --json", "show memory@n3", "suspects")
    yield from commands(bench, *(f"export --table {name}" for name in ("rounds", "drift", "trend")))
    yield from commands(bench, "export -o report.html", "export -o bundle.zip")
    with Screen(bench, HPCCONSOLE, "--screen", "nodes") as screen:
        yield "console: the findings, from its start", screen.wait_for("drifts")
        screen.press("v", "WORST")
        yield "console: a node's page, with its rounds", screen.press("gd", "cold")
