# The far end of the pipe. It runs under `bash -p`, which takes no functions, options or BASH_ENV
# from the environment, but hands them on to the programs that it starts.
export -n SHELLOPTS BASHOPTS # these now hold our options, which are not for other shells
unset hc_size hc_when hc_request hc_umask hc_batch hc_turn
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

# A request is a line with its length and when to run it, and then its bytes. `read -N` takes them
# in blocks, where bash would read a script from a pipe byte by byte. One that breaks off never runs.
hc_take() {
    local TMOUT=0
    read -r hc_size hc_when && IFS= read -r -N "$hc_size" hc_request
}

hc_reply() { # marker exit-code: ends both streams of a request
    printf '\n%s %s\n' "$1" "$2"
    printf '\n%s 0\n' "$1" >&2
}

# One reply at a time goes out. A pipe holds one line, and whoever has read that may write.
hc_take_turn() {
    local TMOUT=0
    read -r -u "$hc_turn" _
}
hc_pass_turn() { echo >&"$hc_turn"; }

# Keeps a batch's stream in memory until its last line, and then sends it in one turn. It does not
# wait for the end of the input, which a daemon that a command has started may hold open.
hc_send_whole() { # label
    sed -n 'H; /^INNER end$/ { x; p; q; }' | {
        trap '' PIPE # the turn must be passed on even if the client has gone
        read -r _ # the empty line that sed puts first
        hc_take_turn
        cat
        printf '\nMARKER %s\n' "$1"
        hc_pass_turn
    }
}

hc_run_batch() {
    hc_reply INNER 0 # what comes before this is not the batch's
    for hc_request in "${hc_batch[@]}"; do
        (eval "$hc_request") </dev/null {hc_turn}>&-
        hc_reply INNER $?
    done
    echo 'INNER end'
    echo 'INNER end' >&2
}

hc_run_aside() { # number: the batch's stdout and stderr both come back on our stdout
    unset TMOUT FUNCNEST
    {
        hc_run_batch 2>&1 >&3 3>&- 4>&- | hc_send_whole "err$1" >&4
    } 3>&1 | hc_send_whole "out$1"
} 4>&1

umask 077
hc_batch=()
exec {hc_turn}<> <(:)
hc_pass_turn
trap hc_pass_turn EXIT # or a batch would wait for ever, if we die in our turn
# One command, since bash must not read on: what follows it in the pipe are requests. They run
# outside any function, where a profile's `declare` or `return` means what it always does.
hc_reply MARKER 0; while hc_take; do
    case $hc_when in
    now)
        hc_take_turn
        (eval "$hc_request") </dev/null {hc_turn}>&-
        hc_reply MARKER $?
        hc_pass_turn
        ;;
    batch) hc_batch+=("$hc_request") ;;
    aside)
        hc_run_aside "$hc_request" 2>/dev/null &
        hc_batch=()
        ;;
    esac
done; exit
