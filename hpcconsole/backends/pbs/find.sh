# Succeeds where PBS's commands are. They are often off PATH, and hc_bin is then their folder.
hc_conf=${PBS_CONF_FILE:-/etc/pbs.conf}
if [[ -r $hc_conf ]] && ! type pbsnodes &>/dev/null; then
    # shellcheck source=/dev/null
    hc_bin=$(source "$hc_conf" && echo "$PBS_EXEC")/bin
fi
PATH=${hc_bin:+$hc_bin:}$PATH type qsub qstat pbsnodes &>/dev/null
