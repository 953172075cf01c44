# All that a case's shell gets from us: bash text, which it runs before the command.

hc_write_prelude() { # Sets hc_prelude.
    local attempt=${hc_key#*.} own names ours variables rest=''
    own=("${hc_env[@]}" "${hc_values[@]:${hc_offsets[hc_i]}:${hc_counts[hc_i]}}")
    names=" ${own[*]%%=*} "
    names=${names/ HPCCONSOLE_CASE / } names=${names# }
    printf -v ours '%q ' "HC_HOME=$hc_dir" "HC_STAGE=$HC_STAGE" "HC_LAUNCHER=$HC_LAUNCHER" \
        "HC_WRAPPER=$HC_WRAPPER" "HC_CORES=$HC_CORES" "HC_IMAGE=$HC_IMAGE" "HC_MOUNTS=$HC_MOUNTS" \
        "HC_RUNTIME=$HC_RUNTIME" "HC_OSU_DIR=$HC_OSU_DIR" "HC_NAMES=${names% }" "HC_BASE=$HC_BASE"
    printf -v variables '%q ' "${own[@]}" "HPCCONSOLE_ATTEMPT=${attempt%.*}" \
        "HPCCONSOLE_RUN=$HPCCONSOLE_RUN" "HPCCONSOLE_SCHEDULER=$HPCCONSOLE_SCHEDULER" \
        "HPCCONSOLE_NODES=$HPCCONSOLE_NODES" "HPCCONSOLE_JOB_START=$HPCCONSOLE_JOB_START"
    if [[ $HC_CORES ]]; then
        hc_then builtin ulimit -c hard
    fi
    if ((${#hc_modules[@]} > 0)); then
        hc_then hc_load_modules "${hc_modules[@]}"
    fi
    rest+="hc_variables=($variables); hc_set_variables"$'\n'
    if [[ ${HPCCONSOLE_STEP_BIN-} ]]; then # its srun keeps a step's case on its own nodes
        rest+='PATH=$HPCCONSOLE_STEP_BIN:$PATH'$'\n'
    fi
    if ((${#hc_programs[@]} > 0)); then
        hc_then hc_need "${hc_programs[@]}"
    fi
    if [[ $hc_cleanup || $hc_admin ]]; then
        hc_then_arm
    fi
    printf -v hc_prelude 'HC_BASE=%q\n%s\n%s\nbuiltin export %s\n%sbuiltin trap - EXIT' \
        "$HC_BASE" "$hc_case_shell" "$hc_state" "$ours" "$rest"
}

hc_then() { # word...: adds a command to hc_write_prelude's rest
    local line
    printf -v line '%q ' "$@"
    rest+=$line$'\n'
}

hc_then_arm() {
    local token=$hc_token holder
    if [[ $hc_job == "${HC_JOB-}" ]]; then # no scheduler knows of this job
        token=-
    fi
    # An undo record's first line says whose it is, and for how long at most.
    holder="$HOSTNAME $$ $hc_group $token $((${hc_now%.*} + hc_limit + 400)) $HPCCONSOLE_RUN"
    hc_then hc_arm "$hc_cleanup" "$hc_admin" "$holder" "${hc_run%/*}/admin.lock"
}
