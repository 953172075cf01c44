# io.local: four streams of random data, past the page cache, and every byte compared afterwards.
# shellcheck disable=SC2154 # the test's parameters
source scratch.sh
source given.sh

make_scratch "${TMPDIR:-/tmp}"
case $file_system in
nfs* | lustre | gpfs | ceph | beegfs | fhgfs | panfs | cifs | smb* | afs | wekafs)
    skip "${scratch%/*} is on $file_system, which is shared; name a local disk with --set directory=PATH"
    ;;
ext* | xfs | btrfs | zfs | f2fs | overlayfs) ;;
*) # All nodes write at once, which no shared file system should get unasked.
    [[ $directory ]] || skip "${scratch%/*} is on $file_system, which may be shared;" \
        "if it is a local disk, name it with --set directory=PATH"
    ;;
esac
whole seconds 1
cap_megabytes 20
need_direct_io

# Each stream copies one more file, which stays in the page cache, until its time or its room is up.
streams=4 block=4
blocks=$(($(smallest $((megabytes / (streams + 1))) $(($(memory_megabytes) / 2)) 32) / block))
most_copies=$(((megabytes / (blocks * block) - 1) / streams))
dd if=/dev/urandom of="$scratch/source" bs=${block}M count="$blocks" iflag=fullblock conv=fsync status=none ||
    fail "could not write in ${scratch%/*}"

write_stream() {
    local copy end=$((began + seconds * 1000000000))
    for ((copy = 0; copy == 0 || copy < most_copies && $(date +%s%N) < end; copy++)); do
        dd if="$scratch/source" of="$scratch/copy-$1.$copy" bs=${block}M oflag=direct conv=fsync status=none ||
            return
    done
}

read_stream() {
    local file
    for file in "$scratch/copy-$1".*; do
        dd if="$file" of=/dev/null bs=${block}M iflag=direct status=none || return
    done
}

measure() { # write or read
    local began nanoseconds stream pid pids=()
    began=$(date +%s%N)
    for ((stream = 0; stream < streams; stream++)); do
        "$1_stream" "$stream" &
        pids+=("$!")
    done
    for pid in "${pids[@]}"; do
        wait "$pid" || fail "could not $1 in ${scratch%/*}"
    done
    nanoseconds=$(($(date +%s%N) - began))
    copies=("$scratch"/copy-*)
    awk -v what="$1" -v megabytes=$((${#copies[@]} * blocks * block)) -v nanoseconds="$nanoseconds" \
        'BEGIN { printf "%s %.1f MiB/s, over %d MiB\n", what, megabytes * 1e9 / nanoseconds, megabytes }'
}

measure write
measure read
for file in "${copies[@]}"; do
    dd if="$file" bs=${block}M iflag=direct status=none | cmp - "$scratch/source" ||
        fail "a file in ${scratch%/*} read back differently from how it was written"
done
