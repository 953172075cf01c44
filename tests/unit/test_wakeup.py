import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from hpcconsole.base.wakeup import Wakeup


@pytest.mark.timeout(60)
def test_a_pause_that_is_over_before_it_begins_ends():
    wakeup = Wakeup()
    for _ in range(2000):
        wakeup.wake()
        wakeup.pause(math.inf)
        wakeup.pause(1e-6)
    wakeup.pause(-1)


def test_two_wakes_end_one_pause_and_the_next_waits_for_its_own():
    wakeup = Wakeup()
    wakeup.wake()
    wakeup.wake()
    wakeup.pause(math.inf)
    with ThreadPoolExecutor() as threads:
        paused = threads.submit(wakeup.pause, math.inf)
        try:
            with pytest.raises(TimeoutError):
                paused.result(0.05)
        finally:
            wakeup.wake()
        paused.result(60)
