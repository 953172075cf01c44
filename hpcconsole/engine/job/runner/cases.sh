# What the runner knows about its cases. Each array has an entry for each case, by its index.

# From the job script
hc_keys=()
hc_dirs=()
hc_defs=()    # the number to give hc_define
hc_values=()  # the VARIABLE=VALUE words of all cases, one after the other
hc_offsets=() # where a case's own begin among those
hc_counts=()  # and how many they are

hc_defined='' # the number that hc_define was last given

# While it runs. Times are ticks of hc_clock.
hc_pids=()             # of the process group that runs its command or its cleanup
hc_commands=()         # the pid of the command itself, if its output goes through a pipe
hc_due=()              # when its time is up, or the grace that it got after that
hc_quiet=()            # when the command was first seen gone, with its output still open
hc_paused_before=()    # hc_paused at its start
hc_continues_before=() # hc_continues at its start

# How it ended
hc_codes=()     # the command's exit code
hc_cleanups=()  # the cleanup's
hc_stopped=()   # signal, timeout or cancel, if we ended it
hc_lost=()      # 1 if some of its output could not be written
hc_disk_full=() # 1 if it failed while the work directory took no data
hc_copies=()    # the sizes of the copies of its files that are judged
hc_suspended=() # for how many ticks it was suspended

hc_case() { # key directory definition VARIABLE=VALUE...
    hc_keys+=("$1")
    hc_dirs+=("$hc_run/work/$2")
    hc_defs+=("$3")
    shift 3
    hc_offsets+=("${#hc_values[@]}")
    hc_counts+=("$#")
    hc_values+=("$@")
}

hc_focus() { # index: makes it the case that the other functions work on
    hc_i=$1 hc_key=${hc_keys[$1]} hc_dir=${hc_dirs[$1]}
    HC_BASE=$hc_run/out/$hc_key
    if [[ ${hc_defs[$1]} != "$hc_defined" ]]; then
        hc_use_definition "${hc_defs[$1]}"
    fi
}

hc_use_definition() { # number
    hc_defined=$1
    # A definition leaves out whatever has these values.
    hc_env=() hc_modules=() hc_programs=() hc_files='' hc_cleanup='' hc_admin='' hc_more=''
    hc_stage=0 hc_good=0 hc_piped='' HC_STAGE='' HC_WRAPPER='' HC_CORES='' HC_IMAGE='' HC_MOUNTS=''
    hc_judged=() hc_build='' hc_build_time=0
    hc_define "$1"
}
