"""Slurm's pending reasons in plain words. The codes are those of squeue(1)."""

import re

_PLAIN = {
    "None": "",
    "Resources": "next in line, waiting for nodes to free up",
    "Priority": "other jobs are ahead of it",
    "Dependency": "waiting for another job",
    "DependencyNeverSatisfied": "a job that it depends on failed, so it will never start",
    "BeginTime": "its earliest start time has not come",
    "JobHeldUser": "held by its owner; scontrol release frees it",
    "JobHeldAdmin": "held by an administrator",
    "JobArrayTaskLimit": "its array is running as many tasks as it may",
    "Reservation": "waiting for its reservation",
    "Licenses": "waiting for a licence",
    "Prolog": "a node's prolog is still running",
    "Cleaning": "its last run is still being cleaned up",
    "NodeDown": "a node that it needs is down",
    "PartitionDown": "the partition is down",
    "PartitionInactive": "the partition is inactive",
    "PartitionNodeLimit": "it asks for more nodes than the partition has up or allows",
    "PartitionTimeLimit": "it asks for more time than the partition allows",
    "PartitionConfig": "it asks for more than any node of the partition has",
    "BadConstraints": "no node meets its constraints",
    "InvalidAccount": "its account is not valid",
    "InvalidQOS": "its QOS is not valid",
    "JobLaunchFailure": "it could not be launched",
    "launch failed requeued held": "it failed to launch and is held; it needs a person",
}
_HOPELESS = re.compile(
    r"PartitionTimeLimit|PartitionConfig|BadConstraints|DependencyNeverSatisfied"
    r"|(QOS|Assoc)Max\w+PerJob(Limit)?|QOSMin\w+"
)


def explain(reason: str) -> str:
    if reason in _PLAIN:
        return _PLAIN[reason]
    if reason.startswith(("ReqNodeNotAvail", "Nodes required")):
        if "maintenance" in reason:
            return "it would not end before a maintenance begins"
        nodes = reason.partition("UnavailableNodes:")[2].strip()
        return f"nodes that it needs are busy, reserved, drained or down{': ' * bool(nodes)}{nodes}"
    if reason.startswith(("QOS", "Assoc")):
        whose = "QOS" if reason.startswith("QOS") else "account"
        how = "is outside" if hopeless(reason) else "is held back by"
        return f"it {how} a limit of the {whose} ({reason})"
    return reason


def hopeless(reason: str) -> bool:
    return bool(_HOPELESS.fullmatch(reason))
