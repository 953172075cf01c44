hc_print_shell() ( # bash text that gives a new shell this one's variables, functions and limits
    builtin trap - DEBUG RETURN ERR
    builtin set +eux
    builtin shopt -u nocasematch
    IFS=$' \t\n'
    hc_readonly=$(builtin readonly -p)
    for hc_name in $(builtin compgen -v); do
        case $hc_name in
        BASH_ENV) ;;
        # These are ours, or each bash has its own.
        hc_* | _ | BASH* | SHELLOPTS | SHLVL | PWD | OLDPWD | DIRSTACK | IFS | OPTIND | LINENO | \
            FUNCNAME | FUNCNEST | PIPESTATUS | PPID | UID | EUID | COMP_WORDBREAKS | HISTCMD | \
            EPOCHSECONDS | EPOCHREALTIME | SRANDOM | RANDOM | SECONDS | GROUPS | POSIXLY_CORRECT)
            builtin continue
            ;;
        esac
        if [[ $hc_readonly == *" $hc_name="* ]]; then # a test may want the name for its own value
            hc_line=$(builtin declare -p "$hc_name")
            hc_line=${hc_line#declare -}
            hc_flags=${hc_line%% *}
            builtin printf 'declare -g%s %s\n' "${hc_flags//[r-]/}" "${hc_line#* }"
        else
            builtin declare -p "$hc_name"
        fi
    done
    builtin umask -p
    # Soft limits come twice, since they can never lie above the hard ones.
    for hc_kind in S H S; do
        for hc_flag in c d e f i l m n q r s t u v x; do
            builtin printf 'ulimit -%s%s ' "$hc_kind" "$hc_flag"
            builtin ulimit "-$hc_kind$hc_flag" || builtin echo
        done
    done
    builtin echo "shopt -s extglob # functions may need it to be read"
    # shellcheck disable=SC2046 # a word for each function
    builtin unset -f $(builtin compgen -A function hc_)
    builtin declare -f
    builtin printf 'builtin '
    builtin shopt -p extglob
    builtin true
)
