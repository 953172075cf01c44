# Runs a job's cases, hc_lanes at a time, and leaves a record of each start and exit in the
# inbox. Needs bash 4.2. Built-ins throughout: a short case costs less than a few extra programs.

hc_keys=() hc_dirs=() hc_defs=() hc_offsets=() hc_counts=() hc_values=()
hc_pids=() hc_due=() hc_stopped=() hc_codes=() hc_cleanups=() hc_full=() hc_commands=() hc_quiet=()
hc_stop='' hc_failed=0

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

hc_clock() { # hc_now is the time of day; hc_tick counts centiseconds and never jumps
    hc_now=${EPOCHREALTIME:-}
    [[ $hc_now ]] || printf -v hc_now '%(%s)T' -1
    read -r hc_tick _ </proc/uptime
    hc_now=${hc_now/,/.} hc_tick=$((10#${hc_tick/./}))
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
    local LC_ALL=C text=''
    hc_bytes=0
    [[ -s $1 ]] || return 0
    IFS= read -r -d '' -n 8192 text <"$1" && hc_bytes=$(stat -c %s -- "$1") || hc_bytes=${#text}
}

hc_facts() { # What the results rest on, for comparing runs.
    local kernel='' driver='' cpus='' value
    read -r kernel </proc/sys/kernel/osrelease
    [[ ! -r /sys/module/nvidia/version ]] || read -r driver </sys/module/nvidia/version
    read -r -N 8192 value </proc/self/status
    [[ ! $value =~ Cpus_allowed_list:.([-,0-9]*) ]] || cpus=${BASH_REMATCH[1]}
    hc_about=("kernel=$kernel" "gpu_driver=$driver" "modules=${LOADEDMODULES-}")
    hc_binding=$cpus
    if [[ $hc_mpi ]] && type mpirun &>/dev/null; then
        value=$(timeout 5 mpirun --version 2>&1 | grep -m1 '[0-9]\.[0-9]\|Version' | tr -s ' \t' ' ')
        hc_about+=("mpi=$value")
    fi
}

hc_prepare() { # In the case's own process, so that nothing leaks into the next case.
    local name
    [[ -z $hc_broken ]] || hc_error "$hc_broken"
    { [[ -d $hc_dir ]] || mkdir -p -- "$hc_dir"; } && cd -- "$hc_dir" || hc_error "cannot enter $hc_dir"
    if [[ $hc_files ]] && ((hc_stage == 0)); then
        tar -xf "$hc_run/files/$hc_files.tar" || hc_error "cannot unpack the test's files"
    fi
    umask "$hc_umask"
    [[ -z $HC_CORES ]] || ulimit -c "$(ulimit -H -c)"
    if ((${#hc_modules[@]})); then
        # Some versions of `module` return 0 whatever happened.
        module load "${hc_modules[@]}" 2>"$HC_BASE.module" && ! grep -q ERROR "$HC_BASE.module" ||
            { cat "$HC_BASE.module" >&2; hc_error "module load ${hc_modules[*]} failed"; }
        rm -f "$HC_BASE.module"
        hc_record "$hc_key" facts "key=$hc_key" "modules=${LOADEDMODULES-}"
    fi
    name=${hc_key#*.}
    export HPCCONSOLE_ATTEMPT=${name%.*} HC_HOME=$hc_dir "${hc_env[@]}" \
        "${hc_values[@]:${hc_offsets[hc_i]}:${hc_counts[hc_i]}}" || hc_error "cannot set its variables"
    for name in "${hc_programs[@]}"; do
        type -P -- "$name" >/dev/null || skip "it needs $name, which is not on the job's PATH"
    done
    [[ -z $hc_cleanup$hc_admin ]] || hc_arm
}

hc_arm() { # The cleanup goes on disk before the command starts. An admin test's is also the lock.
    local group=$BASHPID until=$((${hc_now%.*} + hc_limit + 400)) token=$hc_token
    [[ $hc_job != "${HC_JOB-}" ]] || token=- # no scheduler knows of it
    (
        umask 077
        unset SSH_AUTH_SOCK # a later undo comes with an agent of its own
        echo "# $HOSTNAME $$ $group $token $until ${hc_run##*/} ${HPCCONSOLE_CASE//$'\n'/ }"
        printf '{\n%s\n%s\n} 2>/dev/null\n' "$(export -p)" "$(declare -fx)"
        printf 'cd %q\nexec %q -e -o pipefail -c %q cleanup\n' "$PWD" "$BASH" "$hc_cleanup"
    ) >"$HC_BASE.arm" || hc_error "cannot write the undo record"
    if [[ $hc_admin ]] && ! ln "$HC_BASE.arm" "${hc_run%/*}/admin.lock" 2>/dev/null; then
        hc_error "another admin test is running, or left changes behind; see hpcconsole undo"
    fi
    mv "$HC_BASE.arm" "$HC_BASE.undo"
}

hc_command_process() {
    trap 'echo "<ended $hc_i $BASHPID>" >&"$hc_wake"' EXIT
    trap : TERM USR1 # the command gets them too, and we report how it went
    hc_prepare
    # Output that is judged goes through a pipe. Straight into the file, `>/dev/stdout` would erase
    # what came before, a `tee` could still be writing at the end, and a full disk would go unseen.
    case $hc_piped in
    stdout) hc_execute | hc_copy ;;
    both) { trap : TERM USR1; hc_execute 2>&1 >&3 3>&- | hc_copy >&2 3>&-; hc_piped_code; } 3>&1 | hc_copy ;;
    *) (hc_execute) ;;
    esac
    hc_piped_code
}

hc_execute() {
    [[ -z $hc_piped ]] || echo "<began $hc_i $BASHPID>" >&"$hc_wake"
    exec "$hc_bash" -e -o pipefail -c "$hc_command" "${HPCCONSOLE_CASE%%[:@]*}" {hc_wake}>&-
}

hc_copy() { trap '' TERM; LC_ALL=C exec cat {hc_wake}>&-; } # it starts sooner with no locale

hc_piped_code() { # The exit code of the last pipeline's command, and word if its copy failed.
    local codes=("${PIPESTATUS[@]}")
    [[ ${codes[1]-} != 1 ]] || echo "<lost $hc_i 0>" >&"$hc_wake"
    return "${codes[0]}"
}

hc_cleanup_process() {
    trap 'echo "<ended $hc_i $BASHPID>" >&"$hc_wake"' EXIT
    trap : TERM
    "$hc_bash" "$HC_BASE.undo" {hc_wake}>&- || {
        local code=$?
        # A cancel that was meant for the command must not leave the cleanup half done.
        ((code == 143)) && "$hc_bash" "$HC_BASE.undo" {hc_wake}>&- ||
            { echo '# abandoned' >>"$HC_BASE.undo"; exit "$code"; }
    }
    [[ -z $hc_admin ]] || rm -f -- "${hc_run%/*}/admin.lock"
    rm -f -- "$HC_BASE.undo" "$HC_BASE.cleanup"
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
    ((hc_claimed)) || hc_set_up
    hc_claimed=1
    hc_record "$hc_key" start "key=$hc_key" "at=$hc_now" "job=$hc_job" \
        "nodes=$HPCCONSOLE_NODES" "cpus=$hc_binding" "${hc_about[@]}"
    hc_about=()
    [[ -z $hc_more ]] || rm -f -- "$hc_dir.$hc_stage".{ok,bad}
    hc_command_process </dev/null >>"$HC_BASE.out" 2>>"$HC_BASE.err" &
    hc_pids[hc_i]=$! hc_due[hc_i]=$((hc_tick + hc_limit * 100))
}

hc_set_up() { # Once a job, and only when it is sure to be no duplicate.
    hc_broken=''
    [[ -z $hc_wants_login ]] || hc_login
    if [[ $hc_setup ]]; then
        local log=$HC_BASE.setup
        trap ': "${hc_broken:=$BASH_COMMAND}"' ERR
        eval "$hc_setup" </dev/null &>"$log"
        trap - ERR
        set +eu
        [[ -z $hc_broken ]] || hc_broken="the cluster's setup failed at \`$hc_broken\`: $(tail -n 3 "$log")"
        rm -f -- "$log"
    fi
    ! declare -F module >/dev/null || export -f module
    umask 077
    hc_facts
    hc_clock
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
    # Where a scheduler signals children first, the command can end before we hear of it.
    if [[ ${hc_signal_lag-} && -z $hc_stop${hc_stopped[hc_i]-} ]] &&
        ((code == 143 || hc_tick > hc_due[hc_i] - hc_limit * 100 + 100)); then
        sleep "$hc_signal_lag"
    fi
    hc_codes[hc_i]=$code hc_stopped[hc_i]=${hc_stopped[hc_i]:-${hc_stop:+signal}}
    hc_end_group "$pid"
    hc_judge
    if [[ $hc_cleanup$hc_admin && -e $HC_BASE.undo ]] && [[ -z $hc_more || -z $hc_ok ]]; then
        hc_cleanup_process </dev/null &>"$HC_BASE.cleanup" &
        hc_pids[hc_i]=$! hc_due[hc_i]=$((hc_tick + 30000))
    else
        hc_report
    fi
}

hc_judge() { # Sets hc_ok, and hc_said and hc_why from `fail` or `skip`.
    hc_ok='' hc_said='' hc_why=''
    [[ ! -s $HC_BASE.said ]] || read -r hc_said hc_why <"$HC_BASE.said"
    [[ -z ${hc_full[hc_i]-} ]] || hc_said=error hc_why="No space left in $hc_run: output was lost"
    [[ $hc_said${hc_stopped[hc_i]} || " $hc_good " != *" ${hc_codes[hc_i]} "* ]] || hc_ok=1
}

hc_report() {
    local fields=() file files=''
    hc_judge
    hc_size "$HC_BASE.out" && fields+=("stdout=$hc_bytes")
    hc_size "$HC_BASE.err" && fields+=("stderr=$hc_bytes")
    if ((${hc_cleanups[hc_i]:-0})); then
        file=$(tail -n 1 "$HC_BASE.cleanup" | head -c 300 | tr '\t' ' ')
        fields+=("cleanup=exit code ${hc_cleanups[hc_i]}${file:+: $file}")
    fi
    if [[ $HC_WRAPPER$HC_CORES ]]; then
        (cd -- "$hc_dir" && hc_keep_artifacts)
        for file in "$hc_dir/artifacts/${HC_STAGE:-case}.${hc_key#*.}".*; do
            [[ ! -e $file || ${#files} -gt 50000 ]] || files+=${file##*/}/
        done
        fields+=("artifacts=${files//$'\t'/ }")
    fi
    [[ $hc_ok ]] || hc_failed=1
    [[ -z $hc_more ]] || { [[ $hc_ok ]] && file=ok || file=bad; : >"$hc_dir.$hc_stage.$file"; }
    [[ -z $hc_said ]] || rm -f -- "$HC_BASE.said"
    [[ -z $hc_more || -z $hc_cleanup || -z $hc_ok ]] || rm -f -- "$HC_BASE.undo"
    hc_record "$hc_key" exit "key=$hc_key" "at=$hc_now" "code=${hc_codes[hc_i]}" "ok=$hc_ok" \
        "stopped=${hc_stopped[hc_i]}" "said=$hc_said" "why=$hc_why" "${fields[@]}"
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
        exit 1
    fi
    cd ..
    hc_umask=$(umask) hc_bash=$BASH hc_next=0 hc_claimed=0 hc_patrolled=0 hc_rounds=0
    umask 077
    export HPCCONSOLE_NODES HC_BASE HC_STAGE HC_LAUNCHER HC_WRAPPER HC_CORES HC_IMAGE HC_MOUNTS
    hc_plan
    hc_clock
    hc_began=$hc_tick
    export HPCCONSOLE_JOB_START=${hc_now%.*}
    exec {hc_wake}<> <(:)
    trap 'hc_stop=signal' TERM INT HUP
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
            '<lost'*'>') hc_full[index]=1 ;;
            '<ended'*'>') [[ ${hc_pids[index]-} != "${pid%>}" ]] || hc_reap "$index" ;;
            esac
        fi
        hc_patrol
    done
    exit "$hc_failed"
}
