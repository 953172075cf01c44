# A suspect and its controls are separate jobs. They wait for each other, so that they measure
# under the same conditions. Once one of them has lost patience, nobody waits any more.

hc_meet() { # folder how-many seconds
    local arrived until=$((SECONDS + $3))
    mkdir -p -- "$1" || return 0
    : >"$1/here.$hc_key" || return 0
    while [[ -z $hc_stop && ! -e $1/go ]] && ((SECONDS < until)); do
        arrived=("$1"/here.*)
        ((${#arrived[@]} < $2)) || break
        sleep 0.1
        : >"$1/.$hc_key" && rm -f -- "$1/.$hc_key" # NFS lists a folder afresh once it has changed it
    done
    : >"$1/go"
}
