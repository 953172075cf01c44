# The shell that runs the cluster's setup. It tells the runner how far it has come, and leaves its
# state in a file. `profiles.sh` has just run.

hc_tell() { builtin echo " $1 ${2:-0} ." >&173; }

hc_line_failed() { # line. Only the setup's own lines count: what they call has its own status.
    ((${#BASH_SOURCE[@]} == 1)) || builtin return 0
    hc_tell failed "$1"
    builtin exit 1
}

hc_finish() { # status line: of the setup's last command
    builtin trap - ERR RETURN DEBUG
    builtin set +eux
    if (($1 != 0)) && [[ -z $hc_ends_in_a_condition ]]; then
        hc_tell failed "$2"
        builtin exit 1
    fi
    builtin unset -f fail skip launch log_mark log_since log_wait # a case has ours
    hc_tell saving
    (
        builtin umask 077
        : >|"$hc_files_at.state"
        builtin echo "${LOADEDMODULES-}" >|"$hc_files_at.modules"
    ) && hc_print_shell >>"$hc_files_at.state" && hc_tell 'done'
    # A trap on EXIT is meant for the end of the job.
    if [[ $(builtin trap -p EXIT) ]]; then
        builtin trap 'builtin exit' TERM
        while builtin kill -0 "$PPID" 2>/dev/null; do
            builtin command -p sleep 60 &
            builtin wait $!
        done
    fi
}

builtin unset LANGUAGE "${!LC_@}" # a profile's locale is the user's, and not the job's
builtin export LANG="$hc_locale"

# In `[ -f x ] && source x`, a missing file is no failure.
hc_pattern=$'(^|[;\n])[ \t]*(\\[|test |type |command -v )[^;\n]*&&[^;\n]*[;[:space:]]*$'
hc_ends_in_a_condition=''
if [[ $hc_setup =~ $hc_pattern ]]; then
    hc_ends_in_a_condition=1
fi
hc_setup+=$'\n\nhc_finish "$?" "$((LINENO - 2))"'

hc_tell setup
hc_watch='builtin trap "hc_line_failed \"\$LINENO\"" ERR'
builtin eval "$hc_watch"
# shellcheck disable=SC2064 # the variable is the code
builtin trap "$hc_watch" RETURN # a sourced script may have set a trap of its own
