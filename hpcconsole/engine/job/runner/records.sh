# The clock, and the records that the runner leaves in the inbox.

hc_clock() { # hc_now is the time of day; hc_tick counts centiseconds for which the job could run
    local uptime
    hc_now=${EPOCHREALTIME:-}
    [[ $hc_now ]] || printf -v hc_now '%(%s)T' -1
    read -r uptime _ </proc/uptime
    while [[ $hc_continued ]]; do # all the time since the last look was spent suspended
        hc_continued=''
        read -r uptime _ </proc/uptime
        hc_paused=$((10#${uptime/./} - hc_tick))
    done
    hc_tick=$((10#${uptime/./} - hc_paused))
}

hc_record() { # name kind FIELD=VALUE...: a reader ignores a record until its `end` shows
    local line try
    printf -v line '%s\t' "$2" "token=$hc_token" "task=$hc_task" "${@:3}"
    for try in 1 1 2 4 8 0; do
        printf '%send\n' "${line//[$'\n\r']/ }" >"$hc_run/inbox/$1.$2" && return
        sleep "$try"
    done
}

hc_size() { # file: sets hc_bytes
    local text=''
    hc_bytes=0
    [[ -s $1 ]] || return 0
    if IFS= read -r -d '' -n 8192 text <"$1"; then # it is longer, or holds a NUL
        hc_bytes=$(stat -c %s -- "$1")
    else
        hc_bytes=${#text}
    fi
}

hc_facts() { # What the results rest on, for comparing runs.
    local kernel='' driver='' text
    read -r kernel </proc/sys/kernel/osrelease
    [[ ! -r /sys/module/nvidia/version ]] || read -r driver </sys/module/nvidia/version
    read -r -N 8192 text </proc/self/status
    [[ ! $text =~ Cpus_allowed_list:.([-,0-9]*) ]] || hc_binding=${BASH_REMATCH[1]}
    hc_about=("kernel=$kernel" "gpu_driver=$driver" "modules=$hc_loaded")
    read -r -N 1024 text </proc/cpuinfo
    local model=$'(^|\n)(model name|CPU part|cpu)\t+: ([^\n]*)' # x86, Arm and POWER
    [[ ! $text =~ $model ]] || hc_about+=("cpu=${BASH_REMATCH[3]}")
    if [[ $hc_mpi ]]; then
        text=$(hc_user_shell hc_print_state -c 'type mpirun &>/dev/null && timeout 5 mpirun --version 2>&1' |
            grep -m1 '[0-9]\.[0-9]\|Version' | tr -s ' \t' ' ')
        hc_about+=("mpi=$text")
    fi
}

hc_print_state() { printf '%s\n' "$hc_state"; }

hc_has_room() { # Whether the work directory still takes data. A quota shows only in a write.
    dd if=/dev/zero of="$HC_BASE.room" bs=64k count=1 2>/dev/null
    local code=$?
    rm -f -- "$HC_BASE.room"
    return "$code"
}

hc_report() { # The exit record of the case in focus.
    local fields=() text
    hc_judge
    hc_size "$HC_BASE.out" && fields+=("stdout=$hc_bytes")
    hc_size "$HC_BASE.err" && fields+=("stderr=$hc_bytes")
    if ((${hc_cleanups[hc_i]:-0})); then
        text=$(tail -n 1 "$HC_BASE.cleanup" | head -c 300 | tr '\t' ' ')
        fields+=("cleanup=exit code ${hc_cleanups[hc_i]}${text:+: $text}")
    fi
    if [[ $HC_WRAPPER$HC_CORES ]]; then
        hc_keep_artifacts
        fields+=("artifacts=$hc_artifacts")
    fi
    if [[ -s $HC_BASE.modules ]]; then
        read -r text <"$HC_BASE.modules"
        hc_record "$hc_key" facts "key=$hc_key" "modules=$text"
        rm -f -- "$HC_BASE.modules"
    fi
    [[ $hc_ok ]] || hc_failed=1
    [[ -z $hc_more ]] || hc_hand_over
    [[ ! -e $HC_BASE.said ]] || rm -f -- "$HC_BASE.said"
    hc_record "$hc_key" exit "key=$hc_key" "at=$hc_now" "code=${hc_codes[hc_i]}" "ok=$hc_ok" \
        "stopped=${hc_stopped[hc_i]}" "said=$hc_said" "why=$hc_why" "${fields[@]}" \
        "suspended=${hc_suspended[hc_i]}" "disk_full=${hc_disk_full[hc_i]-}"
}

hc_hand_over() { # Tells the chain's next stage how this one went.
    if [[ $hc_ok ]]; then
        # The next stage takes the cleanup over. If that never starts, the driver sends a job for it.
        [[ ! -e $hc_dir.undo ]] || mv -- "$hc_dir".{undo,owed}
        : >"$hc_dir.$hc_stage.ok"
    else
        : >"$hc_dir.$hc_stage.bad"
    fi
}

hc_keep_artifacts() { # Sets hc_artifacts to their names, each followed by a slash.
    local file prefix=$hc_dir/artifacts/${HC_STAGE:-case}.${hc_key#*.}
    # What tools leave under their default names, the next stage would overwrite.
    for file in "$hc_dir"/{core,core.[0-9]*,core.*.[0-9]*,vgcore.*,gmon.out,perf.data} \
        "$hc_dir"/{callgrind,cachegrind,massif,dhat}.out.* "$hc_dir"/*.{nsys,ncu}-rep; do
        if [[ -f $file ]] && mkdir -p -- "${prefix%/*}"; then
            mv -- "$file" "$prefix.${file##*/}"
        fi
    done
    hc_artifacts=''
    for file in "$prefix".*; do
        [[ ! -e $file || ${#hc_artifacts} -gt 50000 ]] || hc_artifacts+=${file##*/}/
    done
    hc_artifacts=${hc_artifacts//$'\t'/ }
}
