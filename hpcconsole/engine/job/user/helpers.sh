# What a test's command can call. All in this folder runs in the user's shell, among their variables,
# functions and options. So its variables begin with hc_, and it calls `builtin` and `command -p`.

hc_create() ( # file: empty, and ours to read and write whatever the user's umask is
    builtin umask 077
    builtin true >|"$1"
)

hc_say() { # It stands even when it was said in a subshell. Only a skip can be overruled.
    builtin local IFS=' ' hc_why hc_before=skip hc_rest
    hc_why=${*:2}
    hc_why=${hc_why//[$'\t\n\r']/ }
    if [[ -s $HC_BASE.said ]]; then
        builtin read -r hc_before hc_rest <"$HC_BASE.said"
    fi
    if [[ $hc_before == skip ]]; then
        hc_create "$HC_BASE.said"
        builtin printf '%s %s\n' "$1" "${hc_why:0:1000}" >>"$HC_BASE.said"
    fi
}
fail() { hc_say fail "$@"; builtin exit 1; }
skip() { hc_say skip "$@"; builtin exit 0; }
hc_error() { hc_say error "$@"; builtin exit 1; }

launch() {
    builtin local -a hc_words
    builtin eval "hc_words=($HC_LAUNCHER)"
    if [[ ${hc_words[0]-} ]] && ! builtin type -- "${hc_words[0]}" &>/dev/null; then
        hc_error "the launcher ${hc_words[0]} was not found; load MPI in setup, or set launcher"
    fi
    if [[ $HC_IMAGE ]]; then
        hc_add_container
    fi
    if [[ $HC_WRAPPER || $HC_CORES ]]; then
        hc_add_wrapper
    fi
    if [[ ${hc_words[0]-} == *srun ]]; then
        "${hc_words[@]}" "$@" || hc_srun_failed $?
    else
        ${hc_words[@]+"${hc_words[@]}"} "$@"
    fi
}

hc_srun_failed() { # exit-code, which it returns
    # The command may have sent srun's words elsewhere. A silent controller must still show, or
    # the failure would count against the node.
    builtin local hc_words
    if ! hc_words=$(command squeue --noheader --format=%T --jobs="${SLURM_JOB_ID-}" 2>&1) &&
        [[ $hc_words == *slurm_load_jobs* ]]; then
        builtin printf 'squeue: %s\n' "$hc_words" >>"$HC_BASE.err"
    fi
    builtin return "$1"
}
builtin export -f hc_create hc_say fail skip hc_error launch hc_srun_failed
