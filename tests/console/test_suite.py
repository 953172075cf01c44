"""A suite for several clusters, in the console."""

import json


async def test_switching_cluster_brings_its_keys_and_its_bounds(console, user):
    path = user.home / "config/hpcconsole/config.toml"
    other = f"[clusters.other]\nscheduler = 'local'\nworkdir = {json.dumps(str(user.workdir))}"
    path.write_text(f"default_cluster = 'test'\n{path.read_text()}\n{other}")
    user.define("""
        [tests.rate]
        command = "echo rate 100"
        metrics.rate.pattern = 'rate (.+)'
        on.test.metrics.rate.min = 50
        on.other.metrics.rate.min = 200
    """)
    async with console(size=(200, 50)) as hands:
        await hands.see("# tests.rate.on.test (own.toml)")
        await hands.see("test (local)  connected")
        await hands.press("c", "j", "enter")
        await hands.see("other (local)  connected")
        await hands.see("metrics.rate.min = 200")
        await hands.press("enter")
        await hands.see("below the minimum of 200")


async def test_a_run_can_be_pinned(console, user):
    user.define("[tests.rate]\ncommand = 'echo 100'\nmetrics.rate.pattern = '(.+)'")
    user("run", "rate")
    async with console("results") as hands:
        await hands.see("1 passed")
        await hands.press("e")
        await hands.see("CSV: results")
        await hands.press("end", "enter", *"p.toml", "enter")
        await hands.notice("Exported to")
    assert (user.home / "p.toml").read_text() == user("pin").stdout
