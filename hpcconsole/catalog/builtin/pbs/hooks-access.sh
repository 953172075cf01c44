# How the hook tests reach the server, the mom and the account that submits.
# shellcheck disable=SC2034,SC2154 # it shares lock, submitter and mom with its callers

# shellcheck source=/dev/null
source "${PBS_CONF_FILE:-/etc/pbs.conf}"
PATH=$PBS_EXEC/bin:$PATH:/usr/sbin:/sbin
unset TZ # logs are named by the daemons' date
lock=$PBS_HOME/server_priv/hpcconsole.lock
carried=(env "PATH=$PATH" ${PBS_CONF_FILE:+"PBS_CONF_FILE=$PBS_CONF_FILE"})

as_root() {
    if ((EUID)); then sudo -n "${carried[@]}" "$@"; else "$@"; fi
}

as_user() (
    cd /
    if [[ $submitter == "$(id -un)" ]]; then "$@"
    elif ((EUID)); then sudo -n -u "$submitter" "${carried[@]}" "$@"
    else runuser -u "$submitter" -- "${carried[@]}" "$@"
    fi
)

on_mom() { # COMMAND...: as root. The words must need no quoting.
    if [[ ${mom%%.*} == "${HOSTNAME%%.*}" || $mom == localhost ]]; then as_root "$@"
    elif ((EUID)); then ssh -o BatchMode=yes -o ConnectTimeout=20 -- "$mom" sudo -n "$@"
    else ssh -o BatchMode=yes -o ConnectTimeout=20 -- "$mom" "$@"
    fi
}

mom_call() { # FUNCTION ARGUMENT...: one of hooks-mom.sh
    { cat hooks-mom.sh; printf '%q ' "$@"; } | on_mom bash -s
}

manage() { as_root qmgr -c "$1"; }

server_setting() { manage "list server $1" | sed -n "s/^ *$1 = //p"; }
