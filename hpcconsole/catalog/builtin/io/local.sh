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
cap_megabytes 20
need_direct_io

# The streams copy one more file, which has to stay in the page cache.
streams=4 block=4
blocks=$(($(smallest $((megabytes / (streams + 1))) $(($(memory_megabytes) / 2))) / block))
dd if=/dev/urandom of="$scratch/source" bs=${block}M count="$blocks" iflag=fullblock conv=fsync status=none ||
    fail "could not write in ${scratch%/*}"

write_stream() {
    dd if="$scratch/source" of="$scratch/$1" bs=${block}M oflag=direct conv=fsync status=none
}

read_stream() {
    dd if="$scratch/$1" of=/dev/null bs=${block}M iflag=direct status=none
}

measure() { # write or read
    local began stream pid pids=()
    began=$(date +%s%N)
    for ((stream = 0; stream < streams; stream++)); do
        "$1_stream" "$stream" &
        pids+=("$!")
    done
    for pid in "${pids[@]}"; do
        wait "$pid" || fail "could not $1 in ${scratch%/*}"
    done
    awk -v what="$1" -v megabytes=$((streams * blocks * block)) -v nanoseconds=$(($(date +%s%N) - began)) \
        'BEGIN { printf "%s %.1f MiB/s, over %d MiB\n", what, megabytes * 1e9 / nanoseconds, megabytes }'
}

measure write
measure read
for ((stream = 0; stream < streams; stream++)); do
    dd if="$scratch/$stream" bs=${block}M iflag=direct status=none | cmp - "$scratch/source" ||
        fail "a file in ${scratch%/*} read back differently from how it was written"
done
