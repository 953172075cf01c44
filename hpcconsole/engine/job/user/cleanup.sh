# The cleanup goes on disk before the command starts. An admin test's is also the lock.
hc_arm() { # cleanup admin holder lock
    hc_cleanup=$1 hc_admin=$2 hc_holder=$3 hc_lock=$4
    if ! hc_create "$HC_BASE.arm" || ! hc_print_undo >>"$HC_BASE.arm"; then
        hc_error "cannot write the undo record"
    fi
    if [[ $hc_admin ]] && ! command -p ln "$HC_BASE.arm" "$hc_lock" 2>/dev/null; then
        command -p rm -f -- "$HC_BASE.arm"
        hc_error "another admin test is running, or left changes behind; see hpcconsole undo"
    fi
    command -p mv -- "$HC_BASE.arm" "$HC_HOME.undo" || hc_error "cannot write the undo record"
}

# shellcheck disable=SC2046 # a word for each function
hc_print_undo() ( # A script that runs the cleanup in a shell like this one.
    builtin printf '# %s\n' "$hc_holder ${HPCCONSOLE_CASE//$'\n'/ }"
    if [[ ${SSH_AUTH_SOCK-} ]]; then # a later undo may come with an agent of its own
        builtin printf '[[ $SSH_AUTH_SOCK ]] || export SSH_AUTH_SOCK=%q\n' "$SSH_AUTH_SOCK"
        builtin unset SSH_AUTH_SOCK
    fi
    builtin printf 'cd %q\n' "$PWD"
    builtin declare -f $(builtin compgen -A function hc_)
    builtin echo "export -f" $(builtin compgen -A function hc_)
    builtin printf 'builtin eval %q 2>/dev/null\n' "$(hc_print_shell)"
    for hc_word in "${hc_variables[@]}"; do
        builtin printf 'builtin unset -v %s; builtin export %q\n' "${hc_word%%=*}" "$hc_word"
    done
    builtin printf 'builtin set -e -o pipefail; builtin eval %q\n' "$hc_cleanup"
)
