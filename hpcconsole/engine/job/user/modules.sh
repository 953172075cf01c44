hc_load_modules() { # name...
    hc_modules=("$@")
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
