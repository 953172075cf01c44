"""Whatever a run has been through, its checkpoint is the run that its journals replay to."""

import shutil
from unittest import mock

from hypothesis import HealthCheck, Phase, given, settings

from hpcconsole.store import cache, checkpoint
from hpcconsole.store.folders import Stored
from tests.sim.client import Client
from tests.sim.schedules import SCHEDULES
from tests.support.graphs import flattened


@settings(
    max_examples=60,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    derandomize=True,
    suppress_health_check=HealthCheck,
)
@given(SCHEDULES)
def test_a_checkpoint_loads_as_the_replay_whether_a_reader_or_the_driver_saved_it(schedule):
    with mock.patch.object(Client, "close", autospec=True, side_effect=Client.close) as close:
        world = schedule.play()
    replayed = Stored(world.folder)
    savers = [replayed.run]
    if close.called and (driven := close.call_args.args[0].stored.run).finished:
        driven.version = replayed.run.version  # it does not apply its own lease's events
        savers.append(driven)
    for run in savers:
        with mock.patch.object(checkpoint, "PAGE", 2):
            checkpoint.save(cache.Cache(world.folder), run, replayed.reader.position)
            loaded, position = checkpoint.load(cache.Cache(world.folder))
        assert flattened(loaded) == flattened(replayed.run)
        assert position == replayed.reader.position
    shutil.rmtree(world.folder)
