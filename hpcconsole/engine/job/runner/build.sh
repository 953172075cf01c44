# Gives a case what its test's `build` made. The first case to need a build runs it, in its own
# job, and the others wait. So it costs no job, and is made on the hardware that uses it.
#
# built/KEY/ has the tries at one build, from 1 up. Creating the file N claims try N, which works
# in N.files and prints to N.log. The file's one line is: STATE EPOCH NODE DETAIL. A try that died,
# hung or skipped may be its node's doing, so the next case to come makes another.

hc_longest_silence=30 # seconds, of a builder that writes once a second
hc_most_tries=3
hc_most_hangs=2 # a job has time for so many builds

hc_get_build() { # In the case's own process and directory. It exits if there is no build to be had.
    local key folder try=1 node=${HPCCONSOLE_NODES%%,*} asked=''
    local state epoch builder detail tries=0 hangs=0 began
    trap 'asked=1' TERM
    hc_uptime began
    echo "$(((4 * (hc_build_time + hc_longest_silence) + 300) * hc_second)) building" >"$HC_BASE.build"
    hc_find_build_key
    folder=$hc_run/built/$key
    mkdir -p -- "$folder" || hc_give_up "cannot create $folder"
    while :; do
        if (set -o noclobber && : >"$folder/$try") 2>/dev/null; then
            hc_make_build
        else
            hc_await_build
        fi
        [[ -z $asked ]] || exit 143
        [[ $state != made ]] || break
        if ((epoch >= hc_build_epoch)); then # a rerun does not go by what went wrong before it
            hc_end_if_hopeless
        fi
        try=$((try + 1))
    done
    hc_copy_build || hc_give_up "cannot copy the build from $folder/$try.files"
    [[ -z $asked ]] || exit 143
    hc_end_building 'done'
    trap : TERM
}

hc_await_build() { # Until the try has ended, or its builder has fallen silent.
    local line heard='' heard_at now pause=0.05 since
    hc_uptime since
    heard_at=$since state=building epoch=$hc_build_epoch builder='' detail=''
    [[ -e $folder/$try ]] || hc_give_up "cannot write to $folder"
    while [[ -z $asked ]]; do
        hc_uptime now
        if read -r line <"$folder/$try" && [[ $line != "$heard" ]]; then
            heard=$line heard_at=$now
            read -r state epoch builder detail <<<"$line"
        fi
        [[ $state == building ]] || return 0
        if [[ -e $folder/$((try + 1)) ]] || ((now - heard_at > hc_longest_silence * hc_second)); then
            state=died detail="its job died"
            return 0
        fi
        ((now - since < hc_second)) || pause=0.5
        sleep "$pause"
    done
}

hc_end_if_hopeless() { # After a try that made nothing.
    [[ $state != left ]] || return 0 # its case was cancelled, or its job preempted
    tries=$((tries + 1))
    if [[ $state == hung ]]; then
        hangs=$((hangs + 1))
    fi
    if [[ $state == skipped ]]; then
        [[ $builder == "$node" ]] || ((tries >= hc_most_tries)) || return 0
        printf 'skip %s\n' "$detail" >"$HC_BASE.said"
        hc_end_building 'done'
        exit 0
    fi
    if [[ $state != failed ]] && ((tries < hc_most_tries && hangs < hc_most_hangs)); then
        return 0
    fi
    hc_print_build_log "$folder/$try.log" >&2
    hc_end_building "$key/$try,$builder"
    hc_give_up "$detail"
}

hc_print_build_log() { # file
    hc_size "$1"
    if ((hc_bytes > 100000)); then
        head -c 30000 -- "$1"
        printf '\n[hpcconsole: all of this log is in %s]\n' "$1"
        tail -c 70000 -- "$1"
    elif ((hc_bytes > 0)); then
        cat -- "$1"
    fi
}

hc_copy_build() { # A copy, so that no case can spoil another's.
    local files=$folder/$try.files had='' name IFS=''
    if ((hc_stage == 0)); then
        cp -RPf --preserve=mode,timestamps -- "$files/." . || return
        for name in "${hc_build_judged[@]}"; do # it would pass for this node's own output
            # shellcheck disable=SC2086 # the name may be a glob
            rm -f -- "$name" $name
        done
    else
        read -r had <"$hc_dir.built"
        [[ $had != "$key" ]] || return 0
        # This stage is on other hardware. The test's `files`, which all have one date, stay as
        # the stages before have left them.
        local unjudged=()
        for name in "${hc_build_judged[@]}"; do
            unjudged+=(! -path "./$name")
        done
        (cd -- "$files" && find . ! -type d \( -newermt @1000000000 -o ! -newermt @999999999 \) \
            "${unjudged[@]}" -exec cp -Pf --preserve=mode,timestamps --parents -t "$hc_dir" {} +) ||
            return
    fi
    [[ -z $hc_more ]] || echo "$key" >"$hc_dir.built"
}
