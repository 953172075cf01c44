# Restores the server from the undo record beside this file. It is safe to run again, and a step
# that fails does not keep the others from being tried.
# shellcheck disable=SC2154 # the record sets prefix, submitter, log_events and mom

set -o pipefail
cd -- "$(dirname -- "$0")" || exit
[[ -e record ]] || exit 0
# shellcheck source=/dev/null
source record
source hooks-access.sh

as_root rm -rf -- "$lock.$prefix" || exit # a lock that was half taken, or half given back
# Without the lock, nothing of ours is on the server, and its settings are another test's.
as_root grep -qsx "prefix=$prefix" "$lock/record" || exit 0

remove_hooks() {
    local names name
    names=$(manage 'list hook' | sed -n "s/^Hook \(${prefix}_[a-z_]*\)$/\1/p") || return
    for name in $names; do
        [[ $name != *_execjob_end ]] || retire "$name" || return
        manage "delete hook $name" || return
    done
}

# While any execjob_end hook is running on a mom, that mom acknowledges the deletion of one and
# keeps it for good. So ours is first left to finish, and then moved to another event.
retire() {
    manage "set hook $1 enabled=false" && sleep 3 &&
        manage "set hook $1 event=execjob_begin" && sleep 1
}

own_jobs() {
    local history=''
    [[ $(server_setting job_history_enable) != True ]] || history=-x
    as_root qselect $history -u "$submitter" -N "$prefix"
}

remove_jobs() {
    local ids try
    for ((try = 0; try < 60; try++)); do
        ids=$(own_jobs) || return
        [[ $ids ]] || return 0
        # shellcheck disable=SC2086 # a word an id
        as_root qdel -x $ids 2>/dev/null # a running job takes a few tries
        sleep 0.5
    done
    return 1
}

remove_reservations() {
    local ids
    ids=$(as_root pbs_rstat -f |
        awk -v name="$prefix" '/^Resv ID:/ { id = $3 } $0 == "Reserve_Name = " name { print id }') ||
        return
    # shellcheck disable=SC2086 # a word an id
    [[ -z $ids ]] || as_root pbs_rdel $ids
}

restore_log_events() { [[ -z $log_events ]] || manage "set server log_events = $log_events"; }

restore_mom() { [[ -z $mom ]] || { mom_call restore_mask && mom_call await_removal "$prefix"; }; }

left=''
for step in remove_hooks remove_jobs remove_reservations restore_log_events restore_mom; do
    "$step" || left+=", ${step//_/ }"
done
[[ -z $left ]] || { echo "could not ${left#, }" >&2; exit 1; }
# In one step, so that a lock never stands without its record.
as_root mv -T -- "$lock" "$lock.$prefix" && as_root rm -r -- "$lock.$prefix" || exit
echo "The PBS server is as it was."
