# The script of an allocation. It starts job scripts as steps, when the driver asks for that.
#
# The driver puts files of requests into $hc_folder/requests. They call hc_step, hc_stay and hc_end.
# The answers are records in the inbox. The backend defines:
#   hc_prepare                       sets hc_host; fails if there can be no steps
#   hc_probe NODE...                 runs nothing on those nodes, and fails if it cannot
#   hc_launch SCRIPT NODES WORD...   runs the script on the first of the comma-separated nodes
#   hc_name_fate TEXT                sets hc_fate to timeout or memory, if a step's log says so

declare -A hc_steps=()   # the pid of each step by its job's token, or nothing if it was turned back
declare -A hc_unready=() # nodes that have yet to answer a probe
declare -A hc_probes=()  # the pid of each node's own probe
hc_cold=''               # nodes that failed theirs
hc_open=''               # set once steps may start
hc_ending='' hc_owes_status='' hc_records=0

hc_main() {
    local name
    hc_umask=$(umask)
    umask 077
    shopt -s nullglob
    if [[ ! -w $hc_run/inbox ]]; then
        echo "hpcconsole: $HOSTNAME cannot write to $hc_run; is it shared?" >&2
        kill -KILL $$
    fi
    set -o noclobber
    { : >"$hc_folder/began"; } 2>/dev/null || exit 0 # a second copy
    set +o noclobber
    exec {hc_never}<> <(:) # reading it is a sleep that starts no process
    trap 'hc_ending=signal' TERM INT HUP
    if hc_prepare; then
        for name in "${hc_nodes[@]}"; do hc_unready[$name]=1; done
        hc_probe "${hc_nodes[@]}" {hc_never}>&- &
        hc_probe_of_all=$!
    else
        hc_cold=${hc_nodes[*]} hc_open=1
    fi
    hc_tell_status
    hc_serve
    hc_leave
}

hc_serve() {
    local file heard=$SECONDS pause
    while [[ -z $hc_ending ]]; do
        ((${#hc_unready[@]} == 0)) || hc_warm_up
        if [[ $hc_open ]]; then
            for file in "$hc_folder"/requests/*.sh; do
                # shellcheck disable=SC1090
                source "$file"
                command -p rm -f -- "$file"
                heard=$SECONDS
            done
        fi
        [[ -z $hc_owes_status || $hc_ending ]] || hc_tell_status
        if [[ $hc_open ]] && ((SECONDS > heard + hc_patience)) && ! hc_has_steps; then
            hc_ending=forsaken
        fi
        pause=0.2 # this node is being measured too
        [[ $hc_open ]] && ((SECONDS > heard + 2)) || pause=0.03
        [[ $hc_ending ]] || read -r -t "$pause" -u "$hc_never"
    done
}

# No step starts until the prologs have run, since one that fails ends the whole allocation. One
# probe of all nodes usually does. If it fails or is slow, a probe for each finds out which.
hc_warm_up() {
    local name
    if [[ $hc_probe_of_all ]] && ! kill -0 "$hc_probe_of_all" 2>/dev/null; then
        if wait "$hc_probe_of_all"; then
            hc_unready=() hc_open=1 hc_owes_status=1
            return
        fi
        hc_probe_of_all=''
    fi
    [[ -z $hc_probe_of_all ]] || ((SECONDS > 3)) || return 0
    for name in "${!hc_probes[@]}"; do
        if ! kill -0 "${hc_probes[$name]}" 2>/dev/null; then
            wait "${hc_probes[$name]}" || hc_cold+=" $name"
            unset "hc_probes[$name]" "hc_unready[$name]"
            hc_owes_status=$hc_open
        fi
    done
    for name in "${!hc_unready[@]}"; do
        ((${#hc_probes[@]} < 64)) || break
        if [[ -z ${hc_probes[$name]-} ]]; then
            hc_probe "$name" {hc_never}>&- &
            hc_probes[$name]=$!
        fi
    done
    [[ -z $hc_open ]] || return 0
    if ((2 * ${#hc_unready[@]} <= ${#hc_nodes[@]})); then
        : "${hc_open_at:=$((SECONDS + 3))}" # the others get a moment more
    fi
    if ((${#hc_unready[@]} == 0 || SECONDS >= ${hc_open_at:-300})); then
        hc_open=1 hc_owes_status=1
    fi
}

hc_step() { # token nodes word...
    local name
    if [[ ${hc_steps[$1]+known} ]]; then # a new driver asks again
        if [[ -z ${hc_steps[$1]} ]]; then
            hc_tell "$1" "job=$1" fate=unready
        elif ! kill -0 "${hc_steps[$1]}" 2>/dev/null; then
            wait "${hc_steps[$1]}"
            hc_tell_end "$1" $?
        fi
        return
    fi
    for name in ${2//,/ }; do
        if [[ ${hc_unready[$name]-} || " $hc_cold " == *" $name "* ]]; then
            hc_steps[$1]=''
            hc_tell "$1" "job=$1" fate=unready
            return
        fi
    done
    hc_run_step "$@" {hc_never}>&- &
    hc_steps[$1]=$!
}

hc_run_step() { # token nodes word...
    local code
    trap : TERM INT HUP # the step gets them too, and needs the time to write its records
    {
        umask "$hc_umask"
        hc_launch "$hc_run/jobs/$1.sh" "${@:2}"
    } </dev/null >>"$hc_run/jobs/$1.0.log" 2>&1
    code=$?
    umask 077
    hc_tell_end "$1" "$code"
    exit "$code"
}

hc_stay() {
    hc_owes_status=1
}

hc_end() {
    hc_ending=asked
}

hc_has_steps() {
    local pid
    for pid in "${hc_steps[@]}"; do
        if [[ $pid ]] && kill -0 "$pid" 2>/dev/null; then return 0; fi
    done
    return 1
}

hc_leave() { # A step whose last case has ended may still be undoing its setup.
    local until=$((SECONDS + 35))
    [[ $hc_ending == signal ]] || hc_tell_status
    while hc_has_steps && ((SECONDS < until)); do
        read -r -t 0.05 -u "$hc_never"
    done
    exit 0
}

hc_tell_end() { # token exit-code
    hc_fate=ended
    (($2 <= 128)) || hc_fate=killed
    (($2 == 0)) || hc_name_fate "$(command -p tail -c 4096 "$hc_run/jobs/$1.0.log")"
    hc_tell "$1" "job=$1" "fate=$hc_fate"
}

hc_tell_status() {
    hc_owes_status='' hc_records=$((hc_records + 1))
    hc_tell "$hc_token.$hc_records" "number=$hc_records" "host=$hc_host" "age=$SECONDS" \
        "open=$hc_open" "unready=${!hc_unready[*]}" "cold=$hc_cold" "ending=$hc_ending"
}

hc_tell() { # name FIELD=VALUE...
    local line
    printf -v line '%s\t' allocation "token=$hc_token" "${@:2}"
    printf '%send\n' "$line" >"$hc_run/inbox/$1.allocation"
}
