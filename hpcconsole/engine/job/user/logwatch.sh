# Waiting for a line in a log that others write. FILE may hold date(1) formats such as %Y%m%d.

log_mark() { # NAME FILE [COMMAND...]: remembers where the log ends now
    # The log is then read through COMMAND, such as `sudo -n` or `ssh node7`.
    builtin local hc_via hc_at
    hc_via=("${@:3}")
    hc_at=$(hc_log_call hc_log_end "$2") || hc_error "cannot look at the log $2${3:+ through ${*:3}}"
    hc_create "$HC_HOME/.mark.$1"
    builtin printf '%s\0' "$2" "$hc_at" "${@:3}" >|"$HC_HOME/.mark.$1"
}

log_since() { # NAME: prints what was written after the mark, in later days' files too
    hc_log_ask "$1" hc_log_read
}

log_wait() { # NAME PATTERN [SECONDS]: prints the first line since the mark that matches
    hc_log_ask "$1" hc_log_find "$2" "${3:-60}"
}

hc_log_ask() { # name function argument...
    builtin local hc_mark hc_word hc_via
    hc_mark=()
    [[ -f $HC_HOME/.mark.$1 ]] || hc_error "no log is marked '$1'; call log_mark first"
    while IFS='' builtin read -r -d '' hc_word; do hc_mark+=("$hc_word"); done <"$HC_HOME/.mark.$1"
    hc_via=("${hc_mark[@]:2}")
    hc_log_call "$2" "${hc_mark[@]:0:2}" "${@:3}"
}

hc_log_call() { # On stdin, so that no word has to survive a remote login shell.
    {
        builtin echo 'PATH=/usr/bin:/bin:$PATH'
        builtin declare -f hc_log_end hc_log_checksum hc_log_read hc_log_find
        builtin printf '%q ' "$@"
    } | ${hc_via[@]+"${hc_via[@]}"} /bin/bash -p -s
}

# The rest runs in a bash of its own where the log is, by that host's clock.

hc_log_end() { # format: prints the time, and the file's inode, size and last bytes' checksum
    local now file inode=0 size=0
    printf -v now '%(%s)T' -1
    file=$(date -d "@$now" "+$1")
    if [[ -e $file ]]; then
        [[ -r $file ]] || return
        read -r inode size < <(stat -Lc '%i %s' -- "$file") || return
    fi
    echo "$now $inode $size $(hc_log_checksum "$file" "$size")"
}

hc_log_checksum() { # file offset: a fingerprint, since a log that was emptied may have grown again
    local length=$(($2 < 256 ? $2 : 256))
    tail -c "+$(($2 - length + 1))" -- "$1" 2>/dev/null | head -c "$length" | cksum
}

hc_log_read() { # format mark
    local moment inode size checksum now file seen old
    read -r moment inode size checksum <<<"$2"
    printf -v now '%(%s)T' -1
    seen=$(date -d "@$moment" "+$1") old=$seen
    if [[ $inode != 0 && $(stat -Lc %i -- "$seen" 2>/dev/null) != "$inode" ]]; then # renamed
        old=$(find "$(dirname -- "$seen")/" -maxdepth 1 -inum "$inode" -print -quit)
    fi
    if [[ -e $old && $(hc_log_checksum "$old" "$size") == "$checksum" ]]; then
        tail -c "+$((size + 1))" -- "$old"
    else
        old=''
    fi
    if [[ $old != "$seen" && -e $seen ]]; then # a new file under the old name
        cat -- "$seen"
    fi
    while ((moment < now)); do
        moment=$((moment + 3600 < now ? moment + 3600 : now))
        file=$(date -d "@$moment" "+$1")
        if [[ $file != "$seen" && -e $file ]]; then
            cat -- "$file"
        fi
        seen=$file
    done
}

hc_log_find() { # format mark pattern seconds
    local end=$((SECONDS + $4))
    until grep -aE -m 1 -e "$3" < <(hc_log_read "$1" "$2"); do
        (($? == 1 && SECONDS < end)) || return 1
        sleep 0.3
    done
}
builtin export -f log_mark log_since log_wait hc_log_{ask,call,end,checksum,read,find}
