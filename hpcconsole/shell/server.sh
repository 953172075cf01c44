# The far end of the pipe. It runs under `bash -p`, which takes no functions, options or BASH_ENV
# from the environment, but hands them on to the programs that it starts.
export -n SHELLOPTS BASHOPTS # these now hold our options, which are not for other shells
unset hc_size hc_request hc_umask
hc_umask=$(umask)

# Prints what an ordinary bash of the user's has, as records of a kind, a name and a value.
# That bash may have any function, alias, option or trap, and may never get this far.
# shellcheck disable=SC2016 # the other bash expands it
hc_describe_their_bash() {
    "$BASH" --noprofile --norc -c '{
        \builtin set +eu
        \builtin printf "%s\0" umask "" "$(\builtin umask)"
        \builtin declare -F | while IFS=" " \builtin read -r _ _ hc_name; do
            \builtin printf "%s\0" function "$hc_name"
            \builtin declare -f -- "$hc_name"
            \builtin printf "\0"
        done
        [[ -z $BASH_ENV ]] || \builtin compgen -e | while IFS= \builtin read -r hc_name; do
            \builtin printf "%s\0" variable "$hc_name" "${!hc_name}"
        done
    } >&3' 3>&1 </dev/null &>/dev/null
}

# Takes what BASH_ENV exports, and functions such as `module` that stand in for no command.
# shellcheck disable=SC2034 # requests read hc_umask
hc_inherit() {
    local hc_kind hc_name hc_value
    while IFS= read -rd '' hc_kind && IFS= read -rd '' hc_name && IFS= read -rd '' hc_value; do
        case $hc_kind:$hc_name in
        *:hc_* | function:command_not_found_handle) ;;
        variable:BASH_XTRACEFD | variable:BASHOPTS | variable:SHELLOPTS | variable:SHLVL) ;;
        variable:FUNCNEST | variable:GLOBIGNORE | variable:IFS | variable:POSIXLY_CORRECT) ;;
        variable:OLDPWD | variable:PWD | variable:TMOUT) ;;
        variable:*) command export "$hc_name=$hc_value" ;;
        function:*) hc_functions+=("$hc_name" "$hc_value") ;;
        umask:) hc_umask=$hc_value ;;
        esac
    done
    set -- "${hc_functions[@]}" # last, since BASH_ENV may have changed PATH
    while (($#)); do
        type -t -- "$1" >/dev/null || command eval "$2"
        shift 2
    done
}
hc_functions=()
shopt -s lastpipe extglob
hc_describe_their_bash | hc_inherit
shopt -u lastpipe extglob
unset hc_functions

# Replies are read by a program, so their words and numbers must not depend on a language.
export LC_ALL=C
unset LANGUAGE

# A request is its length and then its bytes. `read -N` takes them in blocks, where bash would
# read a script from a pipe byte by byte. A request that breaks off is never run.
hc_take() { local TMOUT=0; read -r hc_size && IFS= read -r -N "$hc_size" hc_request; }
hc_reply() { printf '\nMARKER %s\n' "$1"; printf '\nMARKER 0\n' >&2; }
umask 077
hc_reply 0; while hc_take; do (eval "$hc_request") </dev/null; hc_reply $?; done; exit
