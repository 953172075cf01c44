"""ReFrame settings for the Slurm lab. SCHED=slurm|squeue|local, MODE=default|tuned."""

import os

tuned = os.getenv("MODE") == "tuned"
general = {"remote_detect": False}
if tuned:  # a steady 10 polls a second, with no back-off
    general.update(poll_rate_max=10, poll_rate_min=10, poll_rate_decay=0)

site_configuration = {
    "systems": [
        {
            "name": "lab",
            "hostnames": [".*"],
            "partitions": [
                {
                    "name": "debug",
                    "scheduler": os.getenv("SCHED", "slurm"),
                    "launcher": "local",  # no srun step: the cheapest way to run echo
                    "environs": ["builtin"],
                    "max_jobs": 1000,
                    "processor": {"num_cpus": 4},  # skips auto-detection
                }
            ],
        }
    ],
    "general": [general],
}

if tuned:  # no debug log: each record about a finished job runs `scontrol show hostname`
    site_configuration["logging"] = [{"level": "info"}]
