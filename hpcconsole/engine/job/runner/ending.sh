# What happens when a case's command or its cleanup has ended.

hc_reap() { # index
    local pid=${hc_pids[$1]} code
    hc_focus "$1"
    wait "$pid" 2>/dev/null
    code=$?
    while kill -0 "$pid" 2>/dev/null; do # a signal cut the wait short
        wait "$pid" 2>/dev/null
        code=$?
    done
    unset "hc_pids[$1]"
    hc_clock
    if [[ ${hc_codes[hc_i]-} ]]; then
        hc_cleanups[hc_i]=$code
        hc_judge
        hc_report
    else
        hc_command_ended "$pid" "$code"
    fi
}

hc_command_ended() { # pid exit-code
    if [[ -z ${hc_stopped[hc_i]-} ]]; then
        hc_stopped[hc_i]=''
        [[ $hc_stop ]] || hc_await_signal "$2"
        if [[ $hc_stop ]]; then
            hc_stopped[hc_i]=signal
        fi
    fi
    hc_codes[hc_i]=$2
    hc_suspended[hc_i]=$((hc_paused - hc_paused_before[hc_i]))
    hc_end_group "$1"
    if ((${#hc_judged[@]} > 0)); then
        hc_copy_files
    fi
    hc_judge
    # Before the cleanup, which may free the room.
    if [[ -z $hc_ok && $hc_said != skip ]] && ! hc_has_room; then
        hc_disk_full[hc_i]=1
    fi
    if hc_cleanup_is_due; then
        hc_cleanup_process </dev/null &>"$HC_BASE.cleanup" &
        hc_pids[hc_i]=$!
        hc_due[hc_i]=$((hc_tick + 300 * hc_second))
    else
        hc_report
    fi
}

hc_copy_files() { # Those that are judged: the cleanup or the next stage may change them.
    local IFS='' number file files
    for number in "${!hc_judged[@]}"; do
        # shellcheck disable=SC2206 # the name may be a glob
        files=("$hc_dir"/${hc_judged[number]})
        if [[ -f $hc_dir/${hc_judged[number]} ]]; then
            files=("$hc_dir/${hc_judged[number]}")
        fi
        for file in "${files[@]}"; do
            if [[ -f $file && -s $file && -r $file ]]; then
                { cat -- "$file" && echo; } >>"$HC_BASE.file$number" || hc_lost[hc_i]=1
            fi
        done
        hc_size "$HC_BASE.file$number"
        hc_copies[hc_i]+="$hc_bytes "
    done
}

hc_await_signal() { # exit-code: a scheduler that ends a job may reach the command before us
    local started=$((hc_due[hc_i] - hc_limit * hc_second)) ended_by_term=$((128 + 15))
    if ((hc_continues > hc_continues_before[hc_i])); then # Slurm sends CONT ahead of TERM
        sleep 1
    elif [[ ${hc_signal_lag-} ]] && (($1 == ended_by_term || hc_tick - started > hc_second)); then
        sleep "$hc_signal_lag"
    fi
}

hc_end_group() { # pid: srun and mpirun need a moment to take their ranks with them
    local try
    kill -TERM -- "-$1" 2>/dev/null || return 0
    for ((try = 0; try < 60; try++)); do
        sleep 0.05
        kill -0 -- "-$1" 2>/dev/null || return 0
        # An orphan that has ended stays in its group until init gets round to it.
        grep -qs ") [^Z] [0-9]* $1 " /proc/[0-9]*/stat || break
    done
    kill -KILL -- "-$1" 2>/dev/null
}

hc_judge() { # Sets hc_ok, and hc_said and hc_why from `fail` or `skip`.
    hc_ok='' hc_said='' hc_why=''
    if [[ ${hc_lost[hc_i]-} ]]; then
        hc_said=error hc_why="No space left in $hc_run: output was lost"
    elif [[ -s $HC_BASE.said ]]; then
        hc_said=error hc_why="what the command said with fail or skip cannot be read"
        read -r hc_said hc_why <"$HC_BASE.said"
    fi
    if [[ -z $hc_said && -z ${hc_stopped[hc_i]} && " $hc_good " == *" ${hc_codes[hc_i]} "* ]]; then
        hc_ok=1
    fi
}

hc_cleanup_is_due() {
    if [[ $hc_more && $hc_ok ]]; then # the next stage takes it over
        return 1
    fi
    [[ $hc_cleanup || $hc_admin ]] && [[ -e $hc_dir.undo ]]
}

hc_has_room() { # Whether the work directory still takes data. A quota shows only in a write.
    dd if=/dev/zero of="$HC_BASE.room" bs=64k count=1 2>/dev/null
    local code=$?
    rm -f -- "$HC_BASE.room"
    return "$code"
}
