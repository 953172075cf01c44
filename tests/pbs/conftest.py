import json
import os

import pytest

from tests.pbs.replay import Replay
from tests.pbs.server import Server


@pytest.fixture
def replay(user):
    return Replay(user)


@pytest.fixture
def server(pbs):
    """The live server, to change. The tests then run on its host, as a user with sudo."""
    if not os.environ.get("HPCCONSOLE_TEST_PBS_ADMIN"):
        pytest.skip("HPCCONSOLE_TEST_PBS_ADMIN does not allow changes to the live PBS server")
    pbs.over_ssh = pbs.settings.get("ssh", "")
    pbs.configure(ssh="")
    with Server() as live:
        yield live
        pbs.close()


@pytest.fixture(params=[True, False], ids=["history", "no-history"])
def either(request, server):
    server.set("job_history_enable", request.param)
    return server


@pytest.fixture
def hosts(pbs):
    names = [n["name"] for n in json.loads(pbs("nodes", "--json").stdout) if not n["unusable"]]
    if len(names) < 2:
        pytest.skip("the live PBS server has fewer than two nodes")
    return names
