# Keeps a build's time apart from its case's. The case's process notes it in the file KEY.build, as
# lines of TICKS OUTCOME, and the runner reads the last.

hc_uptime() { # variable: sets it to the node's, in ticks
    local uptime
    read -r uptime _ </proc/uptime
    printf -v "$1" %d "$((10#${uptime/./}))"
}

hc_end_building() { # outcome: from now on the case's own time runs
    local now
    hc_uptime now
    echo "$((now - began)) $1" >>"$HC_BASE.build"
}

hc_read_building() { # file: sets the caller's ticks and outcome
    local line
    while read -r line; do
        ticks=${line%% *} outcome=${line#* }
    done <"$1"
}

hc_build_took_its_time() { # index: whether a case that seems overdue has only lost time to a build
    local ticks outcome
    hc_read_building "$hc_run/out/${hc_keys[$1]}.build"
    ((hc_tick < hc_due[$1] + ticks))
}

hc_add_build_fields() { # To the caller's fields, for the exit record.
    local ticks outcome
    hc_read_building "$HC_BASE.build"
    rm -f -- "$HC_BASE.build"
    case $outcome in
    'done') fields+=("building=$ticks") ;;
    building | '') fields+=("unbuilt=1") ;;
    *) fields+=("building=$ticks" "unbuilt=1" "failed_build=$outcome") ;;
    esac
}
