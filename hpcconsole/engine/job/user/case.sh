# What a case's shell does before the command.

# Were `module` or the like to end this shell, its status must not be taken for the command's.
builtin trap '[[ -s $HC_BASE.said ]] || hc_error "its shell ended before the command began"' EXIT

hc_enter() {
    builtin export HC_BASE HC_HOME HC_STAGE HC_LAUNCHER HC_WRAPPER HC_CORES HC_IMAGE HC_MOUNTS \
        HC_RUNTIME HC_OSU_DIR HC_NAMES
    if [[ $HC_CORES ]]; then
        builtin ulimit -c hard
    fi
    if ((${#hc_modules[@]} > 0)); then
        hc_load_modules
    fi
    for hc_word in "${hc_variables[@]}"; do
        builtin unset -v "${hc_word%%=*}" # with any type that the setup gave it
        builtin export "${hc_word?}" || hc_error "cannot set the variable ${hc_word%%=*}"
    done
    for hc_word in "${hc_programs[@]}"; do
        builtin type -P -- "$hc_word" >/dev/null ||
            skip "it needs $hc_word, which is not on the job's PATH"
    done
    if [[ $hc_cleanup || $hc_admin ]]; then
        hc_arm
    fi
    builtin trap - EXIT
}

hc_load_modules() {
    hc_create "$HC_BASE.modules"
    module load "${hc_modules[@]}" 2>>"$HC_BASE.modules"
    hc_code=$?
    hc_words=$(<"$HC_BASE.modules")
    builtin echo "${LOADEDMODULES-}" >|"$HC_BASE.modules"
    # Some versions return 0 whatever happened. An alias is listed under another name, so that
    # being unlisted is a failure only together with a complaint.
    for hc_word in "${hc_modules[@]}"; do
        hc_word=${hc_word%/default}
        if [[ :${LOADEDMODULES-}: != *:"${hc_word%%@*}"[:/]* && $hc_words == *ERROR* ]]; then
            hc_code=1
        fi
    done
    if ((hc_code)); then
        builtin printf '%s\n' "$hc_words" >&2
        hc_error "module load ${hc_modules[*]} failed"
    fi
}
