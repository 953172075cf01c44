# What a built-in does before it measures: check its parameters, and find or build its program.

whole() { # name least: refuses any other value, which bash's arithmetic would take for a formula
    if [[ ! ${!1} =~ ^(0|[1-9][0-9]{0,11})$ ]] || ((${!1} < $2)); then
        hc_error "$1 is '${!1}', and should be a whole number from $2"
    fi
}

percentage() { # name
    whole "$1" 1
    ((${!1} <= 95)) || hc_error "$1 is ${!1}, and should be 95 at most"
}

smallest() { # number...
    printf '%s\n' "$@" | sort -n | sed -n 1p
}

largest() { # number...
    printf '%s\n' "$@" | sort -n | sed -n '$p'
}

find_program() { # "how to get it" name...: makes the parameter `program` an absolute path
    local name found
    if [[ $program ]]; then
        found=$(type -P -- "${program/#\~/"$HOME"}") ||
            hc_error "program is $program, which is no program on $HOSTNAME"
    else
        for name in "${@:2}"; do
            if found=$(type -P -- "$name"); then break; fi
        done
        [[ $found ]] || skip "$2 was not found; $1. Then load it in setup, or --set program=PATH"
    fi
    [[ $found == /* ]] || found=$PWD/$found
    program=$found
}

build_once() { # output hardware builder source...: nodes of one run and like hardware share a build
    local output=$1 builder=$3 key built lock
    key=$({ echo "$2" && getconf GNU_LIBC_VERSION 2>&1; cat -- "${@:4}"; } | sha256sum)
    built=../../built/$output-${key:0:16} # in the run's folder
    if [[ ! -e $built ]]; then
        mkdir -p ../../built
        exec {lock}>>"$built.lock"
        # Without locks, nodes build side by side. The rename keeps that safe.
        flock -w 120 "$lock" 2>/dev/null || true
        if [[ ! -e $built ]]; then
            "$builder" "$output" "$4" || hc_error "$4 could not be compiled; see the test's stderr"
            mv -- "$output" "$built.$HOSTNAME.$$"
            mv -- "$built.$HOSTNAME.$$" "$built"
        fi
        exec {lock}>&-
    fi
    ln -sf -- "$built" "$output"
}

run_own() { # command...: one of our own programs, whose FAULT and UNFIT lines decide
    local status=0 faults
    "$@" | tee report || status=$?
    faults=$(awk 'sub(/^FAULT /, "") { printf "%s%s", (n++ ? "; " : ""), $0 }' report)
    [[ -z $faults ]] || fail "$faults"
    if grep -q '^UNFIT ' report; then
        skip "$(sed -n 's/^UNFIT //p' report)"
    fi
    ((status == 0)) || fail "${1##*/} ended with exit code $status"
    grep -q '^checked ' report || fail "${1##*/} stopped before it had checked its results"
}
