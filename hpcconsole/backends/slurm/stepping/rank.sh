#!/bin/bash -p
# A task prolog. Slurm has just told the rank of the whole allocation, and this takes that back.
read -r nodes count cpus <<<"${HPCCONSOLE_STEP_JOB-}"
[[ $nodes ]] || exit 0
echo "export SLURM_JOB_NODELIST=$nodes"
echo "export SLURM_NODELIST=$nodes"
echo "export SLURM_JOB_NUM_NODES=$count"
echo "export SLURM_JOB_CPUS_PER_NODE=$cpus"
