# Starting a case, at most once however many jobs come for it.

hc_start() { # Starts the next case, if it should.
    local obstacle last=$((${#hc_keys[@]} - 1))
    hc_focus "$hc_next"
    hc_clock
    hc_next=$((hc_next + 1))
    hc_find_obstacle
    if [[ $obstacle ]]; then
        hc_failed=1
        hc_next=$((last + 1))
        hc_record "$hc_token.$hc_task.$hc_i" left "why=$obstacle" "keys=${hc_keys[*]:hc_i}"
        return
    fi
    hc_claim || return 0
    if ((hc_claimed == 0)); then # only now is the job sure to be no duplicate
        hc_begin_job
    fi
    hc_make_folders
    hc_record "$hc_key" start "key=$hc_key" "at=$hc_now" "job=$hc_job" \
        "nodes=$HPCCONSOLE_NODES" "cpus=$hc_binding" "${hc_about[@]}"
    hc_about=() # the job's first record is enough
    if [[ $hc_more ]]; then
        rm -f -- "$hc_dir.$hc_stage".{ok,bad}
    fi
    if [[ -e $hc_dir.owed ]]; then # the cleanup that the stage before handed over
        mv -- "$hc_dir".{owed,undo}
    fi
    hc_paused_before[hc_i]=$hc_paused
    hc_continues_before[hc_i]=$hc_continues
    hc_command_process </dev/null >>"$HC_BASE.out" 2>>"$HC_BASE.err" &
    hc_pids[hc_i]=$!
    hc_due[hc_i]=$((hc_tick + hc_limit * hc_second))
}

hc_begin_job() {
    hc_claimed=1
    hc_set_up
    hc_facts
    if [[ $hc_counting ]]; then
        hc_read_counters
    fi
    if ((${#hc_meeting[@]} > 0)); then
        hc_meet "${hc_meeting[@]}"
    fi
    hc_clock
}

hc_find_obstacle() { # Sets the caller's obstacle to why this case and the rest cannot start here.
    local elapsed=$(((hc_tick - hc_began) / hc_second))
    obstacle=''
    if ((hc_stage > 0)); then
        hc_stage_before_passed || obstacle=blocked
    elif ((hc_deadline > 0 && ${hc_now%.*} > hc_deadline)); then
        [[ -e $HC_BASE.out ]] || obstacle=deadline # the job that has claimed it speaks for it
    elif ((hc_allotted > 0 && hc_claimed && elapsed > 20 && elapsed + hc_limit + hc_build_time > hc_allotted)); then
        obstacle='time'
    fi
}

hc_stage_before_passed() { # afterok lets a job through when its parent has been forgotten
    local try before=$hc_dir.$((hc_stage - 1))
    for ((try = 0; try < hc_patience * 5; try++)); do # its file may be slow to show on this node
        if [[ -e $before.ok || -e $before.bad || -e $HC_BASE.cancel || $hc_stop ]]; then
            break
        fi
        sleep 0.2
    done
    [[ -e $before.ok ]]
}

hc_claim() { # Creating the log is the claim, and only one job can do that.
    local created=1
    set -o noclobber
    { : >"$HC_BASE.out"; } 2>/dev/null || created=''
    set +o noclobber
    if [[ $created ]]; then
        return 0
    fi
    if [[ ! -e $HC_BASE.out ]]; then # nobody has it, so the disk refused
        : >"$HC_BASE.out" # again, for the reason to reach the job's log
        hc_stop=1 hc_failed=1
    elif ((hc_claimed == 0)) && [[ ! -e $HC_BASE.cancel ]]; then
        exit 0 # this job is a duplicate, or was requeued
    fi
    return 1
}
