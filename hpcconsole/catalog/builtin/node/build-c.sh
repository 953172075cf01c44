# Builds one of our C programs for this node's kind of CPU.
source prepare.sh

build_c() { # name
    local cpu
    type -P cc >/dev/null || skip "it needs cc, which is not on the job's PATH;" \
        "install gcc or clang, or load a compiler in setup"
    cpu=$(uname -m && awk '/^(model name|flags|Features|CPU part|cpu)[ \t]*:/ && !seen[$1]++' /proc/cpuinfo)
    build_once "$1" "$cpu" compile_c "$1.c" cores.h
}

compile_c() { # output source
    local tuning
    for tuning in -march=native -mcpu=native; do
        if cc -std=gnu99 -O3 "$tuning" -pthread "$2" -o "$1" 2>/dev/null; then return 0; fi
    done
    cc -std=gnu99 -O3 -pthread "$2" -o "$1"
}
