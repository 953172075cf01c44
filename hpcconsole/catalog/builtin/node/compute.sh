# node.compute
# shellcheck disable=SC2154 # the test's parameters
source prepare.sh
source given.sh
whole seconds 1

mapfile -t places < <(allowed_cores | awk '{ print $1 ":" $2 }')
run_own ./flops "$seconds" "${places[@]}"
