import os

import pytest


@pytest.fixture(autouse=True)
def no_fsync(monkeypatch):
    """A simulated kill does not empty the page cache, and the disk would set the pace."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
