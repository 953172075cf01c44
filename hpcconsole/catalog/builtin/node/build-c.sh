# Builds one of our C programs for this node's kind of CPU.

build_c() { # name
    local tuning
    type -P cc >/dev/null || skip "it needs cc, which is not on the job's PATH;" \
        "install gcc or clang, or load a compiler in setup"
    for tuning in -march=native -mcpu=native; do
        if cc -std=gnu99 -O3 "$tuning" -pthread "$1.c" -o "$1" 2>/dev/null; then return 0; fi
    done
    cc -std=gnu99 -O3 -pthread "$1.c" -o "$1"
}
