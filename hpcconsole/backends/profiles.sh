# Reads what only login shells get, such as `module`, unless that is there already. This is no
# function, because `declare` in a profile would then make local variables.
# hc_profiles is `all`, `site` or `none`: a profile that ends the shell is left out of the next try.
# shellcheck disable=SC2154,SC2329 # the caller sets hc_profiles, and profiles call exec
if [[ $hc_profiles != none ]] && ! builtin type module &>/dev/null; then
    hc_path=$PATH
    exec() { :; } # people who cannot change their login shell start another from here
    [[ ! -r /etc/profile ]] || builtin source /etc/profile
    for hc_file in ~/.bash_profile ~/.bash_login ~/.profile; do
        if [[ $hc_profiles == all && -r $hc_file ]]; then
            builtin source "$hc_file"
            builtin break
        fi
    done
    builtin set +eu
    builtin unset -f exec
    PATH=$hc_path:$PATH # some profiles start PATH afresh
fi </dev/null &>/dev/null
