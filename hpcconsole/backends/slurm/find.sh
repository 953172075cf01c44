# Succeeds where Slurm's commands are.
type sbatch squeue scontrol &>/dev/null
