"""The API as a front uses it, on the local backend."""

import queue
import threading

import pytest

from hpcconsole.api import Client, RunHandle, User
from hpcconsole.api.background import BackgroundRuns
from hpcconsole.api.user import Declined
from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.select import select
from hpcconsole.diagnosis.status import Status
from hpcconsole.engine.follow import Follower, wants_a_driver
from tests.support.tools import until

GATED = "[tests.a]\nmatrix.n = [1, 2]\ncommand = 'until [[ -e HERE/go ]]; do sleep 0.1; done'"


@pytest.fixture
def client(user):
    with Client() as opened:
        yield opened


def start(client, test, **choices):
    return client.plan(select(client.catalog(), [test]), choices).start()


def statuses(run):
    return [case.status for case in run.cases]


def test_a_run_is_started_followed_and_rerun(user, client):
    user.define("[tests.a]\nmatrix.n = [1, 2]\ncommand = '((n == 1 || HPCCONSOLE_ATTEMPT > 1))'")
    handle = start(client, "a", name="mine")
    assert isinstance(handle, RunHandle)
    assert handle.follow() and statuses(handle.run) == ["passed", "failed"]
    assert handle.rerun() == 1
    assert handle.follow() and statuses(client.runs.open("mine").run) == ["passed", "passed"]
    assert handle.rerun() == 0


def test_a_handle_that_stops_following_gives_the_lease_to_the_next(user, client):
    user.define(GATED)
    first = start(client, "a")
    assert not first.follow(until=lambda: first.run.counts[Status.RUNNING] > 0)
    second = client.runs.find()
    assert wants_a_driver(second.stored)
    (user.home / "go").touch()
    assert second.follow() and statuses(second.run) == ["passed"] * 2


def test_cancelling_cases_is_not_cancelling_the_run(user, client):
    user.define(GATED)
    handle = start(client, "a")
    assert handle.cancel(handle.snapshot().run.cases) is None
    assert statuses(handle.run) == ["cancelled"] * 2 and not handle.run.cancelled
    whole = start(client, "a")
    whole.cancel()
    assert whole.run.cancelled and not whole.can_cancel()


def test_a_snapshot_changes_only_when_it_is_advanced_and_not_held(user, client):
    user.define("[tests.a]\nmatrix.n = [1, 2]\ncommand = 'true'")
    handle = start(client, "a")
    snapshot = handle.snapshot()
    cases = list(snapshot.run.cases)
    handle.follow()
    with snapshot.held() as run:
        assert snapshot.fetch() and not snapshot.advance()
        assert statuses(run) == ["waiting"] * 2
    while snapshot.fetch():
        assert snapshot.advance()
    assert statuses(snapshot.run) == ["passed"] * 2
    assert snapshot.run.cases == cases  # the same objects: nothing was copied
    assert snapshot.run.version == client.runs.find().run.version


def test_admin_tests_need_a_yes_before_anything_is_stored(user):
    user.define("[tests.a]\nadmin = true\ncommand = 'true'")
    with Client() as nobody, pytest.raises(BadInput, match="--allow-admin"):
        start(nobody, "a")
    with Client(user=User(present=True)) as says_no, pytest.raises(Declined):
        start(says_no, "a")
    assert user.runs() == []


def test_a_thread_starts_over_from_the_disk_after_an_error(user, client, monkeypatch):
    user.define("[tests.a]\ncommand = 'true'")
    ended, mended, step = queue.Queue(), threading.Event(), Follower.step
    monkeypatch.setattr(Follower, "step", lambda self: step(self) if mended.is_set() else 1 / 0)
    followed, handle = BackgroundRuns(client.logins, ended.put), start(client, "a")
    followed.follow(handle)
    assert until(lambda: followed.trouble(handle.id))[1] == "division by zero"
    mended.set()
    followed.wake()
    assert statuses(ended.get(timeout=120)) == ["passed"]
    assert followed.close() == []


def test_closing_hands_a_run_that_goes_on_to_a_background_process(user, client):
    user.define(GATED + "\n[tests.b]\nneeds = 'a'\ncommand = 'touch HERE/b-ran'")
    catalog = client.catalog()
    handle = client.plan(client.with_needs(catalog, select(catalog, ["b"])), {}).start()
    followed = BackgroundRuns(client.logins, lambda run: None)
    followed.follow(handle)
    until(followed.settings)
    assert [(each.id, each.unaided) for each in followed.close()] == [(handle.id, True)]
    (user.home / "go").touch()
    until((user.home / "b-ran").exists)


@pytest.mark.parametrize("command", ["runs", "show", "export"])
def test_reading_a_finished_run_imports_no_backend_and_no_driver(user, command):
    user("run", "smoke.job")
    user.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = {line.rpartition("|")[2].strip() for line in user(command).stderr.splitlines()}
    assert "hpcconsole.store.folders" in imported
    assert not imported & {"hpcconsole.backends.cluster", "hpcconsole.engine.drive", "textual"}
