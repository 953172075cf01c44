"""One lab with a site's rules, which this folder's tests share."""

from pathlib import Path

import pytest

from tests.support.lab import Lab
from tests.support.tools import until

RULES = """
AccountingStorageEnforce=limits,qos
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
Licenses=solver:4,mesher:4
PartitionName=one Nodes=n[1-4] MaxNodes=1
PartitionName=wide Nodes=n[1-4] MinNodes=2
PartitionName=picky Nodes=n[1-4]
PartitionName=private Nodes=n[1-4] AllowAccounts=other
PartitionName=shut Nodes=n[1-4] State=DOWN
PartitionName=draining Nodes=n[1-4] State=DRAIN
PartitionName=empty
PartitionName=cancel Nodes=n1 PreemptMode=CANCEL
PartitionName=requeue Nodes=n1 PreemptMode=REQUEUE
PartitionName=grace Nodes=n1 PreemptMode=CANCEL GraceTime=300
PartitionName=urgent Nodes=n1 PreemptMode=OFF PriorityTier=9
"""
QOS = {
    "gold": "Priority=1",
    "pernode": "MaxTRESPerNode=cpu=1",
    "peruser": "MaxTRESPerUser=cpu=2",
    "pool": "GrpTRES=mem=300",
}
FILTER = """
function slurm_job_submit(job)
    if job.comment == "rename" then job.name = "site_" .. job.name .. "-7" end
    if job.comment == "no arrays" and job.array_inx then
        slurm.log_user("arrays are not allowed here")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keeps these tests on one worker, so that the lab is built once."""
    if config.pluginmanager.hasplugin("xdist"):
        for item in items:
            if item.path.parent == Path(__file__).parent:
                item.add_marker(pytest.mark.xdist_group("site"))


@pytest.fixture(scope="package")
def lab(tmp_path_factory):
    """A node's prolog runs the file of its name in `lab.prologs`, if there is one."""
    prologs = tmp_path_factory.mktemp("prologs")
    prolog = prologs / "run"
    prolog.write_text(f'#!/bin/sh\nown={prologs}/$SLURMD_NODENAME\n[ ! -e "$own" ] || . "$own"\n')
    prolog.chmod(0o755)
    with Lab(extra=f"Prolog={prolog}{RULES}", accounting=True) as site:
        site.prologs = prologs
        for name, limit in QOS.items():
            site("sacctmgr", "-i", "add", "qos", name, "set", limit)
        site("sacctmgr", "-i", "add", "account", "site,other")
        site("sacctmgr", "-i", "add", "account", "poor", "GrpTRES=cpu=1")
        site("sacctmgr", "-i", "add", "account", "child", "parent=poor")
        me = site("id", "-un")
        allowed = f"qos=normal,{','.join(QOS)}"
        site("sacctmgr", "-i", "add", "user", me, "account=site,child", allowed)
        site("sacctmgr", "-i", "modify", "user", me, "set", "defaultaccount=site")
        with site.stopped("slurmctld"):
            (site.folder / "job_submit.lua").write_text(FILTER)
            with (site.folder / "slurm.conf").open("a") as conf:
                conf.write("JobSubmitPlugins=lua\nDebugFlags=NO_CONF_HASH\n")
        site("scontrol", "update", "partitionname=picky", "allowqos=gold")
        for nodes, features in {"n1": "ib,amd", "n2": "ib,intel", "n3": "amd", "n4": "arm"}.items():
            changes = [f"{kind}features={features}" for kind in ("available", "active")]
            site("scontrol", "update", f"nodename={nodes}", *changes)
        until(lambda: site("sinfo", "-h", "-p", "debug", "-o", "%t") == "idle")
        yield site
