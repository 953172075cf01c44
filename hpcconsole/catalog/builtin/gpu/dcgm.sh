# gpu.dcgm. The host engine runs the diagnostic, outside the job and on all of the node's GPUs.
# shellcheck disable=SC2154 # the test's parameters
source prepare.sh
source given-gpus.sh
[[ $level == [234] ]] || hc_error "level is '$level', and should be 2, 3 or 4; 1 tests no hardware"
find_program "install NVIDIA's datacenter-gpu-manager" dcgmi
all_gpus=true
count_given_gpus

if ! listing=$("$program" discovery --list 2>&1); then
    echo "$listing"
    if grep -qiE 'unable to (connect|establish a connection)' <<<"$listing"; then
        skip "DCGM's host engine is not running; ask the site to start the nvidia-dcgm service"
    fi
    fail "dcgmi cannot list the GPUs: $(grep -m 1 . <<<"$listing")"
fi
found=$(sed -n 's/^\([0-9]*\) GPUs\{0,1\} found.*/\1/p' <<<"$listing")
[[ -z $found ]] || ((found >= given_gpus)) || fail "DCGM finds $found of the $given_gpus GPUs"

"$program" diag --run "$level" --json | tee report
if grep -q '"category"' report && ! grep -qE '"category" *: *"(Integration|Hardware|Stress)"' report; then
    grep -q '"Fail"' report || skip "DCGM ran no test of the hardware; are its plugins installed?"
fi
