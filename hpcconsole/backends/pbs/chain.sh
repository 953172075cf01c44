# Submits a job that waits for another. Takes that one's id, 1 if it may be routed to another
# server, and qsub's arguments.
#
# PBS deletes a job whose parent it does not have, even a parent that succeeded. So a parent that
# has left is not named; the runner checks its record in any case.
parent=$1 may_move=$2
shift 2

gone() { # id
    qstat "$1" &>/dev/null
    case $? in
    35 | 153) return 0 ;; # finished, or unknown
    *) return 1 ;;
    esac
}

attribute() { sed -n "s/^    $1 = //p" <<<"$record"; }

# The dependency has to name the server that will run the parent.
where=$parent
if ((may_move)); then
    for pause in 0.5 1 1 2 2 ''; do
        record=$(qstat -f -w "$parent" 2>/dev/null) || break
        where=$parent@$(attribute server)
        queue=$(qstat -Q -f "$(attribute queue)@$(attribute server)" 2>/dev/null)
        if [[ $(attribute job_state) != [TM] && $queue != *'queue_type = Route'* ]]; then
            break # it has arrived
        fi
        [[ $pause ]] || exit 75 # still on its way: the driver tries again later
        sleep "$pause"
    done
fi
if gone "$where"; then exec qsub "$@"; fi

said=$(qsub -W "depend=afterok:$where" "$@")
code=$?
# The parent may have left in that moment, and PBS then refused or deleted the child.
if gone "$where"; then
    if ((code != 0)); then
        exec qsub "$@"
    fi
    child=$(tail -n 1 <<<"$said")
    if gone "$child" && ! qstat -x -f "$child" 2>/dev/null | grep -qE 'run_count|job_state = M'; then
        exec qsub "$@"
    fi
fi
echo "$said"
exit $code
