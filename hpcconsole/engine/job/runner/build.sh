# Gives a case what its test's `build` made. The first case to need a build runs it, in its own
# job, and the others wait. So it costs no job, and is made on the hardware that uses it.
#
# built/KEY/ has the tries at one build, from 1 up. Creating the file N claims try N, which works
# in N.files and prints to N.log. The file's one line is: STATE EPOCH NODE DETAIL. A try that died,
# hung or skipped may be its node's doing, so the next case to come makes another.

hc_most_tries=3
hc_most_hangs=2 # a job has time for so many builds

hc_get_build() { # In the case's own process and directory. It exits if there is no build to be had.
    local key folder try=1 node=${HPCCONSOLE_NODES%%,*} asked=''
    local state epoch builder detail tries=0 hangs=0 began
    trap 'asked=1' TERM
    hc_uptime began
    echo "$(((4 * (hc_build_time + hc_patience) + 300) * hc_second)) building" >"$HC_BASE.build"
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

hc_uptime() { # variable: sets it to the node's, in ticks
    local uptime
    read -r uptime _ </proc/uptime
    printf -v "$1" %d "$((10#${uptime/./}))"
}

hc_end_building() { # outcome: from now on the case's own time runs
    local now
    hc_uptime now
    echo "$((now - began)) $1" >>"$HC_BASE.build"
}

hc_find_build_key() { # Sets key: a digest of the hardware, and of the values that the build uses.
    local code kind='' number hc_build_time=300 # for loading its modules
    hc_run_for_build "hc_describe_build ${hc_build_watched[*]}" "$HC_BASE.uses"
    if [[ $code != 0 || -s $HC_BASE.said ]]; then # such as a module that this node cannot load
        cat -- "$HC_BASE.uses" >&2
        rm -f -- "$HC_BASE.uses" "$HC_BASE.kind"
        [[ -s $HC_BASE.said || $asked ]] || hc_give_up "cannot tell which build suits $node"
        hc_end_building 'done'
        [[ $code == 0 ]] && exit 0
        exit 1
    fi
    for ((number = 0; number < ${#hc_build_kinds[@]}; number += 2)); do
        if [[ ,${hc_build_kinds[number + 1]}, == *",$node,"* ]]; then
            kind=${hc_build_kinds[number]}
        fi
    done
    echo "$hc_build_digest $kind" >>"$HC_BASE.kind"
    key=$(sha256sum <"$HC_BASE.kind") || hc_give_up "cannot tell which build suits $node"
    key=${key:0:20}
    rm -f -- "$HC_BASE.uses" "$HC_BASE.kind"
}

hc_run_for_build() { # command log [try's-file]: sets code, to `hung` if its time ran out
    local pid last now spent=0 beat=0 pause=0.01
    set -m
    hc_build_shell "$1" </dev/null &>"$2" &
    pid=$!
    set +m
    hc_uptime last
    while kill -0 "$pid" 2>/dev/null && [[ -z $asked ]] && ((spent < hc_build_time * hc_second)); do
        sleep "$pause"
        hc_uptime now
        # A long gap was spent suspended.
        spent=$((spent + (now - last > 10 * hc_second ? 0 : now - last))) last=$now
        ((spent < hc_second / 2)) || pause=0.2
        if [[ ${3-} ]] && ((spent >= beat + hc_second)); then
            beat=$spent
            echo "building $hc_build_epoch $node $beat" >"$3"
        fi
    done
    if kill -0 "$pid" 2>/dev/null; then
        code=hung
    else
        wait "$pid"
        code=$?
    fi
    if kill -TERM -- "-$pid" 2>/dev/null; then
        sleep 0.5
        kill -KILL -- "-$pid" 2>/dev/null
    fi
} 2>/dev/null

hc_build_shell() { # command. It gets only the parameters that the key has: no other can shape it.
    local word
    hc_env=("${hc_build_env[@]}")
    for word in "${hc_values[@]:${hc_offsets[hc_i]}:${hc_counts[hc_i]}}"; do
        if [[ " ${hc_build_params[*]} " == *" ${word%%=*} "* ]]; then
            hc_env+=("$word")
        fi
    done
    hc_counts[hc_i]=0
    hc_modules=("${hc_build_modules[@]}") hc_programs=("${hc_build_programs[@]}")
    HC_IMAGE=$hc_build_image HC_MOUNTS=$hc_build_mounts HC_LAUNCHER=$hc_build_launcher
    HC_STAGE='' HC_WRAPPER='' HC_CORES='' hc_cleanup='' hc_admin='' hc_piped=''
    hc_dir=$PWD hc_command=$1
    hc_write_prelude
    printf '%s\n' "$hc_prelude" | hc_execute
}

hc_make_build() { # Runs the try, and sets what its file then says.
    local code=1 said='' why='' file=$folder/$try
    epoch=$hc_build_epoch builder=$node detail=''
    echo "building $epoch $node 0" >"$file"
    if ! mkdir -- "$file.files" || ! cd -- "$file.files"; then
        why="cannot create $file.files"
    elif [[ $hc_files ]] && ! tar -xf - <"$hc_run/files/$hc_files.tar"; then
        why="cannot unpack the test's files"
    else
        hc_run_for_build "$hc_build" "$file.log" "$file"
    fi
    cd -- "$hc_dir" || hc_give_up "cannot enter $hc_dir"
    if [[ -s $HC_BASE.said ]]; then
        read -r said why <"$HC_BASE.said"
        rm -f -- "$HC_BASE.said"
    fi
    if [[ $asked ]]; then
        state=left
    elif [[ $code == hung ]]; then
        state=hung detail="it ran past its build_time of ${hc_build_time}s"
    elif ((code == 128 + 9 || code == 128 + 15)); then
        state=died detail="it was killed (exit code $code)"
    elif ((code == 0)) && [[ -z $said ]]; then
        state=made
    elif ((code == 0)) && [[ $said == skip ]]; then
        state=skipped detail=$why
    else
        state=failed detail=${why:-exit code $code}
    fi
    echo "$state $epoch $node $detail" >"$file"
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
        if [[ -e $folder/$((try + 1)) ]] || ((now - heard_at > hc_patience * hc_second)); then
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

# The rest is for the runner itself.

hc_read_building() { # file: sets the caller's ticks and outcome
    local line
    while read -r line; do
        ticks=${line%% *} outcome=${line#* }
    done <"$1"
}

hc_build_took_its_time() { # index: whether a case that seems overdue has only lost time to a build
    local ticks outcome
    hc_read_building "$hc_run/out/${hc_keys[$1]}.build"
    ((hc_tick < hc_due[$1] + ticks))
}

hc_add_build_fields() { # To the caller's fields, for the exit record.
    local ticks outcome
    hc_read_building "$HC_BASE.build"
    rm -f -- "$HC_BASE.build"
    case $outcome in
    'done') fields+=("building=$ticks") ;;
    building | '') fields+=("unbuilt=1") ;;
    *) fields+=("building=$ticks" "unbuilt=1" "failed_build=$outcome") ;;
    esac
}
