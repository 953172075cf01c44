# A case's own process, which starts the user's shell for its command or its cleanup.

hc_bash=$((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1]))

hc_give_up() { # why
    printf 'error %s\n' "${1//[$'\t\n\r']/ }" >"$HC_BASE.said"
    exit 1
}

hc_command_process() {
    trap 'echo " ended $hc_i $BASHPID" >&"$hc_wake"' EXIT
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
    hc_write_prelude
    # A here-string saves a process. Only a short one in bash 5.1 or newer is kept off the disk.
    if ((hc_bash >= 501 && ${#hc_prelude} < 60000)); then
        hc_execute_and_copy <<<"$hc_prelude"
    else
        hc_execute_and_copy < <(printf '%s\n' "$hc_prelude")
    fi
}

# Output that is judged goes through a pipe. Straight into the file, `>/dev/stdout` would erase
# what came before, a `tee` could still be writing at the end, and a full disk would go unseen.
# The writer is our child and not the shell's: an orphan would keep the process group alive
# until init gets round to it.
hc_execute_and_copy() {
    case $hc_piped in
    stdout)
        hc_execute | hc_copy
        hc_outcome "${PIPESTATUS[@]}"
        ;;
    both)
        hc_execute_copying_stderr 3>&1 | hc_copy
        hc_outcome "${PIPESTATUS[@]}"
        ;;
    *) # Our own report of a crash would pass for the command's last words.
        { (hc_execute 2>&8 8>&-); } 8>&2 2>/dev/null
        ;;
    esac
}

hc_execute_copying_stderr() { # Its stdout goes to descriptor 3.
    trap : TERM USR1
    hc_execute 2>&1 >&3 3>&- | hc_copy >&2 3>&-
    hc_outcome "${PIPESTATUS[@]}"
}

hc_execute() {
    if [[ $hc_piped ]]; then
        echo " began $hc_i $BASHPID" >&"$hc_wake"
    fi
    exec {hc_wake}>&-
    hc_user_shell -e -o pipefail -c "$hc_command" "$hc_test"
}

hc_copy() {
    trap '' TERM # what a command prints as it is stopped is kept too
    exec cat {hc_wake}>&-
}

hc_outcome() { # command's-code copy's-code: returns the first, and tells of a failed copy
    if (($2 == 1)); then
        echo " lost $hc_i 0" >&"$hc_wake"
    fi
    return "$1"
}

hc_cleanup_process() {
    trap 'echo " ended $hc_i $BASHPID" >&"$hc_wake"' EXIT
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
