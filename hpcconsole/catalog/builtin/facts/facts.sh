# Prints a node's state, as `name: value` or `name[part]: value`, with no root and only bash 4.2.
# Whatever can hang runs in a process of its own, which is waited for only so long.

# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE[0]%/*}/system.sh"
source "${BASH_SOURCE[0]%/*}/mounts.sh"
source "${BASH_SOURCE[0]%/*}/ports.sh"
source "${BASH_SOURCE[0]%/*}/gpus.sh"

export LC_ALL=C
shopt -s nullglob
root=${HPCCONSOLE_SYSROOT-} # stands for /, so that a copy of /sys and /proc can be read
deadline=$((SECONDS + ${1:-20}))
declare -A pipes=() pids=()

say() { # label value
    printf '%s: %s\n' "$1" "${2:-unreadable}"
}

load() { # file: sets text to its first line, or to nothing
    text=''
    read -r text 2>/dev/null <"$1"
    [[ $text ]]
}

say_file() { # label file
    load "$2"
    say "$1" "$text"
}

# It holds none of the case's output open, so the case can end while it still hangs.
begin() { # key command...
    local pipe
    exec {pipe}< <(
        exec </dev/null 2>&1
        "${@:2}"
        printf '\0'
    )
    pipes[$1]=$pipe pids[$1]=$!
}

await() { # key: sets answer to what it printed. Fails if it has not ended by the deadline.
    local pipe=${pipes[$1]} patience=$((deadline - SECONDS)) code=0
    ((patience > 0)) || patience=0.05
    answer=''
    if ! IFS= read -r -d '' -t "$patience" -u "$pipe" answer; then
        kill "${pids[$1]}" 2>/dev/null
        code=1
    fi
    exec {pipe}<&-
    return "$code"
}

pass_on() { # key: a part that prints facts itself
    if await "$1"; then
        printf '%s' "$answer"
        say "probe[$1]" answered
    else
        say "probe[$1]" "unreadable (no answer in time)"
    fi
}

parts=(system processors memory pcie ports interfaces amd_gpus)
for part in "${parts[@]}"; do
    begin "$part" "$part"
done
begin_nvidia
begin_mounts
for part in "${parts[@]}"; do
    pass_on "$part"
done
end_nvidia
end_mounts
echo 'end of facts'
