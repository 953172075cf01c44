# gpu.nccl: an all-reduce over every GPU of the job, with one process on each node.
# shellcheck disable=SC2154 # the test's parameters
source prepare.sh
source ranks.sh
source given-gpus.sh
whole megabytes 1
find_program "build nccl-tests (github.com/NVIDIA/nccl-tests) or rccl-tests" all_reduce_perf
count_given_gpus
wanted=$((given_gpus * node_count))
((wanted > 1)) || skip "one GPU has nobody to talk to; add a node with --set nodes=2"

# It lowers the largest size by itself where the GPUs' memory is too small.
options=(--minbytes 1M --maxbytes "${megabytes}M" --stepfactor 2 --check 1)
if ((node_count == 1)); then
    "$program" "${options[@]}" --ngpus "$given_gpus" | tee report
else
    survey_ranks
    ((given_gpus % ranks_a_node == 0)) ||
        hc_error "$ranks_a_node ranks cannot share a node's $given_gpus GPUs evenly"
    # A step inherits the job's request, which may be for fewer GPUs than an exclusive job holds.
    if [[ ${HC_LAUNCHER%% *} == *srun ]]; then
        HC_LAUNCHER+=" --gres=gpu:$given_gpus"
    fi
    fewest=$(HC_WRAPPER='' launch bash -c 'source ./given-gpus.sh; echo "sees $(visible_gpus)"' |
        sed -n 's/.*sees //p' | sort -n | sed -n 1p)
    ((fewest >= given_gpus)) ||
        skip "a rank sees $fewest of $given_gpus GPUs; ask for all with --set gpus=$given_gpus"
    launch "$program" "${options[@]}" --ngpus $((given_gpus / ranks_a_node)) | tee report
fi

joined=$(sed -n 's/.*# *Rank *\([0-9]*\) .*/\1/p' report | sort -u | wc -l)
((joined == wanted)) || hc_error "$joined of the $wanted GPUs joined; across nodes," \
    "${program##*/} must be built with MPI=1 and suit the launcher"
