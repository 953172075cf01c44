"""A pytest plugin that spreads the tests over pytest-xdist's workers, each with its own labs."""

import os

import pytest


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    if os.environ.get("HPCCONSOLE_TEST_PBS"):
        return 0  # they would all share that server, and some stop it
    if config.getoption("quick"):
        return min(len(os.sched_getaffinity(0)), 8)
    return min(4 * len(os.sched_getaffinity(0)), 16)  # the tests mostly wait


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keeps the users of a module's fixture, such as a lab of its own, on one worker."""
    if not config.pluginmanager.hasplugin("xdist"):
        return
    for item in items:
        fixtures = item._fixtureinfo.name2fixturedefs.items()
        if names := sorted(name for name, found in fixtures if found[-1].scope == "module"):
            item.add_marker(pytest.mark.xdist_group("-".join([item.path.stem, *names])))
