# A folder of the case's own in `directory`, which the test's cleanup removes however the case ends.
# shellcheck disable=SC2154 # the tests' parameter
source prepare.sh

make_scratch() { # default-directory: sets scratch and file_system
    local parent=${directory:-$1}
    parent=${parent/#\~/"$HOME"}
    [[ -d $parent ]] || fail "there is no directory $parent on $HOSTNAME"
    parent=$(readlink -f -- "$parent")
    file_system=$(stat -f -c %T -- "$parent")
    case $file_system in
    tmpfs | ramfs)
        # Each case has a folder of its own, and like reasons share a line in the summary.
        if [[ $parent -ef $PWD ]]; then parent="the work directory"; fi
        skip "$parent is in memory, and no disk; name one with --set directory=PATH"
        ;;
    esac
    scratch=$parent/hpcconsole-$HPCCONSOLE_RUN-$(od -An -N8 -tx8 /dev/urandom | tr -d ' ')
    printf %s "$scratch" >scratch-path # first, so that no moment leaves the folder unknown
    if ! mkdir -m 700 -- "$scratch" 2>complaint; then
        if grep -q 'Permission denied' complaint; then
            skip "$parent is not yours to write in; name another with --set directory=PATH"
        fi
        fail "nothing can be written in $parent: $(<complaint)"
    fi
    echo "in $scratch, on $file_system"
}

remove_scratch() {
    local try
    [[ -s scratch-path ]] || return 0
    scratch=$(<scratch-path)
    # After a cancel, ranks on other nodes may write for a moment more, and NFS keeps open files.
    for ((try = 0; try < 30; try++)); do
        if rm -rf -- "$scratch" 2>/dev/null && [[ ! -e $scratch ]]; then return 0; fi
        sleep 1
    done
    rm -rf -- "$scratch"
}

cap_megabytes() { # least: lowers the parameter `megabytes` to a tenth of the free space
    local spare
    whole megabytes "$1"
    spare=$(stat -f -c '%a %S' -- "$scratch" | awk '{ printf "%.0f", int($1 * $2 / 2^20 / 10) }')
    ((megabytes > spare)) || return 0
    ((spare >= 256)) || skip "a tenth of the free space in ${scratch%/*} is only $spare MiB"
    echo "using $spare MiB, a tenth of the free space, and not $megabytes"
    megabytes=$spare
}

need_direct_io() { # Without it, the rates would be those of this node's memory.
    if ! dd if=/dev/zero of="$scratch/probe" bs=1M count=1 oflag=direct status=none 2>complaint; then
        if grep -q 'Invalid argument' complaint; then
            skip "$file_system in ${scratch%/*} has no direct I/O, so only the page cache could be measured"
        fi
        fail "nothing can be written in ${scratch%/*}: $(<complaint)"
    fi
    rm -- "$scratch/probe"
}
