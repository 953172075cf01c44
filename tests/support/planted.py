"""A test into which faults can be planted, and what a check made of them."""

PLANTED = r"""
    [tests.own]
    tags = ["check"]
    params.size = 1
    command = '''
    rate=1000 node=$HPCCONSOLE_NODES
    source HERE/fault
    echo "rate $rate.$((RANDOM % 10))"
    '''
    metrics.rate = { pattern = 'rate (\S+)', better = "higher" }
"""
TEN = ("--nodes", "n[1-10]")


def with_fault(user, script):
    user.define(PLANTED)
    user.write("fault", f"{script}\ntrue\n")


def findings(user):
    return {(row["kind"], row["name"]) for row in user.rows("--table", "findings")}


def verdicts(user):
    return {row["node"]: row["verdict"] for row in user.rows("--table", "nodes")}
