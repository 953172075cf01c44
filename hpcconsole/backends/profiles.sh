# Reads what only login shells get, such as `module`, unless that is there already. This is no
# function, because `declare` in a profile would then make local variables.
# hc_profiles is `all`, `site` or `none`: a profile that ends the shell is left out of the next try.
# shellcheck disable=SC2154,SC2329 # the caller sets hc_profiles, and profiles call exec
if [[ $hc_profiles != none ]] && ! builtin type module &>/dev/null; then
    hc_path=$PATH
    # The user's shell has read their profile already, so a value that differs was set on purpose.
    # Search paths and the state of modules are left to grow.
    hc_print_own_values() {
        for hc_name in $(builtin compgen -e); do
            case $hc_name in
            *PATH* | *MODULE* | _* | LMOD* | CONDA* | TMPDIR | *PWD | SHLVL | BASH* | SHELLOPTS) ;;
            *) builtin printf 'hc_put_back %s %q\n' "$hc_name" "${!hc_name}" ;;
            esac
        done
    }
    hc_put_back() { # name value: unless the profile only added to that list
        if [[ " ${!1-} " != *[\ :,]"$2"[\ :,]* ]]; then
            command export "$1=$2"
        fi
    }
    exec() { :; } # people who cannot change their login shell start another from here
    [[ ! -r /etc/profile ]] || builtin source /etc/profile
    for hc_file in ~/.bash_profile ~/.bash_login ~/.profile; do
        if [[ $hc_profiles == all && -r $hc_file ]]; then
            hc_restore=$(hc_print_own_values)
            builtin source "$hc_file"
            for hc_name in "${!SRUN_@}" "${!SLURM_@}"; do # srun's options were dropped on purpose
                if [[ ! $hc_name =~ ^SLURM_(CONF|JWT|MPI_TYPE|CLUSTERS$) ]]; then
                    builtin unset "$hc_name"
                fi
            done
            builtin eval "$hc_restore"
            builtin break
        fi
    done
    builtin set +eu
    builtin unset -f exec
    PATH=$hc_path:$PATH # some profiles start PATH afresh
fi </dev/null &>/dev/null
