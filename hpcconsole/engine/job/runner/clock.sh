# The runner's clock, which stands still while the job is suspended.

hc_second=100   # ticks
hc_paused=0     # ticks spent suspended
hc_continues=0  # how often CONT has come
hc_continued='' # set when it comes, until the next look at the clock

hc_clock() { # Sets hc_now to the time of day, and hc_tick to the ticks for which the job could run.
    local uptime
    hc_now=${EPOCHREALTIME:-}
    [[ $hc_now ]] || printf -v hc_now '%(%s)T' -1
    read -r uptime _ </proc/uptime
    while [[ $hc_continued ]]; do # all the time since the last look was spent suspended
        hc_continued=''
        read -r uptime _ </proc/uptime
        hc_paused=$((10#${uptime/./} - hc_tick))
    done
    hc_tick=$((10#${uptime/./} - hc_paused))
}
