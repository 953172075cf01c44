# node.memory: arrays far larger than the caches, and well within the job's memory.
# shellcheck disable=SC2154 # the test's parameters
source prepare.sh
source given.sh
whole megabytes 0
whole seconds 1

caches=$(cache_megabytes)
least=$((4 * caches)) most=$(($(memory_megabytes) * 8 / 10))
if ((megabytes == 0)); then # STREAM's rule: each of the three arrays is four times the caches
    megabytes=$(smallest "$(largest $((12 * caches)) 768)" $((most * 3 / 4)))
elif ((megabytes > most)); then
    skip "$megabytes MiB is more than the $most that the job can spare; lower megabytes, or --set memory=SIZE"
fi
if ((megabytes < least)); then
    ((least <= most)) || skip "it takes $least MiB to get past the caches, and the job can spare" \
        "$most; ask for more with --set memory=$((least * 2))M"
    echo "$megabytes MiB would measure the caches, so it is raised"
    megabytes=$least
fi
echo "$megabytes MiB of arrays, against $caches MiB of caches"

mapfile -t places < <(allowed_cores | awk '{ print $1 ":" $3 }')
run_own ./triad "$megabytes" "$seconds" "${places[@]}"
