"""The time, as an object that a simulation can stand in for."""

import time


class Clock:
    def wall(self) -> float:
        """Seconds since the epoch, for stamps. It can jump either way, so never subtract it."""
        return time.time()

    def monotonic(self) -> float:
        """For intervals. It stands still while this machine sleeps."""
        return time.monotonic()

    def since_boot(self) -> float:
        """For deadlines. It never jumps, and on Linux it goes on while a laptop's lid is shut."""
        return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
