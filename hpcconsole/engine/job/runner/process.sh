# A case's own process, which starts the user's shell for its command or its cleanup.

hc_give_up() { printf 'error %s\n' "${1//[$'\t\n\r']/ }" >"$HC_BASE.said"; exit 1; }

hc_command_process() {
    trap 'echo "<ended $hc_i $BASHPID>" >&"$hc_wake"' EXIT
    trap : TERM USR1 # the command gets them too, and we report how it went
    hc_group=$BASHPID
    [[ -z $hc_broken ]] || hc_give_up "$hc_broken"
    [[ -d $hc_dir ]] || mkdir -p -- "$hc_dir"
    cd -- "$hc_dir" || hc_give_up "cannot enter $hc_dir"
    if [[ $hc_files ]] && ((hc_stage == 0)); then
        tar -xf - <"$hc_run/files/$hc_files.tar" || hc_give_up "cannot unpack the test's files"
    fi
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
    exec {hc_wake}>&-
    hc_user_shell hc_print_case -e -o pipefail -c "$hc_command" "$hc_test"
}

hc_print_case() { # All that the case's shell gets from us.
    local attempt=${hc_key#*.} token=$hc_token name
    hc_variables=("${hc_env[@]}" "${hc_values[@]:${hc_offsets[hc_i]}:${hc_counts[hc_i]}}")
    HC_NAMES=''
    for name in "${hc_variables[@]%%=*}"; do
        [[ $name == HPCCONSOLE_CASE ]] || HC_NAMES+=${HC_NAMES:+ }$name
    done
    hc_variables+=("HPCCONSOLE_ATTEMPT=${attempt%.*}")
    for name in HPCCONSOLE_{RUN,SCHEDULER,NODES,JOB_START}; do hc_variables+=("$name=${!name}"); done
    # An undo record's first line says whose it is, and for how long at most.
    [[ $hc_job != "${HC_JOB-}" ]] || token=- # no scheduler knows of it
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
    (($# == 1)) || printf '%q ' "${@:2}"
    echo ')'
}

hc_copy() { trap '' TERM; exec cat {hc_wake}>&-; }

hc_piped_code() { # The exit code of the last pipeline's command, and word if its copy failed.
    local codes=("${PIPESTATUS[@]}")
    [[ ${codes[1]-} != 1 ]] || echo "<lost $hc_i 0>" >&"$hc_wake"
    return "${codes[0]}"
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
    if ((code)); then
        echo '# abandoned' >>"$hc_dir.undo"
        exit "$code"
    fi
    [[ -z $hc_admin ]] || rm -f -- "${hc_run%/*}/admin.lock"
    rm -f -- "$hc_dir.undo" "$HC_BASE.cleanup"
}
