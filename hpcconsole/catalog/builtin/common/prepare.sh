# What a built-in does before it measures: check its parameters, and find its program.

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
