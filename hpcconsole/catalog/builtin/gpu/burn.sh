# gpu.burn
# shellcheck disable=SC2154 # the test's parameters
source prepare.sh
source given-gpus.sh
whole seconds 1
find_program "build gpu-burn (github.com/wilicc/gpu-burn)" gpu_burn gpu-burn
count_given_gpus

# It looks for its kernel in the working directory. Its -c is no use: a path with "-d" or "-h"
# anywhere in it is taken for that option.
folder=$(dirname -- "$(readlink -f -- "$program")")
for kernel in "$folder"/compare.{ptx,fatbin} "$folder"/../share/gpu[-_]burn/compare.{ptx,fatbin}; do
    if [[ -e $kernel ]]; then ln -sf -- "$kernel" .; fi
done
"$program" "$seconds" | tee report

tested=$(sed -n 's/^Tested \([0-9]*\) GPUs.*/\1/p' report)
[[ -z $tested ]] || ((tested >= given_gpus)) || fail "gpu-burn tested $tested of the $given_gpus GPUs"
