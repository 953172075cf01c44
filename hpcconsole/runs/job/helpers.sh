# What a test's command can call.

hc_say() { # It stands even when it was said in a subshell. Only a skip can be overruled.
    local why=${*:2} before=skip
    why=${why//[$'\t\n\r']/ }
    [[ ! -s $HC_BASE.said ]] || read -r before _ <"$HC_BASE.said"
    [[ $before != skip ]] || printf '%s %s\n' "$1" "${why:0:1000}" >"$HC_BASE.said"
}
fail() { hc_say fail "$@"; exit 1; }
skip() { hc_say skip "$@"; exit 0; }
hc_error() { hc_say error "$@"; exit 1; }

launch() {
    local hc_words=()
    eval "hc_words=($HC_LAUNCHER)"
    if ((${#hc_words[@]})) && ! type -- "${hc_words[0]}" &>/dev/null; then
        hc_error "the launcher ${hc_words[0]} was not found; load MPI in setup, or set launcher"
    fi
    [[ -z $HC_IMAGE ]] || hc_add_container
    [[ -z $HC_WRAPPER$HC_CORES ]] || hc_add_wrapper
    ${hc_words[@]+"${hc_words[@]}"} "$@"
}
export -f hc_say fail skip hc_error launch
