# The local scheduler. A job is a file in the queue folder, which gets a line at each change:
# pid, state, time, CPUs.

hc_alive() { # pid name: a pid counts only while it is still that job's
    local word
    while IFS= read -r -d '' word; do
        if [[ $word == "$2" ]]; then
            return 0
        fi
    done <"/proc/$1/cmdline"
    return 1
} 2>/dev/null

hc_state() { printf '%s %s %(%s)T %s\n' $$ "$1" -1 "$cpus" >>"$queue/$name"; }

hc_last_line() { # file: sets pid, state, since and held
    local line
    state=''
    while read -r line; do
        read -r pid state since held <<<"$line"
    done <"$1"
}

hc_is_active() { [[ $state == PENDING || $state == RUNNING ]]; }

hc_read() { # file: as hc_last_line, but a job that is gone without a word was KILLED
    hc_last_line "$1"
    if hc_is_active && ! hc_alive "$pid" "${1##*/}"; then
        hc_last_line "$1" # it may have written its last word just now
        if hc_is_active; then
            state=KILLED
        fi
    fi
}

hc_lock() { # descriptor: fails only if another holds it, and not on a disk that has no locks
    flock -n "$1" || (($? != 1))
}

hc_submit() { # queue name script log CPUs-a-lane lanes slots after
    mkdir -p "$1/.slots" || exit
    # The job gets the environment back, since our own variables may hide some of it.
    setsid bash -p -O extglob -c "$(declare -f)"'; hc_inherited=$(export -p); hc_serve "$@"' \
        hpcconsole "$@" </dev/null >>"$4" 2>&1 &
    # Until it has written its file, a poll would take it for lost.
    until [[ -s $1/$2 ]]; do kill -0 $! 2>/dev/null || break; sleep 0.002; done
    echo $!
}

hc_serve() { # hc_submit's arguments
    local queue=$1 name=$2 script=$3 each=$5 lanes=$6 slots=$7 after=$8
    local cpus=0 locks=() ending=ENDED code lock
    exec {lock}>>"$queue/$name" || exit
    hc_lock "$lock" || exit # the same job was submitted twice
    trap 'hc_state CANCELLED; exit' TERM
    hc_state PENDING
    while [[ $after ]] && grep -qsaF hc_serve "/proc/$after/cmdline"; do sleep 0.05; done
    if ((each > 0)); then
        hc_gather_cpus
        lanes=$((cpus / each))
    fi
    trap 'ending=CANCELLED' TERM
    hc_state RUNNING
    (
        for lock in "${locks[@]}"; do exec {lock}>&-; done
        hc_lanes=$lanes hc_script=$script
        unset locks
        # shellcheck disable=SC2154 # hc_submit sets it
        eval "$hc_inherited" 2>/dev/null
        HC_JOB=$$ HC_LANES=$hc_lanes exec bash -p "$hc_script"
    )
    code=$?
    if ((code > 128)); then # killed outright: its cases would run on unwatched
        if [[ $ending != CANCELLED ]]; then
            ending=KILLED
        fi
        hc_end_session
    fi
    hc_state "$ending"
}

hc_gather_cpus() { # Fills hc_serve's locks and cpus: enough for one lane, and as many more as are free.
    local gate lock slot
    # One job at a time gathers CPUs, so that a wide one is not starved by narrow ones.
    exec {gate}>"$queue/.slots/gate" && flock "$gate"
    while :; do
        for ((slot = 0; slot < slots && cpus < each * lanes; slot++)); do
            if [[ ${locks[slot]-} ]]; then
                continue
            fi
            exec {lock}>"$queue/.slots/$slot" || continue
            if hc_lock "$lock"; then
                locks[slot]=$lock cpus=$((cpus + 1))
            else
                exec {lock}>&-
            fi
        done
        ((cpus < each)) || break
        sleep 0.05
    done
    exec {gate}>&-
}

hc_end_session() { # Kills every other process of the job's session.
    local file line pid session
    for file in /proc/[0-9]*/stat; do
        read -r line <"$file" || continue
        pid=${line%% *}
        read -r _ _ _ session _ <<<"${line##*) }" # the name before these may hold anything
        if [[ $session == "$$" && $pid != "$$" ]]; then
            kill -KILL "$pid"
        fi
    done 2>/dev/null
}

hc_list() { # queue: prints its jobs, and forgets those that ended an hour ago
    local file now old=()
    printf -v now '%(%s)T' -1
    for file in "$1"/*; do
        [[ -f $file ]] || continue
        hc_read "$file"
        [[ $state ]] || continue
        echo "$pid $state $since $((now - since)) $held ${file##*/}"
        if ! hc_is_active && ((now - since >= 3600)); then
            old+=("$file")
        fi
    done
    if ((${#old[@]} > 0)); then
        rm -f -- "${old[@]}"
    fi
}

hc_cancel() { # queue name [pid]
    [[ -f $1/$2 ]] || return 0
    hc_read "$1/$2"
    if hc_is_active && [[ -z ${3-} || $3 == "$pid" ]]; then
        kill -TERM -- "-$pid"
    fi
}
