# What a case's shell does before the command.

# Were `module` or the like to end this shell, its status must not be taken for the command's.
builtin trap '[[ -s $HC_BASE.said ]] || hc_error "its shell ended before the command began"' EXIT

hc_set_variables() {
    builtin unset -v "${hc_variables[@]%%=*}" # with any type that the setup gave them
    for hc_word in "${hc_variables[@]}"; do
        builtin export "${hc_word?}" || hc_error "cannot set the variable ${hc_word%%=*}"
    done
}

hc_need() { # program...
    for hc_word in "$@"; do
        builtin type -P -- "$hc_word" >/dev/null ||
            skip "it needs $hc_word, which is not on the job's PATH"
    done
}
