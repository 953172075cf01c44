# io.fio: one file is written and verified, and then read and written in long runs and at random.
# shellcheck disable=SC2154 # the test's parameters
source scratch.sh
whole seconds 1
find_program "install fio" fio

make_scratch "${TMPDIR:-/tmp}"
cap_megabytes 8
need_direct_io

engines=$("$program" --enghelp)
engine=posixaio
if grep -qw libaio <<<"$engines"; then engine=libaio; fi

# From inside the folder, since fio splits a path at its colons. Its jobs are threads, since as
# processes they leave the process group, and would outlive a cancel.
cd "$scratch" || fail "cannot enter $scratch"
common=(--filename=data "--size=${megabytes}M" --direct=1 "--ioengine=$engine" --thread --eta=never)
if ! words=$("$program" "${common[@]}" --name=verify --rw=write --bs=1M --iodepth=8 \
    --verify=crc32c --verify_fatal=1 --end_fsync=1 2>&1); then
    echo "$words" >&2
    fail "fio could not write a file in ${scratch%/*} and read it back:" \
        "$(grep -m 1 -E 'verify( failed|:.*bad)|^fio: |err=' <<<"$words")"
fi
"$program" --output-format=json "${common[@]}" --time_based "--runtime=$seconds" --stonewall \
    --name=sequential-read --rw=read --bs=1M --iodepth=8 \
    --name=random-read --rw=randread --bs=4k --iodepth=32 \
    --name=sequential-write --rw=write --bs=1M --iodepth=8 \
    --name=random-write --rw=randwrite --bs=4k --iodepth=32
