# node.hpl and cluster.hpl: write the input for the site's xhpl or hpcc, and hold its report to that.
# shellcheck disable=SC2154 # the test's parameters
source prepare.sh
source ranks.sh
whole size 0
whole block 0
whole seconds 0
percentage memory_percent
find_program "build HPL (netlib.org/benchmark/hpl) with a tuned BLAS, or install hpcc" xhpl hpcc

count_cores
fill_nodes "$cores"

# The squarest grid, with no more rows than columns.
rows=1
for ((tried = 1; tried * tried <= ranks; tried++)); do
    if ((ranks % tried == 0)); then rows=$tried; fi
done
columns=$((ranks / rows))

if ((block == 0)); then
    block=192
    if grep -qw avx512f "$proc/cpuinfo"; then block=384; fi
fi

largest_size() { # that fits in memory, after 32 MiB for each rank's own needs
    awk -v megabytes=$((least_megabytes - 32 * ranks_a_node)) -v nodes="$node_count" -v percent="$1" \
        'BEGIN { printf "%d", (megabytes > 0 ? sqrt(megabytes * 2^20 * nodes * percent / 100 / 8) : 0) }'
}

if ((size == 0)); then
    size=$(largest_size "$memory_percent")
    # The time is reckoned at 20 GFLOP/s a core, and not measured: like nodes must get like sizes.
    if ((seconds > 0)); then
        in_time=$(awk -v cores=$((cores * node_count)) -v seconds="$seconds" \
            'BEGIN { printf "%d", (1.5 * cores * 20e9 * seconds) ^ (1 / 3) }')
        size=$(smallest "$size" "$in_time")
    fi
    size=$((size / block * block))
elif ((size > $(largest_size 95))); then
    skip "a matrix of order $size does not fit in $least_megabytes MiB a node; lower size"
fi
((size >= 4 * block * columns)) || skip "a matrix of order $size in blocks of $block would not keep" \
    "$ranks ranks busy; raise size or seconds, or ask for more memory with --set memory=SIZE"

# HPL reads the first words of each line. hpcc reads the last five lines too.
cat >HPL.dat <<INPUT
HPL's input,
written by hpcconsole
HPL.out     unused
6           to stdout
1           size
$size
1           block size
$block
0           ranks by row
1           grid
$rows
$columns
16.0        the largest residual that passes
1           panel factorisation
2           right-looking
1           end of recursion
4           columns
1           way to divide a panel
2           in two
1           recursive factorisation
1           Crout's
1           broadcast
1           modified ring
1           look-ahead
1           panel
2           mixed swapping
$block      its threshold
0           L1 transposed
0           U transposed
1           with equilibration
8           doubles of alignment
#
0           more sizes for PTRANS
0
0           more block sizes for PTRANS
0
INPUT
cp HPL.dat hpccinf.txt
echo "order $size in blocks of $block, on a grid of $rows by $columns"

status=0
launch "$program" | tee report || status=$?
if [[ -e hpccoutf.txt ]]; then
    tee -a report <hpccoutf.txt
fi
if grep -q 'Need at least' report; then
    hc_error "the $ranks ranks did not join one MPI job; does the launcher suit $program's MPI?"
fi
((status == 0)) || exit "$status"

# hpcc answers an input that it cannot use with a size of its own, and calls that a success.
awk -v asked=" $size $block $rows $columns " '
    /^W[RC][0-9A-Z]+ / { $1 = $1; if (!index($0, asked)) other = 1 }
    END { exit other }' report ||
    hc_error "${program##*/} did not run order $size on $ranks ranks; does the launcher suit its MPI?"
