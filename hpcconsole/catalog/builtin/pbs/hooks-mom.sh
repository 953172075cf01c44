# Runs as root on the mom's host, and changes its log mask.

set -e -o pipefail
# shellcheck source=/dev/null
source "${PBS_CONF_FILE:-/etc/pbs.conf}"
unset TZ
home=${PBS_MOM_HOME:-$PBS_HOME}
config=$home/mom_priv/config saved=$home/mom_priv/config.hpcconsole
ours=' # hpcconsole'

locate() { # Prints the mom's home, if it is running and ours to change.
    kill -0 "$(<"$home/mom_priv/mom.lock")" && [[ -w $config ]] && echo "$home"
}

old_mask() {
    local mask
    mask=$(awk '$1 == "$logevent" { mask = $2 } END { print mask }' "$saved")
    echo "${mask:-1023}"
}

reread() { # The mom reads its config some time after the signal.
    local log before try
    log=$home/mom_logs/$(date +%Y%m%d)
    before=$(grep -acs ';parse_config;' "$log") || true
    kill -HUP "$(<"$home/mom_priv/mom.lock")" || return 0 # it will read the file when it starts
    for ((try = 0; try < 50; try++)); do
        [[ $(grep -acs ';parse_config;' "$log") == "$before" ]] || break
        sleep 0.2
    done
    sleep 1
}

raise_mask() {
    cp -p -- "$config" "$saved.new" && mv -- "$saved.new" "$saved"
    printf '\n%s %d%s\n' "\$logevent" $(($(old_mask) | 4095)) "$ours" >>"$config"
    reread
}

restore_mask() {
    rm -f -- "$saved.new"
    [[ -e $saved ]] || return 0
    # Without a $logevent line a mom keeps the mask that it has, so it is told the old one first.
    sed -i "s/^.logevent .*$ours\$/\$logevent $(old_mask)$ours/" "$config"
    reread
    sed -i "/^.logevent .*$ours\$/d" "$config"
    if [[ $(<"$config") == "$(<"$saved")" ]]; then
        mv -- "$saved" "$config"
    else # someone edited it meanwhile, and their edit stands
        rm -- "$saved"
    fi
}

await_removal() { # prefix: of the hooks that the server has deleted
    local try
    for ((try = 0; try < 150; try++)); do
        compgen -G "$home/mom_priv/hooks/$1_*" >/dev/null || return 0
        sleep 0.2
    done
    echo "the mom on $HOSTNAME still has the hooks $1_*" >&2
    return 1
}
