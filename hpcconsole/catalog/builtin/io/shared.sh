# io.shared: a few small writes and reads in the shared file system, each timed.
# A node with a bad mount or a bad path to the servers is slow in all of them, at any load.
# shellcheck disable=SC2154 # the test's parameters
source scratch.sh
whole per_second 1
make_scratch "$PWD"

turns=8 block=64K
# All nodes run this at once. Together they keep to per_second operations, each at its own moments.
pause_ms=$((1000 * ${HPCCONSOLE_CHECK_NODES:-1} / per_second))
pause() { # milliseconds
    sleep "$(($1 / 1000)).$(printf %03d $(($1 % 1000)))"
}

# Reading past the page cache needs direct I/O. Without it, the data is only compared.
past_cache=()
if dd if=/dev/zero of="$scratch/probe" bs=$block count=1 oflag=direct status=none 2>/dev/null; then
    past_cache=(iflag=direct)
fi

declare -A times
timed() { # name dd-argument...: dd's own figure leaves out the time that it takes to start
    local said
    said=$(dd bs=$block count=1 "${@:2}" 2>&1) || fail "could not $1 in ${scratch%/*}: ${said%%$'\n'*}"
    times[$1]+=$(sed -n 's/.* copied, \([^ ]*\) s.*/\1/p' <<<"$said")$'\n'
}

report() { # name: the second quickest, in milliseconds
    printf %s "${times[$1]}" | sort -g | awk -v name="$1" 'NR == 2 { printf "%s %.4f ms\n", name, $1 * 1000 }'
}

pause $((RANDOM * pause_ms / 32768))
for ((turn = 0; turn < turns; turn++)); do
    data=$(head -c 49152 /dev/urandom | base64 -w 0)
    timed write of="$scratch/$turn" iflag=fullblock conv=fsync < <(printf %s "$data")
    pause "$pause_ms"
    timed read if="$scratch/$turn" of=/dev/null "${past_cache[@]}"
    [[ $(dd if="$scratch/$turn" bs=$block status=none "${past_cache[@]}") == "$data" ]] ||
        fail "a file in ${scratch%/*} read back differently from how it was written"
    pause "$pause_ms"
done
report write
if ((${#past_cache[@]} > 0)); then report read; fi
