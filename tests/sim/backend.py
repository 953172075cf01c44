"""The simulated scheduler's backend. It knows only the command `simctl VERB JSON`."""

import json
import shlex
from dataclasses import dataclass

from hpcconsole.backends.base import Backend, Poll
from hpcconsole.backends.listing import Listing
from hpcconsole.backends.model import Answer, JobState, Node, Partition, Seen, Submitted
from hpcconsole.backends.steps import StepLimits, Steps
from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput
from tests.sim.scheduler import INVALID, LIMIT


@dataclass
class Sim(Backend):
    name = "sim"
    job_environment = "hc_task=$SIM_TASK hc_job=$SIM_JOB HPCCONSOLE_NODES=$SIM_NODES"

    def _argv(self, verb, **argument):
        return [f"{self.workdir}/simctl", verb, json.dumps(argument)]

    def _call(self, verb, **argument):
        return json.loads(self.output_of(self._argv(verb, **argument)))

    def greet(self):
        site = self._call("config")
        self.max_array, self._has_steps = site["max_array"], site["has_steps"]

    def steps(self):
        return SimSteps(self._call) if self._has_steps else None

    def directives(self, request):
        return []

    def submit_command(self, request, script, log, after):
        wants = request.parts[0]
        argv = self._argv(
            "submit",
            name=request.name,
            script=script,
            log=log,
            tasks=request.tasks,
            node_count=wants.node_count,
            cpus=None if wants.exclusive else wants.cpus_per_node,
            seconds=wants.time,
            hosts=request.hosts,
            lanes=request.lanes,
            after="PARENT" if after else "",
        )
        return shlex.join(argv).replace("PARENT", f"'\"${after}\"'")

    def parse_submit(self, reply):
        if reply.code == 0:
            return Submitted(Answer.ACCEPTED, reply.text.strip())
        answer = {LIMIT: Answer.BUSY, INVALID: Answer.REJECTED}.get(reply.code, Answer.UNCLEAR)
        return Submitted(answer, message=reply.complaint)

    def launcher(self, parts, settings):
        return ""

    def poll(self, job_ids):
        rows = self._call("queue")
        active = [_listed(row) for row in rows if JobState(row["state"]).active]
        return Poll(list(map(_seen, rows)), Listing.of(active))

    def recall(self, jobs, since):
        return list(map(_seen, self._call("account", names=[job.name for job in jobs])))

    def cancel(self, targets):
        self._call("cancel", targets=[(t.name, t.job_id, t.tasks, t.if_pending) for t in targets])

    def partition(self, name, reservation):
        if name not in ("", "all"):
            raise BadInput(f"There is no partition '{name}'.")
        nodes = [
            Node(node, "up", cpus, 8 << 30, idle=not used, unusable=drained, finishing=finishing)
            for node, cpus, used, drained, finishing in self._call("nodes")
        ]
        return Partition("all", tuple(nodes))


class SimSteps(Steps):
    """`allocation.py` stands for the bash."""

    def __init__(self, call):
        self._call = call

    def limits(self):
        return StepLimits(at_once=512, in_all=40_000)

    def can_give(self, wants, settings):
        return True

    def can_confine(self, text):
        return True

    def were_in_the_way(self, output):
        return False

    def directives(self, request):
        return []

    def functions(self):
        return ""

    def arguments(self, wants, nodes, gpus):
        return [str(wants.time)]

    def warm_up(self, job_id, node_count):
        pass

    def shrink(self, job, keep):
        self._call("shrink", name=job.name, keep=keep)


def _seen(row):
    state, task = JobState(row["state"]), row["task"]
    return Seen(
        name=row["name"],
        job_id=row["id"],
        tasks=() if task is None else (range(task, task + 1),),
        state=state,
        reason="waiting for nodes" if state is JobState.PENDING else "",
        hopeless=row["hopeless"],
        nodes=",".join(row["nodes"]) if len(row["nodes"]) < 9 else hostlist.fold(row["nodes"]),
        ended=row["ended"],
        partition="all",
    )


def _listed(row):
    job_id = row["id"] if row["task"] is None else f"{row['id']}_{row['task']}"
    state, nodes = row["state"].upper(), ",".join(row["nodes"])
    return (job_id, "user", state, "all", "1", "", "", nodes, "", "", row["name"])
