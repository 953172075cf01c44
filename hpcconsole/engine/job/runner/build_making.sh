# Runs a test's `build`, or the look at what shapes it, in a shell of the user's.

hc_find_build_key() { # Sets key: a digest of the hardware, and of the values that the build uses.
    local code kind='' number hc_build_time=300 # for loading its modules
    hc_run_for_build "hc_describe_build ${hc_build_watched[*]}" "$HC_BASE.uses"
    if [[ $code != 0 || -s $HC_BASE.said ]]; then # such as a module that this node cannot load
        cat -- "$HC_BASE.uses" >&2
        rm -f -- "$HC_BASE.uses" "$HC_BASE.kind"
        [[ -s $HC_BASE.said || $asked ]] || hc_give_up "cannot tell which build suits $node"
        hc_end_building 'done'
        [[ $code == 0 ]] && exit 0
        exit 1
    fi
    for ((number = 0; number < ${#hc_build_kinds[@]}; number += 2)); do
        if [[ ,${hc_build_kinds[number + 1]}, == *",$node,"* ]]; then
            kind=${hc_build_kinds[number]}
        fi
    done
    echo "$hc_build_digest $kind" >>"$HC_BASE.kind"
    key=$(sha256sum <"$HC_BASE.kind") || hc_give_up "cannot tell which build suits $node"
    key=${key:0:20}
    rm -f -- "$HC_BASE.uses" "$HC_BASE.kind"
}

hc_make_build() { # Runs the try, and sets what its file then says.
    local code=1 said='' why='' file=$folder/$try
    epoch=$hc_build_epoch builder=$node detail=''
    echo "building $epoch $node 0" >"$file"
    if ! mkdir -- "$file.files" || ! cd -- "$file.files"; then
        why="cannot create $file.files"
    elif [[ $hc_files ]] && ! tar -xf - <"$hc_run/files/$hc_files.tar"; then
        why="cannot unpack the test's files"
    else
        hc_run_for_build "$hc_build" "$file.log" "$file"
    fi
    cd -- "$hc_dir" || hc_give_up "cannot enter $hc_dir"
    if [[ -s $HC_BASE.said ]]; then
        read -r said why <"$HC_BASE.said"
        rm -f -- "$HC_BASE.said"
    fi
    if [[ $asked ]]; then
        state=left
    elif [[ $code == hung ]]; then
        state=hung detail="it ran past its build_time of ${hc_build_time}s"
    elif ((code == 128 + 9 || code == 128 + 15)); then
        state=died detail="it was killed (exit code $code)"
    elif ((code == 0)) && [[ -z $said ]]; then
        state=made
    elif ((code == 0)) && [[ $said == skip ]]; then
        state=skipped detail=$why
    else
        state=failed detail=${why:-exit code $code}
    fi
    echo "$state $epoch $node $detail" >"$file"
}

hc_run_for_build() { # command log [try's-file]: sets code, to `hung` if its time ran out
    local pid last now spent=0 beat=0 pause=0.01
    set -m
    hc_build_shell "$1" </dev/null &>"$2" &
    pid=$!
    set +m
    hc_uptime last
    while kill -0 "$pid" 2>/dev/null && [[ -z $asked ]] && ((spent < hc_build_time * hc_second)); do
        sleep "$pause"
        hc_uptime now
        # A long gap was spent suspended.
        spent=$((spent + (now - last > 10 * hc_second ? 0 : now - last))) last=$now
        ((spent < hc_second / 2)) || pause=0.2
        if [[ ${3-} ]] && ((spent >= beat + hc_second)); then
            beat=$spent
            echo "building $hc_build_epoch $node $beat" >"$3"
        fi
    done
    if kill -0 "$pid" 2>/dev/null; then
        code=hung
    else
        wait "$pid"
        code=$?
    fi
    if kill -TERM -- "-$pid" 2>/dev/null; then
        sleep 0.5
        kill -KILL -- "-$pid" 2>/dev/null
    fi
} 2>/dev/null

hc_build_shell() { # command. It gets only the parameters that the key has: no other can shape it.
    local word
    hc_env=("${hc_build_env[@]}")
    for word in "${hc_values[@]:${hc_offsets[hc_i]}:${hc_counts[hc_i]}}"; do
        if [[ " ${hc_build_params[*]} " == *" ${word%%=*} "* ]]; then
            hc_env+=("$word")
        fi
    done
    hc_counts[hc_i]=0
    hc_modules=("${hc_build_modules[@]}") hc_programs=("${hc_build_programs[@]}")
    HC_IMAGE=$hc_build_image HC_MOUNTS=$hc_build_mounts HC_LAUNCHER=$hc_build_launcher
    HC_STAGE='' HC_WRAPPER='' HC_CORES='' hc_cleanup='' hc_admin='' hc_piped=''
    hc_dir=$PWD hc_command=$1
    hc_write_prelude
    printf '%s\n' "$hc_prelude" | hc_execute
}
