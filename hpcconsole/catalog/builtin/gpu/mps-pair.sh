# Runs two copies of mps.cu at once, and holds their reports against each other.
# shellcheck disable=SC2154 # megabytes is a parameter of the test

# An MPS client sees only its server's GPU, so the job's own device number would miss it.
unset CUDA_VISIBLE_DEVICES
./mps "$megabytes" ready-1 ready-2 >copy-1 2>&1 &
first=$!
./mps "$megabytes" ready-2 ready-1 >copy-2 2>&1 &
second=$!
codes=(0 0)
wait $first || codes[0]=$?
wait $second || codes[1]=$?
sed 's/^/1: /' copy-1
sed 's/^/2: /' copy-2

for copy in 1 2; do
    case ${codes[copy - 1]} in
    0 | 3) ;;
    *) fail "a GPU is advertised, and copy $copy could not use it: $(tail -n 1 copy-$copy)" ;;
    esac
done
[[ ${codes[*]} != *3* ]] || skip "not enough free GPU memory: $(grep -h needs copy-? | head -n 1)"

problem=$(awk '
    $1 == "mps" { n++; mps[n] = $2; wrong[n] = $4; from[n] = $6; to[n] = $8; took[n] = $10 }
    END {
        if (n != 2) { print "a copy printed no result"; exit }
        for (i = 1; i <= 2; i++) {
            if (wrong[i] != 0) { print "copy " i " computed " wrong[i] " wrong values"; exit }
            if (mps[i] != 1) { print "copy " i " is no MPS client; is the MPS daemon running?"; exit }
        }
        if (from[1] >= to[2] || from[2] >= to[1]) print "the copies ran one after the other"
        else if (took[1] > 1.2 * took[2] || took[2] > 1.2 * took[1])
            print "the copies took " took[1] " s and " took[2] " s, more than 20% apart"
    }' copy-1 copy-2)
[[ -z $problem ]] || fail "$problem"
