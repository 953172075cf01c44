"""A pytest plugin whose --quick keeps the tests that need no daemon and start no job."""

import pytest

_SLOW_FIXTURES = {"lab", "default_lab", "user"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests that start no job")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)


def _is_quick(item):
    if item.get_closest_marker("quick"):
        return True
    return not item.get_closest_marker("slow") and _SLOW_FIXTURES.isdisjoint(item.fixturenames)
