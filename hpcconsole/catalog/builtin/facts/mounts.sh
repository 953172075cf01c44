# File systems, and the room on them.
# shellcheck disable=SC2154 # root, answer and size come from the other files

declare -A mounted=()
mount_order=()

begin_mounts() {
    local path type options on_demand=() parent
    local shared='^(nfs4?|lustre|gpfs|beegfs|ceph|wekafs|panfs|cifs|dvs|pvfs2|fuse\.(daos|glusterfs|quobyte))$'
    local of_the_node='^/(|tmp|var|var/tmp|dev/shm|home|(mnt/)?(scratch|local|nvme|ssd|raid)[^/]*)$'
    while read -r _ path type options _; do
        if [[ $type == autofs ]]; then
            on_demand+=("$path")
            continue
        fi
        [[ $type =~ $shared || $path =~ $of_the_node ]] || continue
        # These come and go as people use them, so a node may well lack one.
        for parent in "${on_demand[@]}"; do
            [[ $path/ != "$parent"/* ]] || continue 2
        done
        [[ $type != nfs* ]] || ! is_below_nfs "$path" || continue
        [[ ${mounted[$path]-} ]] || mount_order+=("$path")
        mounted[$path]="$type ${options%%,*}"
    done 2>/dev/null <"$root/proc/mounts"
    mount_order=("${mount_order[@]:0:100}")
    for path in "${mount_order[@]}"; do
        begin "mount $path" stat -f -c '%a %b %S' -- "$root$(printf '%b' "${path//\\/\\0}")"
    done
}

is_below_nfs() { # path: the client mounts a server's further exports when they are first entered
    local parent=${1%/*}
    while [[ $parent ]]; do
        [[ ${mounted[$parent]-} != nfs* ]] || return 0
        parent=${parent%/*}
    done
    return 1
}

end_mounts() {
    local path numbers='^([0-9]+) ([0-9]+) ([0-9]+)'
    ((${#mount_order[@]} > 0)) || say 'mount[/]' ''
    for path in "${mount_order[@]}"; do
        say "mount[$path]" "${mounted[$path]}"
        if ! await "mount $path"; then
            say "room[$path]" 'unreadable (the mount hangs)'
        elif [[ $answer =~ $numbers ]]; then
            say_room "$path" "${BASH_REMATCH[@]:1}"
        elif [[ $answer != *'Permission denied'* ]]; then
            answer=${answer##*: }
            say "room[$path]" "unreadable (${answer%$'\n'})"
        fi
    done
}

say_room() { # path free-blocks all-blocks block-size
    local kibibytes=$(($2 * $4 / 1024)) room=enough
    gibibytes "$kibibytes"
    say "free[$1]" "$size"
    if [[ ${mounted[$1]} == *rw ]] && (($3 > 0 && kibibytes < 102400 && $2 * 100 < $3)); then
        room=full
    fi
    say "room[$1]" "$room"
}
