"""Slurm's pending reasons in plain words. The codes are those of its job_reason_codes page."""

import re

_CURABLE = {
    "None": "",
    "Resources": "next in line, waiting for nodes to free up",
    "Priority": "other jobs are ahead of it",
    "Dependency": "waiting for another job",
    "BeginTime": "its earliest start time has not come",
    "JobHeldUser": "held by its owner; scontrol release frees it",
    "JobHeldAdmin": "held by an administrator",
    "job requeued in held state": "requeued and held; scontrol release frees it",
    "JobArrayTaskLimit": "its array is running as many tasks as it may",
    "Reservation": "waiting for its reservation",
    "Licenses": "waiting for a licence",
    "Prolog": "a node's prolog is still running",
    "Cleaning": "its last run is still being cleaned up",
    "SchedDefer": "the scheduler has not looked at it yet",
    "NodeDown": "a node that it needs is down",
    "PartitionDown": "the partition is down",
    "PartitionInactive": "the partition is inactive",
    "PartitionNodeLimit": "it asks for more nodes than the partition has up or allows",
    "Constraints": "no node meets its constraints at present",
    "JobLaunchFailure": "it could not be launched",
    "MaxPoweredUpNodes": "as many nodes are powered up as the site allows",
    "MpiPortsBusy": "waiting for free MPI ports",
    "NvidiaImexChannels": "waiting for a free IMEX channel",
    "BurstBufferResources": "waiting for room in the burst buffer",
    "BurstBufferStageIn": "its files are being staged into the burst buffer",
    "FedJobLock": "waiting for the other clusters of the federation",
    "AccountingPolicy": "it is held back by a limit of the account or the QOS",
    "QOSUsageThreshold": "its account has used more than the QOS allows for now",
}
# A job that was sent to several partitions may meet these in one, and yet start in another.
_NEVER_IN_PARTITION = {
    "PartitionTimeLimit": "it asks for more time than the partition allows",
    "PartitionConfig": (
        "the partition does not have what it asks for, or does not admit its account or group"
    ),
    "BadConstraints": "no node meets its constraints",
    "MaxMemPerLimit": "it asks for more memory than the partition allows",
    "QOSNotAllowed": "its QOS is not permitted to use this partition",
    "AccountNotAllowed": "its account is not permitted to use this partition",
}
_NEVER = {
    "DependencyNeverSatisfied": "a job that it depends on failed, so it will never start",
    "InvalidAccount": "its account is not valid",
    "InvalidQOS": "its QOS is not valid",
    "ReservationDeleted": "its reservation was deleted",
    "ReservationInvalid": "its reservation is not valid",
    "JobHoldMaxRequeue": "it failed to start so often that Slurm has held it",
    "launch failed requeued held": "a prolog or its launch failed, and Slurm has held it",
    "user env retrieval failed requeued held": (
        "Slurm could not read the user's environment, and has held it"
    ),
}
_FORBIDDEN = re.compile(r"not permitted to use this partition|not in group permitted")
_NO_RESERVATION = re.compile(r"Reservation .* (was deleted|is invalid|has ended)")
_LIMIT = re.compile(r"(QOS|Assoc)\w+|Max\w+Per(Account|User)")
# These bound one job, whatever else is running.
_OF_ONE_JOB = re.compile(r"(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+")
_SUBJECTS = {
    "Minutes|Mins|Wall|Time": "time",
    "Jobs|Submit|[^r]JobLimit": "jobs",
    "Cpu": "CPUs",
    "Mem": "memory",
    "GRES": "GPUs or other generic resources",
    "Billing": "billing units",
    "License": "licences",
    "(Max|Min|Grp)Node": "nodes",
}


def explain(reason: str) -> str:
    reason = _with_spaces(reason)
    for table in (_CURABLE, _NEVER_IN_PARTITION, _NEVER):
        if reason in table:
            return table[reason]
    if reason.startswith(("ReqNodeNotAvail", "Nodes required")):
        return _unavailable(reason)
    if _LIMIT.fullmatch(reason):
        how = "is outside" if _OF_ONE_JOB.fullmatch(reason) else "is held back by"
        return f"it {how} {limit_named(reason)}"
    return reason


def limit_named(reason: str) -> str:
    whose = "account" if reason.startswith("Assoc") else "QOS"
    subject = next((word for code, word in _SUBJECTS.items() if re.search(code, reason)), "")
    if not subject:
        return f"a limit of the {whose} ({reason})"
    if "PerNode" in reason:
        subject += " a node"
    return f"a limit of the {whose} on {subject} ({reason})"


def _unavailable(reason: str) -> str:
    if "maintenance" in reason:
        return "it would not end before a maintenance begins"
    words = "nodes that it needs are busy, reserved, drained or down"
    nodes = reason.partition("UnavailableNodes:")[2].strip()
    return f"{words}: {nodes}" if nodes else words


def hopeless(reason: str, partitions: int = 1) -> bool:
    """Whether the reason alone shows that no wait will start the job."""
    reason = _with_spaces(reason)
    if reason in _NEVER or _NO_RESERVATION.fullmatch(reason):
        return True
    if partitions > 1:
        return False
    return bool(
        reason in _NEVER_IN_PARTITION or _FORBIDDEN.search(reason) or _OF_ONE_JOB.fullmatch(reason)
    )


def _with_spaces(reason: str) -> str:
    """Some releases write a reason's spaces as underscores."""
    return reason if " " in reason or ":" in reason else reason.replace("_", " ")
