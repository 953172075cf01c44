# Runs a job's cases, hc_lanes at a time, and leaves a record of each start and exit in the
# inbox. Needs bash 4.2. Built-ins throughout: a short case costs less than a few extra programs.

hc_next=0    # the index of the next case to start
hc_claimed=0 # 1 once this job has claimed a case
hc_failed=0  # the job's exit code
hc_stop=''   # set once the job is to end
hc_patrolled=0 hc_rounds=0

hc_main() {
    if ! cd -- "$hc_run/inbox" || [[ ! -w . ]]; then
        echo "hpcconsole: $HOSTNAME cannot write to $hc_run; is it shared?" >&2
        kill -KILL $$ # so that nobody waits for records
    fi
    cd .. || exit
    hc_clock
    hc_began=$hc_tick
    exec {hc_wake}<> <(:) # a pipe through which the cases' processes tell us their news
    trap 'hc_stop=signal' TERM INT HUP
    trap 'hc_continued=1 hc_continues=$((hc_continues + 1))' CONT
    set -m # a process group for each case, so that it can be ended whole
    while :; do
        while [[ -z $hc_stop ]] && ((hc_next < ${#hc_keys[@]} && ${#hc_pids[@]} < hc_lanes)); do
            hc_start
        done
        ((${#hc_pids[@]} > 0)) || break
        hc_listen || hc_clock
        if ((hc_tick >= hc_patrolled + hc_second / 4)); then
            hc_patrol
        fi
    done
    hc_close_shared_file
    hc_delete_spent
    hc_end_setup
    exit "$hc_failed"
}

hc_has_news() { read -r -t 0 -u "$hc_wake"; }

# Waits a moment, and fails if no line comes. A read that times out may lose what it has taken, so
# each line begins with a space, and only that is waited for.
hc_await_news() {
    hc_has_news || read -r -t 0.25 -n 1 -u "$hc_wake" _ || hc_has_news
}

hc_listen() { # Takes a line such as `ended 3 4711`, or fails.
    local news index pid
    hc_await_news && read -r -u "$hc_wake" news index pid || return 1
    case $news in
    began) hc_commands[index]=$pid ;;
    lost) hc_lost[index]=1 ;;
    ended)
        if [[ ${hc_pids[index]-} == "$pid" ]]; then
            hc_reap "$index"
        fi
        ;;
    esac
}

hc_patrol() { # Four times a second: time limits, cancels, and cases that died without a word.
    local i
    hc_patrolled=$hc_tick hc_rounds=$((hc_rounds + 1))
    if ((hc_rounds % 4 == 0)); then # or the client would read it all through a long case
        hc_close_shared_file
    fi
    for i in "${!hc_pids[@]}"; do
        if ! kill -0 "${hc_pids[i]}" 2>/dev/null; then
            hc_has_news || hc_reap "$i" # its last words come first: output may have been lost
        elif [[ ${hc_stopped[i]-} || ${hc_codes[i]-} ]]; then # told to end, or in its cleanup
            if ((hc_tick >= hc_due[i])); then
                kill -KILL -- "-${hc_pids[i]}"
            fi
        elif [[ -z $hc_stop && ${hc_commands[i]-} ]] && ! kill -0 "${hc_commands[i]}" 2>/dev/null; then
            hc_end_leftovers "$i"
        else
            hc_stop_if_due "$i"
        fi
    done
}

hc_end_leftovers() { # index: something that the command left behind holds its output open
    : "${hc_quiet[$1]:=$hc_tick}"
    local waited=$((hc_tick - hc_quiet[$1]))
    if ((waited >= 3 * hc_second)); then
        kill -TERM -- "-${hc_pids[$1]}"
    fi
    if ((waited >= 4 * hc_second)); then
        kill -USR1 -- "-${hc_pids[$1]}" # ends the copying
    fi
}

hc_stop_if_due() { # index
    if [[ $hc_stop ]]; then
        hc_stopped[$1]=signal
    elif ((hc_tick >= hc_due[$1])) && ! hc_lost_time_to_build "$1"; then
        hc_stopped[$1]='timeout'
    elif hc_is_cancelled "$1"; then
        hc_stopped[$1]=cancel
    else
        return 0
    fi
    hc_due[$1]=$((hc_tick + 3 * hc_second))
    kill -TERM -- "-${hc_pids[$1]}"
}

hc_lost_time_to_build() { # index
    [[ -e $hc_run/out/${hc_keys[$1]}.build ]] && hc_build_took_its_time "$1"
}

hc_is_cancelled() { # index. A case with a job of its own is cancelled through the scheduler,
    # unless its cleanup needs that job. Every eighth round is enough, and spares the file server.
    [[ ${HPCCONSOLE_STEP_NODES-} || $hc_cleanup ]] || ((${#hc_keys[@]} > 1)) || return 1
    ((hc_rounds % 8 == 0)) && [[ -e $hc_run/out/${hc_keys[$1]}.cancel ]]
}
