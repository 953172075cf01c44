# io.mdtest: sets `program` and `options`. The ranks share `count`, so more of them make no more files.
# shellcheck disable=SC2154,SC2034 # the test has the parameters, and launches the program
source scratch.sh
source ranks.sh
whole count 1
find_program "build IOR (github.com/hpc/ior), which brings it" mdtest

make_scratch "$PWD"
[[ $scratch != *@* ]] || skip "mdtest splits a path at @; name another with --set directory=PATH"
read -r inodes free_inodes < <(stat -f -c '%c %d' -- "$scratch")
if ((inodes > 0 && count > free_inodes / 10)); then # some file systems have no such limit
    ((free_inodes >= 10000)) || skip "${scratch%/*} has room for only $free_inodes more files"
    echo "making $((free_inodes / 10)) files, a tenth of those that are free, and not $count"
    count=$((free_inodes / 10))
fi
survey_ranks
((count >= ranks)) || skip "$count files are fewer than one for each of $ranks ranks; raise count"

options=(-F -u -C -r -i 3)
# A node finds the files that it made in its own cache, so only another node's stat is measured.
if ((node_count > 1)); then
    options+=(-T -N "$ranks_a_node")
else
    echo "stat is left out: on one node it would measure that node's cache"
fi
options+=(-n "$((count / ranks))" -d "$scratch")
