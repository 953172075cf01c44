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
