"""A run as the sum of its journal's events. Applying an event is the only way to change it."""

from collections.abc import Callable
from typing import Any

from hpcconsole.store import events
from hpcconsole.store.contents import Contents
from hpcconsole.store.replay import cases, jobs, rounds, sweeps


class Run(Contents):
    def apply(self, event: events.Event) -> None:
        self.version += 1
        _HANDLERS[type(event)](self, event)


_HANDLERS: dict[type, Callable[[Run, Any], None]] = {
    events.Defined: cases.on_defined,
    events.CasesAdded: cases.on_cases_added,
    events.AttemptsAdded: cases.on_attempts_added,
    events.SettingsChanged: cases.on_settings_changed,
    events.Intended: jobs.on_intended,
    events.Allocating: jobs.on_allocating,
    events.AllocationChanged: jobs.on_allocation_changed,
    events.Resent: jobs.on_resent,
    events.Accepted: jobs.on_accepted,
    events.Returned: jobs.on_returned,
    events.Noted: jobs.on_noted,
    events.Started: jobs.on_started,
    events.Exited: jobs.on_exited,
    events.Concluded: cases.on_concluded,
    events.ConcludedInWords: cases.on_concluded_in_words,
    events.Cancelling: cases.on_cancelling,
    events.Stopping: cases.on_stopping,
    events.FactsSeen: sweeps.on_facts_seen,
    events.SheetAdded: sweeps.on_sheet_added,
    events.HardwareSeen: sweeps.on_hardware_seen,
    events.CheckPlanned: sweeps.on_check_planned,
    events.Judged: sweeps.on_judged,
    events.DiagnosedInWords: sweeps.on_diagnosed_in_words,
    events.RoundBegan: rounds.on_round_began,
    events.RoundsEnded: rounds.on_rounds_ended,
    events.LinkChanged: jobs.on_link_changed,
    events.LeaseTaken: jobs.on_lease_taken,
    events.LeaseReleased: jobs.on_lease_released,
}
