"""A console whose terminal is gone does not stay behind on the login node."""

import os
import signal
import time


def test_it_ends_although_it_had_more_to_draw(user):
    screen, terminal = os.openpty()
    keys, keyboard = os.openpty()
    console = user.start(stdin=keyboard, stdout=terminal, stderr=terminal)
    drawn = b""
    while b"Tests" not in drawn:
        drawn += os.read(screen, 65536)
    os.close(screen)
    for key in b"2727" * 10:
        os.write(keys, bytes([key]))
        time.sleep(0.05)
    console.send_signal(signal.SIGHUP)
    try:
        assert console.wait(timeout=60) == 0
    finally:
        for each in (terminal, keys, keyboard):
            os.close(each)
