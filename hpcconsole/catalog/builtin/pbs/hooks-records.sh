# Finds the hook_perf_stat records of the hooks named ${prefix}_EVENT in the log marked `pbs`.
# shellcheck disable=SC2154 # hooks.sh sets prefix, and wait is a parameter of the test

missing=()

action_of() { # A pattern for a step's `action=`.
    case $1 in
    event.* | server.*) echo "populate:pbs\.${1%.*}\(\)\.${1#*.}(\(.*\))?" ;;
    server) echo 'populate:pbs\.server\(\)' ;;
    hook_output) echo 'hook_output(:[^ ]*)?' ;;
    *) echo "$1" ;;
    esac
}

require() { # EVENT STEP...: prints each step's times. The first step encloses the others.
    local event=$1 own=hook_$1_${prefix}_$1_ step action label line
    local times='walltime=[0-9.]+ cputime=[0-9.]+'
    # Whatever does not come in time is reported below, by name. One wait in vain is enough.
    log_wait pbs "label=${own}[^ ]* action=$2 $times profile_stop" $((${#missing[@]} ? 1 : wait)) \
        >/dev/null || true
    if [[ " $* " == *" hook_output "* && ${#missing[@]} == 0 ]]; then # it follows the outer step
        log_wait pbs "label=hook_${event}_[^ ]* action=hook_output" 5 >/dev/null || true
    fi
    log_since pbs | { grep -aF 'hook_perf_stat;' || true; } >records
    for step in "${@:2}"; do
        action=$(action_of "$step") label="${own}[^ ]*"
        if [[ $step == *_process_hooks || $step == pbs_python ]]; then
            grep -aqE "label=$label action=$action profile_start" records ||
                missing+=("$event $step profile_start")
            line=$(first "label=$label action=$action $times profile_stop")
            [[ $line ]] || { missing+=("$event $step profile_stop"); continue; }
        else
            line=$(first "label=$label action=$action $times")
            # The server fills in an event, and writes its output, once for all the event's hooks.
            if [[ -z $line && $2 == server_process_hooks && $step != run_code ]]; then
                line=$(first "label=(hook_${event}_[^ ]*|hook_func) action=$action $times")
            fi
            [[ $action != populate:* ]] || step=populate:$step
            [[ $line ]] || { missing+=("$event $step"); continue; }
        fi
        echo "$event $step $(grep -aoE "$times" <<<"$line")"
    done
}

first() { grep -aE -m 1 -e "$1" records || true; }

conclude() {
    local names
    printf -v names '%s, ' "${missing[@]}"
    ((${#missing[@]} == 0)) || fail "no hook_perf_stat record in the log for: ${names%, }"
}
