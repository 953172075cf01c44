"""Reads the records that jobs leave. A stored record is deleted, so a look costs only the news."""

import time
from shlex import quote

from hpcconsole.base import hostlist
from hpcconsole.base.text import decode, one_line
from hpcconsole.diagnosis import causes, verdict
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive.context import Context
from hpcconsole.store import events
from hpcconsole.store.model import Step

_MOST = 4000
_FACTS = ("kernel", "gpu_driver", "modules", "mpi", "cpu")
_ORDER = {"start": 0, "facts": 1, "exit": 2, "left": 3}
Record = dict[str, str]


def parse(output: bytes) -> dict[str, tuple[str, Record]]:
    """Whole records by file name. A torn one is left for a later look."""
    records = {}
    for line in decode(output).split("\n"):
        name, _, rest = line.partition(":")
        kind, *cells = rest.split("\t")
        if (
            cells[-1:] == ["end"]
            and "\0" not in line
            and name.endswith(f".{kind}")
            and kind in _ORDER
        ):
            records[name] = (kind, dict(cell.partition("=")[::2] for cell in cells[:-1]))
    return records


def _exited(step: Step, record: Record) -> events.Exited:
    return events.Exited(
        key=step.key,
        at=float(record["at"]),
        code=int(record["code"]),
        ok=bool(record["ok"]),
        stopped=one_line(record.get("stopped", "")),
        said=one_line(record.get("said", "")),
        why=one_line(record.get("why", "")),
        stdout=int(record["stdout"]),
        stderr=int(record["stderr"]),
        cleanup=one_line(record.get("cleanup", "")),
        artifacts=tuple(record.get("artifacts", "").split("/")[:-1]),
        suspended=bool(int(record.get("suspended") or 0)),
        disk_full=bool(int(record.get("disk_full") or 0)),
    )


class Inbox:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._stored: list[str] = []
        self._early: dict[str, float] = {}

    def read(self) -> bool:
        """Whether there was news. The journal must be committed between calls."""
        script = f"{self._sweep()}set -- *; (($#)) || exit 0; grep -aHs '' -- \"${{@:1:{_MOST}}}\""
        reply = self._context.cluster.shell.run(script, shown="")
        self._stored = []
        records = parse(reply.stdout)
        for name in sorted(records, key=lambda name: _ORDER[records[name][0]]):
            kind, record = records[name]
            try:
                if getattr(self, f"_on_{kind}")(record) is not False:
                    self._stored.append(name)
            except (LookupError, ValueError):
                continue  # damaged: its case ends as an error when its job does
        return bool(self._stored)

    def tidy(self) -> None:
        if self._stored or self._context.spent:
            self._context.cluster.shell.run(self._sweep(everything=True), shown="")
            self._stored = []

    def _sweep(self, *, everything: bool = False) -> str:
        spent, remote = self._context.spent, quote(self._context.run.remote)
        lines = []
        if spent and (everything or len(spent) > 1000):
            lines.append(
                f"cd {remote} && find {' '.join(spent)} -maxdepth 0 -empty -delete 2>/dev/null"
            )
            spent.clear()
        lines.append("shopt -s nullglob")
        if not self._stored:  # most looks find nothing, and cd looks up every folder on its way
            lines.append(f"set -- {remote}/inbox/*; (($#)) || exit 0")
        lines.append(f"cd {remote}/inbox || exit")
        lines += [f"rm -f -- {' '.join(map(quote, self._stored))}"] * bool(self._stored)
        return "\n".join(lines) + "\n"

    def _step(self, record: Record) -> Step:
        step = self._context.run.steps[record["key"]]
        if step.attempt in self._context.run.live:
            self._context.noticed[step] = time.monotonic()
        return step

    def _on_start(self, record: Record) -> None:
        context, step = self._context, self._step(record)
        if step.started:
            return
        job = context.run.jobs[record["token"]]
        nodes = hostlist.expand(record["nodes"])
        context.emit(
            events.Started(
                key=step.key,
                token=job.token,
                task=int(record["task"]),
                at=float(record["at"]),
                job=one_line(record["job"]),
                nodes=nodes,
                cpus=one_line(record["cpus"]),
            )
        )
        self._on_facts(record)

    def _on_facts(self, record: Record) -> None:
        run = self._context.run
        node = run.steps[record["key"]].nodes[:1]  # the one that the script runs on
        facts = {name: one_line(record[name]) for name in _FACTS if record.get(name)}
        news = {
            name: value
            for name, value in facts.items()
            if value not in run.facts.get(name, ()) or not run.facts[name][value].issuperset(node)
        }
        if news:
            self._context.emit(events.FactsSeen(facts=news, nodes=node))

    def _on_exit(self, record: Record) -> bool:
        step = self._step(record)
        if not step.started and step.attempt in self._context.run.live:
            # Its start record names the nodes, and NFS may show that one later.
            since = self._early.setdefault(step.key, time.monotonic())
            if time.monotonic() - since < self._context.run.settings.output_wait / 2:
                return False
        if not step.exit and step.attempt in self._context.run.live:
            self._context.emit(_exited(step, record))
        return True

    def _on_left(self, record: Record) -> None:
        """Cases that a job chose not to start."""
        context = self._context
        job = context.run.jobs[record["token"]]
        held = job.live.get(int(record["task"]), {})
        named = (context.run.steps[key] for key in record["keys"].split())
        steps = [step for step in named if step in held]
        if record["why"] == "time":
            context.emit(events.Returned(keys=[step.key for step in steps]))
        for step in steps:
            if record["why"] == "deadline":
                allowed = context.run.options.allow_untested
                context.end(
                    step.attempt, verdict.untested(causes.PackedAtDeadline(), allowed=allowed)
                )
            elif record["why"] == "blocked" and step is step.attempt.current:
                context.end(step.attempt, Verdict(Status.ERROR, causes.StageFilesGone()))
            elif record["why"] == "blocked" and not step.attempt.current.exit:
                cause = causes.StageOutOfOrder(step.name)
                context.stopping[step.attempt] = Verdict(Status.ERROR, cause)
