# The steps of a hook test. Nothing changes before `begin` has put the undo record in place.
# shellcheck disable=SC2034,SC2154 # it shares variables with the tests in hooks.toml

[[ -r ${PBS_CONF_FILE:-/etc/pbs.conf} ]] || skip "it needs to read ${PBS_CONF_FILE:-/etc/pbs.conf}"
source hooks-access.sh
source hooks-records.sh

[[ $wait =~ ^[1-9][0-9]{0,5}$ ]] || hc_error "wait should be a number of seconds, not '$wait'"
prefix=hpcconsole_$(od -An -N4 -tx1 /dev/urandom | tr -d ' ')
submitter=${user:-$( ((EUID)) && id -un || echo "${SUDO_USER:-root}")}
log_events='' mom=''

begin() { # server | mom: whose log is raised and read
    check_server
    [[ ! -v user ]] || check_submitter
    [[ $1 == server ]] || check_mom
    take_lock
    if [[ $1 == server ]]; then
        # Read under the lock, or it could be another test's raised value.
        log_events=$(server_setting log_events) || refused "qmgr list server"
        write_record
        as_root cp record "$lock/record.new" || hc_error "cannot write to $lock"
        as_root mv "$lock/record.new" "$lock/record" || hc_error "cannot write to $lock"
        log_mark pbs "${PBS_HOME//%/%%}/server_logs/%Y%m%d" as_root
        manage "set server log_events = $((log_events | 4095))" || refused "qmgr set server"
    else
        log_mark pbs "${mom_home//%/%%}/mom_logs/%Y%m%d" on_mom
        mom_call raise_mask || hc_error "cannot raise the log mask of the mom on $mom"
    fi
}

check_server() {
    local version
    version=$(qstat -B -f | sed -n 's/^ *pbs_version = //p') || refused "qstat -B"
    ((10#${version%%.*} >= 20)) || skip "it needs PBS 20 or newer, and the server is $version"
    as_root true 2>/dev/null ||
        skip "it needs root, or sudo without a password, on the PBS server's host"
    # qmgr exits 0 when it refuses to list hooks.
    if [[ $(manage 'list hook' 2>&1 >/dev/null) ]] || ! as_root test -e "${lock%/*}/server.lock"; then
        skip "it needs root on the PBS server's host, $PBS_SERVER, and this is $HOSTNAME"
    fi
}

check_submitter() {
    if [[ $submitter == -* ]] || ! id -- "$submitter" &>/dev/null; then
        hc_error "there is no account '$submitter' on $HOSTNAME"
    fi
    [[ $submitter != root || $(server_setting acl_roots) ]] ||
        skip "it needs an account to submit as, since PBS refuses root; pass --set user=NAME"
    as_user true 2>/dev/null || skip "it needs sudo to the account $submitter, without a password"
}

check_mom() { # Sets mom, to reach it by, and mom_name, to ask PBS for it by.
    local wanted=${mom_host:-$HOSTNAME} moms
    moms=$(pbsnodes -a -v | awk '$1 == "Mom" { mom = $3 } $1 == "state" { state = $3 }
        $1 == "resources_available.host" { print mom, $3, state }') || refused pbsnodes
    read -r mom mom_name _ < <(awk -v name="${wanted%%.*}" \
        'index($1 ".", name ".") == 1 || index($2 ".", name ".") == 1' <<<"$moms") || {
        [[ -z $mom_host ]] || hc_error "PBS has no mom on $mom_host"
        read -r mom mom_name _ < <(grep ' free$' <<<"$moms") ||
            skip "it needs a free node; name a busy one with --set mom_host=NAME"
    }
    mom_home=$(mom_call locate | tail -n 1) || skip "it needs a running mom on $mom, and root" \
        "there by ssh and sudo without a password; --set mom_host=NAME picks another"
}

write_record() {
    printf '%s=%q\n' prefix "$prefix" submitter "$submitter" log_events "$log_events" mom "$mom" \
        >record.new
    mv record.new record
}

take_lock() { # The lock is a folder that holds all that an undo needs. A rename takes it whole.
    write_record
    echo "$HPCCONSOLE_CASE of run $HPCCONSOLE_RUN, by $(id -un) at $(date '+%F %R')" >holder
    as_root bash -c 'mkdir -m 700 "$1" && cp record holder hooks-*.sh "$1" && mv -T "$1" "$2" ||
        { rm -rf "$1"; exit 1; }' lock "$lock.$prefix" "$lock" 2>lock.err && return
    as_root test -d "$lock" || hc_error "cannot make $lock: $(<lock.err)"
    hc_error "the server is locked by $(as_root cat "$lock/holder"). If that test is dead, its" \
        "owner's \`hpcconsole undo\` restores the server, as does root's: bash $lock/hooks-undo.sh"
}

install_hook() { # EVENT [SETTING]
    local name=${prefix}_$1
    # It is switched on only once it has its script.
    manage "create hook $name event=$1,enabled=false${2:+,$2}" || refused "qmgr create hook"
    manage "import hook $name application/x-python default -" <<'END' || refused "qmgr import hook"
# Every job on the cluster passes through this, so nothing may keep it from accepting.
import pbs
try:
    pbs.logmsg(pbs.LOG_DEBUG, "hpcconsole's hook ran under the server " + str(pbs.server().name))
except BaseException:
    pass
pbs.event().accept()
END
    if [[ $mom ]]; then
        await_copy "$name.PY"
        log_mark copy "${mom_home//%/%%}/mom_logs/%Y%m%d" on_mom
    fi
    manage "set hook $name enabled=true" || refused "qmgr set hook"
    [[ -z $mom ]] || await_copy "$name.HK" copy
}

await_copy() { # file [mark]: a job that starts before this would miss the hook
    log_wait "${2:-pbs}" "$1;copy hook-related file request received" "$wait" >/dev/null ||
        hc_error "the hook file $1 did not reach the mom on $mom in $wait s"
}

least_walltime() { # in seconds: what the queue demands, or the first one that it routes to
    local name=${queue:-$(server_setting default_queue)} least=60 record h m s
    for _ in 1 2 3 4; do
        [[ $name ]] || break
        record=$(as_user qstat -Q -f -w "$name" 2>/dev/null) || break
        IFS=: read -r h m s <<<"$(sed -n 's/^    resources_min.walltime = //p' <<<"$record")"
        s=$((10#${h:-0} * 3600 + 10#${m:-0} * 60 + 10#${s:-0}))
        ((s < least)) || least=$s
        name=$(sed -n 's/^    route_destinations = \([^,]*\).*/\1/p' <<<"$record")
    done
    echo "$least"
}

submit() { # OPTION...: sets job
    local more
    read -r -a more <<<"$qsub_args"
    job=$(as_user qsub -f -N "$prefix" -m n -r n -j oe -o /dev/null -l "walltime=$(least_walltime)" \
        ${queue:+-q "$queue"} "${more[@]}" "$@" -- /bin/sleep 5 | tail -n 1) || refused qsub
}

reserve() {
    as_user pbs_rsub -N "$prefix" -m n -R "$(date -d tomorrow +%Y%m%d%H%M)" -D 00:01:00 \
        -l select=1:ncpus=1 >/dev/null || refused pbs_rsub
}

attribute() { as_user qstat -f -w "$job" 2>/dev/null | sed -n "s/^    $1 = //p"; }

await_state() { # LETTER...: a job that is no longer listed counts as F
    local end=$((SECONDS + wait)) state
    until state=$(attribute job_state) || state=F; [[ " $* " == *" $state "* ]]; do
        ((SECONDS < end)) || hc_error "the job $job is still in state $state after $wait s" \
            "($(attribute comment)); raise --set wait=SECONDS"
        sleep 1
    done
}

refused() { hc_error "$1 failed: $(tail -n 1 "$HC_BASE.err")"; }
