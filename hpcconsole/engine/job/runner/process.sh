# A case's own process, which starts the user's shell for its command or its cleanup.

hc_give_up() { # why
    printf 'error %s\n' "${1//[$'\t\n\r']/ }" >"$HC_BASE.said"
    exit 1
}

hc_command_process() {
    trap 'echo "<ended $hc_i $BASHPID>" >&"$hc_wake"' EXIT
    trap : TERM USR1 # the command gets them too, and we report how it went
    hc_group=$BASHPID
    if [[ $hc_broken ]]; then
        hc_give_up "$hc_broken"
    fi
    [[ -d $hc_dir ]] || mkdir -p -- "$hc_dir"
    cd -- "$hc_dir" || hc_give_up "cannot enter $hc_dir"
    if [[ $hc_files ]] && ((hc_stage == 0)); then
        tar -xf - <"$hc_run/files/$hc_files.tar" || hc_give_up "cannot unpack the test's files"
    fi
    if [[ $hc_build ]]; then
        hc_get_build
    fi
    # Output that is judged goes through a pipe. Straight into the file, `>/dev/stdout` would erase
    # what came before, a `tee` could still be writing at the end, and a full disk would go unseen.
    # The writer is our child and not the shell's: an orphan would keep the process group alive
    # until init gets round to it.
    case $hc_piped in
    stdout)
        hc_print_case | hc_execute | hc_copy
        hc_outcome "${PIPESTATUS[@]:1}"
        ;;
    both)
        hc_execute_copying_stderr 3>&1 | hc_copy
        hc_outcome "${PIPESTATUS[@]}"
        ;;
    *) hc_print_case | hc_execute ;;
    esac
}

hc_execute_copying_stderr() { # Its stdout goes to descriptor 3.
    trap : TERM USR1
    hc_print_case | hc_execute 2>&1 >&3 3>&- | hc_copy >&2 3>&-
    hc_outcome "${PIPESTATUS[@]:1}"
}

hc_execute() {
    if [[ $hc_piped ]]; then
        echo "<began $hc_i $BASHPID>" >&"$hc_wake"
    fi
    exec {hc_wake}>&-
    hc_user_shell -e -o pipefail -c "$hc_command" "$hc_test"
}

hc_print_case() { # All that the case's shell gets from us.
    local attempt=${hc_key#*.} token=$hc_token name
    hc_variables=("${hc_env[@]}" "${hc_values[@]:${hc_offsets[hc_i]}:${hc_counts[hc_i]}}")
    HC_NAMES=''
    for name in "${hc_variables[@]%%=*}"; do
        if [[ $name != HPCCONSOLE_CASE ]]; then
            HC_NAMES+=${HC_NAMES:+ }$name
        fi
    done
    hc_variables+=("HPCCONSOLE_ATTEMPT=${attempt%.*}")
    for name in HPCCONSOLE_{RUN,SCHEDULER,NODES,JOB_START}; do
        hc_variables+=("$name=${!name}")
    done
    if [[ $hc_job == "${HC_JOB-}" ]]; then # no scheduler knows of this job
        token=-
    fi
    # An undo record's first line says whose it is, and for how long at most.
    hc_holder="$HOSTNAME $$ $hc_group $token $((${hc_now%.*} + hc_limit + 400)) $HPCCONSOLE_RUN"
    hc_lock=${hc_run%/*}/admin.lock HC_HOME=$hc_dir
    printf 'HC_BASE=%q\n%s\n%s\n' "$HC_BASE" "$hc_case_shell" "$hc_state"
    for name in HC_{BASE,HOME,STAGE,LAUNCHER,WRAPPER,CORES,IMAGE,MOUNTS,RUNTIME,OSU_DIR,NAMES} \
        hc_{cleanup,admin,holder,lock}; do
        printf '%s=%q\n' "$name" "${!name}"
    done
    hc_print_list hc_variables "${hc_variables[@]}"
    hc_print_list hc_modules "${hc_modules[@]}"
    hc_print_list hc_programs "${hc_programs[@]}"
    echo hc_enter
}

hc_print_list() { # name word...
    printf '%s=(' "$1"
    if (($# > 1)); then
        printf '%q ' "${@:2}"
    fi
    echo ')'
}

hc_copy() {
    trap '' TERM # what a command prints as it is stopped is kept too
    exec cat {hc_wake}>&-
}

hc_outcome() { # command's-code copy's-code: returns the first, and tells of a failed copy
    if (($2 == 1)); then
        echo "<lost $hc_i 0>" >&"$hc_wake"
    fi
    return "$1"
}

hc_cleanup_process() {
    trap 'echo "<ended $hc_i $BASHPID>" >&"$hc_wake"' EXIT
    trap : TERM
    "$BASH" "$hc_dir.undo" {hc_wake}>&-
    local code=$?
    if ((code == 143)); then # a cancel that was meant for the command must not leave it half done
        "$BASH" "$hc_dir.undo" {hc_wake}>&-
        code=$?
    fi
    if ((code != 0)); then
        echo '# abandoned' >>"$hc_dir.undo"
        exit "$code"
    fi
    if [[ $hc_admin ]]; then
        rm -f -- "${hc_run%/*}/admin.lock"
    fi
    rm -f -- "$hc_dir.undo" "$HC_BASE.cleanup"
}
