# The local scheduler. A job is a file in the queue folder, which gets a line
# at each change: pid, state, time, CPUs.

hc_alive() { # pid name: a pid counts only while it is still that job's
    local word
    while IFS= read -r -d '' word; do [[ $word != "$2" ]] || return 0; done <"/proc/$1/cmdline"
    return 1
} 2>/dev/null

hc_state() { printf '%s %s %(%s)T %s\n' $$ "$1" -1 "$cpus" >>"$queue/$name"; }

hc_read_last() { # file: sets pid, state, since and held from its last line
    local line
    while read -r line; do read -r pid state since held <<<"$line"; done <"$1"
}

hc_active() { [[ $state == @(PENDING|RUNNING) ]]; }

hc_read() { # file: as hc_read_last, but a job whose process is gone has the state KILLED
    state=
    hc_read_last "$1"
    if hc_active && ! hc_alive "$pid" "${1##*/}"; then
        hc_read_last "$1" # it may have written its last state just now
        if hc_active; then state=KILLED; fi
    fi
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

hc_lock() { # descriptor: fails only if another holds it, not where the file system has no locks
    flock -n "$1" || (($? != 1))
}

hc_serve() { # takes hc_submit's arguments
    local queue=$1 name=$2 each=$5 lanes=$6 slots=$7 after=$8
    local cpus=0 locks=() ending=ENDED code lock slot
    exec {lock}>>"$queue/$name" || exit
    hc_lock "$lock" || exit # the same job was submitted twice
    trap 'hc_state CANCELLED; exit' TERM
    hc_state PENDING
    while [[ $after ]] && grep -qsaF hc_serve "/proc/$after/cmdline"; do sleep 0.05; done
    if ((each)); then
        # One job at a time gathers CPUs, so that a wide one is not starved by narrow ones.
        exec {gate}>"$queue/.slots/gate" && flock "$gate"
        while :; do
            for ((slot = 0; slot < slots && cpus < each * lanes; slot++)); do
                [[ -z ${locks[slot]-} ]] || continue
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
        lanes=$((cpus / each))
    fi
    trap 'ending=CANCELLED' TERM
    hc_state RUNNING
    (
        for lock in "${locks[@]}"; do exec {lock}>&-; done
        hc_lanes=$lanes
        unset locks
        # shellcheck disable=SC2154 # hc_submit sets it
        eval "$hc_inherited" 2>/dev/null
        HC_JOB=$$ HC_LANES=$hc_lanes exec bash -p "$3"
    )
    code=$?
    if ((code > 128)); then # killed outright: its cases would run on unwatched
        [[ $ending == CANCELLED ]] || ending=KILLED
        hc_end_session
    fi
    hc_state "$ending"
}

hc_end_session() {
    local file line fields process session
    for file in /proc/[0-9]*/stat; do
        read -r line <"$file" || continue
        read -r -a fields <<<"${line##*) }" # after the command's name, which may hold spaces
        process=${line%% *} session=${fields[3]}
        if [[ $session == "$$" && $process != "$$" ]]; then kill -KILL "$process"; fi
    done 2>/dev/null
}

hc_list() { # queue
    local file now old=()
    printf -v now '%(%s)T' -1
    for file in "$1"/*; do
        [[ -f $file ]] && hc_read "$file" && [[ $state ]] || continue
        echo "$pid $state $since $((now - since)) $held ${file##*/}"
        if ! hc_active && ((now - since >= 3600)); then old+=("$file"); fi
    done
    ((${#old[@]} == 0)) || rm -f -- "${old[@]}"
}

hc_cancel() { # queue name [pid]
    [[ -f $1/$2 ]] && hc_read "$1/$2" || return 0
    if hc_active && [[ ${3:-$pid} == "$pid" ]]; then kill -TERM -- "-$pid"; fi
}
