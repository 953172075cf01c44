"""Reads the records that jobs leave. A stored record is deleted, so a look costs only the news."""

import logging
import math

from hpcconsole.diagnosis import causes, verdict
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive import records
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.records import Fields, Record
from hpcconsole.store import events
from hpcconsole.store.model import Step

_SPENT_AT_ONCE = 100  # what is left at the end of the run, the user waits for
_STEPS_A_SECOND = 1000  # more than packs get through, so that a rest does not hold up the run's end
_LONGEST_REST = 2  # seconds
_log = logging.getLogger(__name__)


class Inbox:
    def __init__(self, context: Context, *, may_rest: bool) -> None:
        """A driver that only catches up must not rest: it would leave before its next look."""
        self._context = context
        self._may_rest = may_rest
        self._stored: list[str] = []
        """The files that the next look deletes."""
        self._in_kept_files: set[Record] = set()
        """Stored records that show again, since their file may yet get others."""
        self._early_exits: dict[Step, float] = {}
        """When each exit record was first seen whose start record has yet to show."""
        self._last_stored = context.now()
        self._looked = -math.inf
        self._backlogged = False
        self._resting = False

    def read(self) -> bool:
        """Whether there was news. The journal must be committed between calls."""
        context = self._context
        if not (context.run.jobs or context.run.allocations):
            return False
        self._resting = context.now() < self._looked + self._rest()
        if self._resting:
            return False
        spent = []
        if len(context.spent) > _SPENT_AT_ONCE:
            spent, context.spent = sorted(context.spent), set()
        # A job that is killed leaves its file unclosed, and those must not crowd out the news.
        kept = len({record.file for record in self._in_kept_files})
        look = context.workdir.read_inbox(self._stored, spent, kept)
        self._looked = context.now()
        news = self._take_new(records.parse(look.lines))
        if news:
            self._last_stored = context.now()
        # Files that stay torn must not pass for a backlog for ever.
        stuck = context.now() - self._last_stored > context.run.settings.output_wait
        self._backlogged = look.more and not stuck
        return news

    def may_have_more(self, step: Step) -> bool:
        """Whether a record of the step's may be there, and not stored yet."""
        since = self._early_exits.get(step)
        waits = since is not None and self._context.now() - since < self._patience + 1
        return self._backlogged or self._resting or waits

    def tidy(self) -> None:
        context = self._context
        if self._stored or context.spent:
            context.workdir.delete(self._stored, sorted(context.spent))
            self._stored, context.spent = [], set()

    def _rest(self) -> int:
        """Seconds between looks. Each starts several programs, so long packs get fewer looks."""
        if self._backlogged or not self._may_rest:
            return 0
        packs = (job for job in self._context.run.jobs_out.values() if job.packed)
        in_packs = sum(len(steps) for job in packs for steps in job.live.values())
        return min(in_packs // _STEPS_A_SECOND, _LONGEST_REST)

    @property
    def _patience(self) -> float:
        """How long an exit record waits for its start record."""
        return self._context.run.settings.output_wait / 2

    def _take_new(self, found: records.Found) -> bool:
        """Whether any record was new, and is done with."""
        new = [record for record in found.records if record not in self._in_kept_files]
        untaken = {record for record in new if not self._take(record)}
        needed = {record.file for record in untaken}
        self._stored = [file for file in found.finished_files if file not in needed]
        going = set(self._stored)
        self._in_kept_files = {each for each in found.records if each.file not in going} - untaken
        return len(new) > len(untaken)

    def _take(self, record: Record) -> bool:
        """Whether the record is done with."""
        fields = record.fields()
        try:
            match record.kind:
                case "start":
                    self._take_start(fields)
                case "facts":
                    self._take_facts(fields)
                case "exit":
                    return self._take_exit(fields)
                case "left":
                    self._take_left(fields)
                case "allocation":
                    self._context.holds.take_record(fields)
        except (LookupError, ValueError):  # its case ends as an error when its job does
            _log.debug("a record in %s is damaged", record.file)
            return False
        return True

    def _notice(self, fields: Fields) -> Step:
        step = self._context.run.steps[fields["key"]]
        if step.attempt in self._context.run.live:
            self._context.noticed[step] = self._context.now()
        return step

    def _take_start(self, fields: Fields) -> None:
        if self._notice(fields).started:
            return
        if fields["token"] not in self._context.run.jobs:
            raise LookupError("no such job")
        self._context.emit(records.started(fields))
        self._take_facts(fields)

    def _take_facts(self, fields: Fields) -> None:
        run = self._context.run
        node = run.steps[fields["key"]].nodes[:1]  # the one that the script runs on
        news = {}
        for name, value in records.facts(fields).items():
            known_on = run.facts.get(name, {}).get(value)
            if known_on is None or not known_on.issuperset(node):
                news[name] = value
        if news:
            self._context.emit(events.FactsSeen(facts=news, nodes=node))

    def _take_exit(self, fields: Fields) -> bool:
        context, step = self._context, self._notice(fields)
        wanted = step.attempt in context.run.live and not step.exit
        if wanted and not step.started:
            # Its start record names the nodes, and NFS may show that one later.
            since = self._early_exits.setdefault(step, context.now())
            if context.now() - since < self._patience:
                return False
        if wanted:
            context.emit(records.exited(fields))
        self._early_exits.pop(step, None)
        return True

    def _take_left(self, fields: Fields) -> None:
        """Steps that a job chose not to start."""
        context = self._context
        job, why = context.run.jobs[fields["token"]], fields["why"]
        held = job.live.get(int(fields["task"]), {})
        named = (context.run.steps[key] for key in fields["keys"].split())
        steps = [step for step in named if step in held]
        _log.info("job %s left %d steps unstarted: %.20s", job.name, len(steps), why)
        if why == "time":
            context.hand_back(steps)
        elif why == "deadline":
            allowed = context.run.options.allow_untested
            too_late = verdict.untested(causes.PackedAtDeadline(), allowed=allowed)
            for step in steps:
                context.end(step.attempt, too_late)
        elif why == "blocked":
            for step in steps:
                self._take_blocked(step)

    def _take_blocked(self, step: Step) -> None:
        """A stage found no sign that the one before it had succeeded."""
        context, attempt = self._context, step.attempt
        if attempt.cancelling:  # a cancel tells later stages not to wait
            return
        untouched = not (attempt.started or attempt.current.index)
        if untouched and attempt.deadline and context.has_passed(attempt.deadline):
            return  # the first stage came too late, and that is its verdict
        if step is attempt.current:
            context.end(attempt, Verdict(Status.ERROR, causes.StageFilesGone()))
        elif not attempt.current.exit:
            cause = causes.StageOutOfOrder(step.name)
            context.stopping.setdefault(attempt, Verdict(Status.ERROR, cause))
