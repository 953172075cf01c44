# node.stress: all CPUs and most of the memory, with the results checked.
# shellcheck disable=SC2154 # the test's parameters
source prepare.sh
source given.sh
whole seconds 1
whole megabytes 0
percentage memory_percent
find_program "install stress-ng or stressapptest" stress-ng stressapptest

cpus=$(allowed_cpus | wc -l)
given=$(memory_megabytes)
if ((megabytes == 0)); then
    megabytes=$((given * memory_percent / 100))
elif ((megabytes > given * 95 / 100)); then
    skip "$megabytes MiB is more than the job can spare of its $given; lower megabytes"
fi
on_memory=$(((cpus + 1) / 2))
on_arithmetic=$(largest $((cpus - on_memory)) 1)
echo "$megabytes MiB on $on_memory CPUs and arithmetic on $on_arithmetic, for $seconds s"

case ${program##*/} in
stress-ng*) # It divides --vm-bytes among its workers.
    "$program" --timeout "${seconds}s" --verify --metrics-brief --cpu "$on_arithmetic" \
        --vm "$on_memory" --vm-bytes "${megabytes}M" --vm-keep
    ;;
stressapptest*)
    "$program" -s "$seconds" -M "$megabytes" -m "$on_memory" -C "$on_arithmetic" -W
    ;;
*) hc_error "program is $program, and should be stress-ng or stressapptest" ;;
esac
