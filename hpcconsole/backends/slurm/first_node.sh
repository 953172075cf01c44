# Slurm starts a job's script on the lowest of its nodes, in whatever order they were asked for.
# This starts it again on another, as a step that leaves all the job's resources to other steps.
hc_move_to() { # node script
    [[ $SLURMD_NODENAME != "$1" ]] || return 0
    local name code again job=()
    # The step's variables would make srun and mpirun take the step for the whole job.
    local of_node='SLURM_@(CONF|CONF_SERVER|TOPOLOGY_ADDR*|CPUS_ON_NODE|GPUS_ON_NODE|TASK_PID)'
    shopt -s extglob
    for name in "${!SLURM_@}" "${!SRUN_@}"; do
        # shellcheck disable=SC2053 # it is a pattern
        [[ $name == $of_node ]] || job+=("$name=${!name}")
    done
    # shellcheck disable=SC2016 # the other node expands these
    again='shopt -s extglob
        for name in "${!SLURM_@}" "${!SRUN_@}"; do [[ $name == $1 ]] || unset "$name"; done
        exec env "${@:3}" "$BASH" -p "$2"'
    trap : TERM INT HUP # the step is signalled too, and needs the time to write its records
    srun --nodelist="$1" --nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --mem=0 --mpi=none \
        --cpu-bind=none --export=ALL --quiet \
        bash -p -c "$again" hpcconsole "$of_node" "$2" "${job[@]}"
    code=$?
    ((code <= 128)) || kill -KILL $$
    exit "$code"
}
