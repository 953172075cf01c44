"""A console ends cleanly, whatever it still had to do."""

import os
import signal
import time

import pytest


@pytest.fixture
def started(user):
    """A console whose terminal no longer shows anything, and where to type its keys."""
    screen, terminal = os.openpty()
    keys, keyboard = os.openpty()
    console = user.start(stdin=keyboard, stdout=terminal, stderr=terminal)
    drawn = b""
    while b"Tests" not in drawn:
        drawn += os.read(screen, 65536)
    os.close(screen)
    yield console, keys
    for each in (terminal, keys, keyboard):
        os.close(each)


def test_it_ends_although_it_had_more_to_draw(started):
    console, keys = started
    for key in b"27" * 20:
        os.write(keys, bytes([key]))
        time.sleep(0.05)
    console.send_signal(signal.SIGHUP)
    assert console.wait(timeout=60) == 0


def test_keys_that_were_typed_past_the_quit_are_dropped(started):
    console, keys = started
    os.write(keys, b"q27")
    assert console.wait(timeout=60) == 0
