# Has a shell of the user's read the profiles and run the cluster's setup, once a job. Only text
# comes back: the variables, functions and limits that it ended with, which each case then gets.

hc_broken='' # why the setup failed, if it did
hc_setup_pid=''

hc_set_up() {
    [[ $hc_wants_login || $hc_startup_file ]] || return 0
    local tries=(none) dropped='' state
    hc_files_at=$hc_run/jobs/$hc_token.$hc_task
    if [[ $hc_wants_login ]]; then
        tries=(all site none)
    fi
    for hc_profiles in "${tries[@]}"; do
        hc_run_setup
        if [[ $hc_progress != profiles || $hc_stop ]]; then
            break
        fi
        dropped=' (a login profile ends or blocks the shell, and was left out)'
        hc_startup_file=''
    done
    if [[ $hc_progress == 'done' ]]; then
        printf -v state %q "$(<"$hc_files_at.state")"
        hc_keep_state "builtin eval $state"
        read -r hc_loaded <"$hc_files_at.modules"
    else
        hc_broken="the cluster's setup $(hc_setup_fault)$dropped"
    fi
    rm -f -- "$hc_files_at".{state,modules,setup}
}

hc_setup_fault() {
    local said
    said=$(tail -n 3 "$hc_files_at.setup")
    case $hc_progress in
    failed) printf 'failed on its line %s' "$hc_failed_line" ;;
    saving) printf 'could not be saved in %s' "$hc_run" ;;
    late) printf 'did not end in time' ;;
    *) printf 'ended its shell before its last line' ;;
    esac
    printf %s "${said:+: $said}"
}

hc_run_setup() { # Sets hc_progress to how far it came.
    local word number allowed=$((60 * hc_second)) alive
    hc_progress=profiles
    # Scripts pick low numbers for their own files.
    hc_user_shell -c 'builtin eval "$hc_setup"' setup \
        < <(hc_print_setup) &>"$hc_files_at.setup" 173>&"$hc_wake" &
    hc_setup_pid=$!
    hc_clock
    local since=$hc_tick
    while [[ -z $hc_stop ]]; do
        alive=1 # looked at first, so that its last words are not missed
        kill -0 "$hc_setup_pid" 2>/dev/null || alive=''
        if hc_await_news && read -r -t 60 -u "$hc_wake" word number _; then
            hc_progress=$word hc_failed_line=$number
            allowed=$(((hc_limit > 600 ? hc_limit : 600) * hc_second))
        elif [[ -z $alive ]]; then
            break
        fi
        case $hc_progress in
        'done') return 0 ;;
        failed) break ;;
        esac
        hc_clock
        if ((hc_tick > since + allowed)); then
            if [[ $hc_progress != profiles ]]; then
                hc_progress=late
            fi
            break
        fi
    done
    hc_end_setup
}

hc_print_setup() {
    printf '%s\n' "$hc_state"
    declare -p hc_setup hc_profiles hc_startup_file hc_locale hc_files_at
    printf '%s\n' "$hc_setup_shell"
}

hc_end_setup() { # A setup with a trap on EXIT has stayed until now, and gets 30 s for it.
    local try
    [[ $hc_setup_pid ]] || return 0
    if [[ $hc_progress == 'done' ]] && kill -TERM "$hc_setup_pid" 2>/dev/null; then
        for ((try = 0; try < 600; try++)); do
            kill -0 "$hc_setup_pid" 2>/dev/null || break
            sleep 0.05
        done
    fi
    hc_end_group "$hc_setup_pid"
    hc_setup_pid=''
}
