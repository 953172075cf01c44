# Defines `module`, and what else only login shells get, unless it is there already.
hc_login() {
    ! type module &>/dev/null || return 0
    local hc_path=$PATH hc_file
    [[ ! -r /etc/profile ]] || source /etc/profile
    for hc_file in ~/.bash_profile ~/.bash_login ~/.profile; do
        [[ ! -r $hc_file ]] || { source "$hc_file"; break; }
    done
    PATH=$hc_path:$PATH # some profiles start PATH afresh
    return 0
} </dev/null &>/dev/null
