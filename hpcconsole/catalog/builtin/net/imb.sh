# imb.*: sets `program` and `options`.
# shellcheck disable=SC2154,SC2034 # the tests have the parameters, and launch the program
source prepare.sh
source ranks.sh
whole size 4
whole iterations 1
find_program "it comes with Intel MPI, or build github.com/intel/mpi-benchmarks" IMB-MPI1 mpitests-IMB-MPI1
survey_ranks

# Its buffers hold a message for each rank, twice.
room=$((least_megabytes * 1024 * 1024 / 2 / ranks_a_node))
if [[ $1 == Alltoall ]]; then
    size=$(smallest "$size" $((room / 2 / ranks)))
fi
power=2
while ((2 << power <= size && power < 30)); do power=$((power + 1)); done

# Without -npmin it repeats itself on 2, 4, 8... ranks. Its own limits on time and memory drop
# sizes, so they are lifted: the job has both.
options=(-npmin "$ranks" -msglog "2:$power" -iter "$iterations" -time 3600 -mem $(((room >> 30) + 1)) "$1")
