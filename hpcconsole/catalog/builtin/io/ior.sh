# io.ior: sets `program` and `options`. The ranks share `megabytes`, so more of them take no more space.
# shellcheck disable=SC2154,SC2034 # the test has the parameters, and launches the program
source scratch.sh
source ranks.sh
find_program "build IOR (github.com/hpc/ior)" ior

make_scratch "$PWD"
[[ $scratch != *@* ]] || skip "IOR splits a path at @; name another with --set directory=PATH"
cap_megabytes 1
need_direct_io
survey_ranks
((megabytes >= ranks)) || skip "$megabytes MiB is less than one for each of $ranks ranks; raise megabytes"

help=$(HC_WRAPPER='' launch "$program" -h 2>&1) || true
direct=--posix.odirect
if [[ $help == *' -B '*O_DIRECT* && $help != *posix.odirect* ]]; then direct=-B; fi # before 3.3

# A file for each rank: written and flushed, compared, and then read from the next node.
options=(-a POSIX "$direct" -F -w -e -W -r -C -t 1m -b "$((megabytes / ranks))m" -o "$scratch/data")
