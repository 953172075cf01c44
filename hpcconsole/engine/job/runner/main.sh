# Runs a job's cases, hc_lanes at a time, and leaves a record of each start and exit in the
# inbox. Needs bash 4.2. Built-ins throughout: a short case costs less than a few extra programs.

hc_keys=() hc_dirs=() hc_defs=() hc_offsets=() hc_counts=() hc_values=()
hc_pids=() hc_due=() hc_stopped=() hc_codes=() hc_cleanups=() hc_lost=() hc_commands=() hc_quiet=()
hc_paused_before=() hc_continues_before=() hc_suspended=() hc_disk_full=()
hc_stop='' hc_failed=0 hc_broken='' hc_setup_pid='' hc_binding=''
hc_continued='' hc_continues=0 hc_paused=0

hc_case() { # key directory definition VARIABLE=VALUE...
    hc_keys+=("$1") hc_dirs+=("$hc_run/work/$2") hc_defs+=("$3")
    hc_offsets+=("${#hc_values[@]}") hc_counts+=($(($# - 3))) hc_values+=("${@:4}")
}

hc_focus() { # index: makes it the case that the other functions work on
    hc_i=$1 hc_key=${hc_keys[$1]} hc_dir=${hc_dirs[$1]}
    HC_BASE=$hc_run/out/$hc_key
    hc_env=() hc_modules=() hc_programs=() hc_files='' hc_cleanup='' hc_admin='' hc_more=''
    hc_stage=0 hc_good=0 hc_piped='' HC_STAGE='' HC_WRAPPER='' HC_CORES='' HC_IMAGE='' HC_MOUNTS=''
    hc_define "${hc_defs[$1]}"
}

hc_leave() { # why first-index last-index: these cases are not started here
    hc_record "$hc_token.$hc_task.$2" left "why=$1" "keys=${hc_keys[*]:$2:$3-$2+1}"
    hc_failed=1
}

hc_start() { # Starts the next case, if it should.
    hc_focus "$hc_next"
    hc_clock
    hc_next=$((hc_next + 1))
    local elapsed=$(((hc_tick - hc_began) / 100)) last=$((${#hc_keys[@]} - 1)) why='' try
    if ((hc_stage)); then # afterok lets a job through when its parent has been forgotten
        for ((try = 0; try < hc_patience * 5; try++)); do
            [[ ! -e $hc_dir.$((hc_stage - 1)).ok && ! -e $HC_BASE.cancel ]] || break
            [[ ! -e $hc_dir.$((hc_stage - 1)).bad && -z $hc_stop ]] || break
            sleep 0.2
        done
        [[ -e $hc_dir.$((hc_stage - 1)).ok ]] || why=blocked
    elif ((hc_deadline && ${hc_now%.*} > hc_deadline)); then
        why=deadline
    elif ((hc_allotted && hc_claimed && elapsed > 20 && elapsed + hc_limit > hc_allotted)); then
        why='time'
    fi
    if [[ $why ]]; then
        hc_leave "$why" "$hc_i" "$last"
        hc_next=$((last + 1))
        return
    fi
    # Creating the log is the claim, and only one job can do that.
    set -C
    { : >"$HC_BASE.out"; } 2>/dev/null || why=claimed
    set +C
    if [[ $why ]]; then
        [[ -e $HC_BASE.out ]] || { : >"$HC_BASE.out"; hc_stop=1 hc_failed=1; return; }
        ((hc_claimed)) || [[ -e $HC_BASE.cancel ]] || exit 0 # a duplicate, or a requeue
        return
    fi
    if ((hc_claimed == 0)); then # only now is the job sure to be no duplicate
        hc_claimed=1
        hc_set_up
        hc_facts
        ((${#hc_meeting[@]} == 0)) || hc_meet "${hc_meeting[@]}"
        hc_clock
    fi
    hc_record "$hc_key" start "key=$hc_key" "at=$hc_now" "job=$hc_job" \
        "nodes=$HPCCONSOLE_NODES" "cpus=$hc_binding" "${hc_about[@]}"
    hc_about=()
    [[ -z $hc_more ]] || rm -f -- "$hc_dir.$hc_stage".{ok,bad}
    [[ ! -e $hc_dir.owed ]] || mv -- "$hc_dir".{owed,undo}
    hc_paused_before[hc_i]=$hc_paused hc_continues_before[hc_i]=$hc_continues
    hc_command_process </dev/null >>"$HC_BASE.out" 2>>"$HC_BASE.err" &
    hc_pids[hc_i]=$! hc_due[hc_i]=$((hc_tick + hc_limit * 100))
}

hc_end_group() { # pid: srun and mpirun need a moment to take their ranks with them
    local try
    kill -TERM -- "-$1" 2>/dev/null || return 0
    for ((try = 0; try < 60; try++)); do
        sleep 0.05
        kill -0 -- "-$1" 2>/dev/null || return 0
    done
    kill -KILL -- "-$1" 2>/dev/null
}

hc_await_signal() { # exit-code: a scheduler that ends a job may reach the command before us
    local ran=$((hc_tick - hc_due[hc_i] + hc_limit * 100))
    if ((hc_continues > hc_continues_before[hc_i])); then # Slurm sends CONT ahead of TERM
        sleep 1
    elif [[ ${hc_signal_lag-} ]] && (($1 == 143 || ran > 100)); then
        sleep "$hc_signal_lag"
    fi
}

hc_reap() { # index: its command, or its cleanup, has ended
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
        hc_report
        return
    fi
    [[ $hc_stop${hc_stopped[hc_i]-} ]] || hc_await_signal "$code"
    hc_codes[hc_i]=$code hc_stopped[hc_i]=${hc_stopped[hc_i]:-${hc_stop:+signal}}
    hc_suspended[hc_i]=$((hc_paused - hc_paused_before[hc_i]))
    hc_end_group "$pid"
    hc_judge
    # Before the cleanup, which may free the room.
    [[ $hc_ok || $hc_said == skip ]] || hc_has_room || hc_disk_full[hc_i]=1
    if [[ $hc_cleanup$hc_admin && -e $hc_dir.undo ]] && [[ -z $hc_more || -z $hc_ok ]]; then
        hc_cleanup_process </dev/null &>"$HC_BASE.cleanup" &
        hc_pids[hc_i]=$! hc_due[hc_i]=$((hc_tick + 30000))
    else
        hc_report
    fi
}

hc_judge() { # Sets hc_ok, and hc_said and hc_why from `fail` or `skip`.
    hc_ok='' hc_said='' hc_why=''
    [[ ! -s $HC_BASE.said ]] || read -r hc_said hc_why <"$HC_BASE.said"
    [[ -z ${hc_lost[hc_i]-} ]] || hc_said=error hc_why="No space left in $hc_run: output was lost"
    [[ $hc_said${hc_stopped[hc_i]} || " $hc_good " != *" ${hc_codes[hc_i]} "* ]] || hc_ok=1
}

hc_patrol() { # Time limits, cancels, and cases that died without a word.
    local i
    hc_clock
    ((hc_tick >= hc_patrolled + 25)) || return 0
    hc_patrolled=$hc_tick hc_rounds=$((hc_rounds + 1))
    for i in "${!hc_pids[@]}"; do
        if ! kill -0 "${hc_pids[i]}" 2>/dev/null; then
            hc_reap "$i"
        elif [[ ${hc_stopped[i]-}${hc_codes[i]-} ]]; then
            ((hc_tick < hc_due[i])) || kill -KILL -- "-${hc_pids[i]}"
        elif [[ -z $hc_stop && ${hc_commands[i]-} ]] && ! kill -0 "${hc_commands[i]}" 2>/dev/null; then
            # Something that the command left behind holds its output open. It gets 3 s to finish.
            : "${hc_quiet[i]:=$hc_tick}"
            ((hc_tick < hc_quiet[i] + 300)) || kill -TERM -- "-${hc_pids[i]}"
            ((hc_tick < hc_quiet[i] + 400)) || kill -USR1 -- "-${hc_pids[i]}" # ends the copying
        else
            if [[ $hc_stop ]]; then
                hc_stopped[i]=signal
            elif ((hc_tick >= hc_due[i])); then
                hc_stopped[i]=timeout
            elif ((${#hc_keys[@]} > 1 && hc_rounds % 8 == 0)); then
                [[ ! -e $hc_run/out/${hc_keys[i]}.cancel ]] || hc_stopped[i]=cancel
            fi
            [[ ${hc_stopped[i]-} ]] || continue
            hc_due[i]=$((hc_tick + 300))
            kill -TERM -- "-${hc_pids[i]}"
        fi
    done
}

hc_main() {
    if ! cd -- "$hc_run/inbox" || [[ ! -w . ]]; then
        echo "hpcconsole: $HOSTNAME cannot write to $hc_run; is it shared?" >&2
        kill -KILL $$ # so that nobody waits for records
    fi
    cd ..
    hc_next=0 hc_claimed=0 hc_patrolled=0 hc_rounds=0
    hc_plan
    hc_clock
    hc_began=$hc_tick
    exec {hc_wake}<> <(:)
    trap 'hc_stop=signal' TERM INT HUP
    trap 'hc_continued=1 hc_continues=$((hc_continues + 1))' CONT
    set -m # a process group for each case, so that it can be ended whole
    local word index pid
    while :; do
        while [[ -z $hc_stop ]] && ((hc_next < ${#hc_keys[@]} && ${#hc_pids[@]} < hc_lanes)); do
            hc_start
        done
        ((${#hc_pids[@]})) || break
        if read -r -t 0.25 -u "$hc_wake" word index pid; then
            case $word$pid in # a line that the timeout tore fits none, and the patrol makes up for it
            '<began'*'>') hc_commands[index]=${pid%>} ;;
            '<lost'*'>') hc_lost[index]=1 ;;
            '<ended'*'>') [[ ${hc_pids[index]-} != "${pid%>}" ]] || hc_reap "$index" ;;
            esac
        fi
        hc_patrol
    done
    hc_end_setup
    exit "$hc_failed"
}
