# node.hpcg: write the input for the site's xhpcg, and print the report that it leaves in a file.
# shellcheck disable=SC2154 # the test's parameters
source prepare.sh
source ranks.sh
whole size 0
whole seconds 1
((size % 8 == 0 && size != 8)) || hc_error "size is $size, and should be a multiple of 8 from 16"
find_program "build HPCG (github.com/hpcg-benchmark/hpcg) with MPI" xhpcg

grid_for() { # ranks: prints the most cubic grid, unless it is flatter than HPCG accepts
    awk -v ranks="$1" 'BEGIN {
        for (x = 1; x * x * x <= ranks; x++)
            for (y = x; x * y * y <= ranks; y++) {
                z = ranks / (x * y)
                if (z == int(z) && x / z >= 1 / 8 && x / z > best) { best = x / z; grid = x " " y " " z }
            }
        print grid
    }'
}

count_cores
usable=$cores
while ((usable > 1)) && [[ -z $(grid_for $((usable * node_count))) ]]; do
    usable=$((usable - 1))
done
fill_nodes "$usable"
grid=$(grid_for "$ranks")
[[ $grid ]] || skip "HPCG has no grid for $ranks ranks; choose others with --set ranks_per_node=N"

megabytes_for() { # size: on one node. The reference build takes about 715 bytes a point.
    echo $(($1 ** 3 * 715 * ranks_a_node >> 20))
}

if ((size == 0)); then
    # Its usual size, since its set-up alone takes many minutes at larger ones.
    size=104
    while ((size > 16 && $(megabytes_for $size) > least_megabytes / 2)); do size=$((size - 8)); done
    while (($(megabytes_for $size) < 4 * $(cache_megabytes))); do size=$((size + 8)); done
elif (($(megabytes_for "$size") < 4 * $(cache_megabytes))); then
    skip "a size of $size would measure the caches; raise it, or leave it at 0"
fi
(($(megabytes_for "$size") <= least_megabytes * 7 / 10)) ||
    skip "a size of $size does not fit in $least_megabytes MiB; ask for more with --set memory=SIZE"

printf '%s\n' "HPCG's input," "written by hpcconsole" "$size $size $size" "$seconds" "$grid" >hpcg.dat
echo "$size points a side on each of $ranks ranks, for $seconds s"
launch "$program" | tee report

# Vendors' builds print the report as well.
if ! grep -q 'HPCG result is' report; then
    for file in HPCG-Benchmark*.txt HPCG-Benchmark*.yaml n[0-9]*.txt n[0-9]*.yaml; do
        if [[ -e $file ]]; then tee -a report <"$file"; fi
    done
fi
joined=$(sed -n 's/.*Distributed Processes[=: ]*\([0-9]*\).*/\1/p' report | sort -u)
[[ -z $joined || $joined == "$ranks" ]] ||
    hc_error "HPCG ran on $joined of the $ranks ranks; does the launcher suit its MPI?"
