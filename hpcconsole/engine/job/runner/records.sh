# The records that the runner leaves in the inbox.

hc_binding='' # the CPUs that the job may use

# While several cases wait their turn, records share a file: the client pays for each file that it
# reads and deletes. It keeps a shared one until the last line has said how many records it holds.
hc_records_a_file=20
hc_shared_file='' hc_shared_records=0

hc_record() { # name kind FIELD=VALUE...: a reader ignores a record until its `end` shows
    local line pause
    printf -v line '%s\t' "$2" "token=$hc_token" "task=$hc_task" "${@:3}"
    line=${line//[$'\n\r']/ }end
    if [[ -z $hc_stop ]] && ((${#hc_keys[@]} - hc_next > 2)); then
        hc_add_to_shared_file "$1.$2" "$line" && return
    fi
    hc_close_shared_file
    for pause in 1 1 2 4 8 0; do
        printf '%s\n' "$line" >"$hc_run/inbox/$1.$2" && return
        sleep "$pause"
    done
}

hc_add_to_shared_file() { # name line
    : "${hc_shared_file:=$hc_run/inbox/$1.records}"
    if ! printf '%s\n' "$2" >>"$hc_shared_file"; then
        hc_shared_file='' hc_shared_records=0 # nothing may follow a part of a line
        return 1
    fi
    hc_shared_records=$((hc_shared_records + 1))
    if ((hc_shared_records == hc_records_a_file)); then
        hc_close_shared_file
    fi
    return 0
}

hc_close_shared_file() {
    if [[ $hc_shared_file ]]; then
        printf 'closed\tcount=%s\tend\n' "$hc_shared_records" >>"$hc_shared_file"
        hc_shared_file='' hc_shared_records=0
    fi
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
    if [[ -r /sys/module/nvidia/version ]]; then
        read -r driver </sys/module/nvidia/version
    fi
    read -r -N 8192 text </proc/self/status
    if [[ $text =~ Cpus_allowed_list:.([-,0-9]*) ]]; then
        hc_binding=${BASH_REMATCH[1]}
    fi
    hc_about=("kernel=$kernel" "gpu_driver=$driver" "modules=$hc_loaded")
    read -r -N 1024 text </proc/cpuinfo
    local model=$'(^|\n)(model name|CPU part|cpu)\t+: ([^\n]*)' # x86, Arm and POWER
    if [[ $text =~ $model ]]; then
        hc_about+=("cpu=${BASH_REMATCH[3]}")
    fi
    if [[ $hc_mpi ]]; then
        text=$(printf '%s\n' "$hc_state" |
            hc_user_shell -c 'type mpirun &>/dev/null && timeout 5 mpirun --version 2>&1' |
            grep -m1 '[0-9]\.[0-9]\|Version' | tr -s ' \t' ' ')
        hc_about+=("mpi=$text")
    fi
}

hc_report() { # The exit record of the case in focus, which has just been judged.
    local fields=() text
    hc_size "$HC_BASE.out" && fields+=("stdout=$hc_bytes")
    hc_size "$HC_BASE.err" && fields+=("stderr=$hc_bytes")
    if [[ ${hc_copies[hc_i]-} ]]; then
        fields+=("files=${hc_copies[hc_i]}")
    fi
    if ((${hc_cleanups[hc_i]:-0} != 0)); then
        text=$(tail -n 1 "$HC_BASE.cleanup" | head -c 300 | tr '\t' ' ')
        fields+=("cleanup=exit code ${hc_cleanups[hc_i]}${text:+: $text}")
    fi
    if [[ $HC_WRAPPER || $HC_CORES ]]; then
        hc_keep_artifacts
        fields+=("artifacts=$hc_artifacts")
    fi
    if [[ -s $HC_BASE.modules ]]; then
        read -r text <"$HC_BASE.modules"
        hc_record "$hc_key" facts "key=$hc_key" "modules=$text"
        rm -f -- "$HC_BASE.modules"
    fi
    if [[ $hc_counting ]] && hc_counters_are_due; then
        hc_read_counters
        fields+=("rises=$hc_rises")
    fi
    if [[ $hc_build && -e $HC_BASE.build ]]; then
        hc_add_build_fields
    fi
    [[ $hc_ok ]] || hc_failed=1
    if [[ $hc_more ]]; then
        hc_hand_over
    fi
    if [[ -e $HC_BASE.said ]]; then
        rm -f -- "$HC_BASE.said"
    fi
    hc_record "$hc_key" exit "key=$hc_key" "at=$hc_now" "code=${hc_codes[hc_i]}" "ok=$hc_ok" \
        "stopped=${hc_stopped[hc_i]}" "said=$hc_said" "why=$hc_why" "${fields[@]}" \
        "suspended=${hc_suspended[hc_i]}" "disk_full=${hc_disk_full[hc_i]-}"
    hc_note_spent
}

hc_hand_over() { # Tells the chain's next stage how this one went.
    if [[ $hc_ok ]]; then
        # The next stage takes the cleanup over. If that never starts, the driver sends a job for it.
        if [[ -e $hc_dir.undo ]]; then
            mv -- "$hc_dir".{undo,owed}
        fi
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
        if [[ -e $file ]] && ((${#hc_artifacts} <= 50000)); then
            hc_artifacts+=${file##*/}/
        fi
    done
    hc_artifacts=${hc_artifacts//$'\t'/ }
}
