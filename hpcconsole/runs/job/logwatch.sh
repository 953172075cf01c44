# Waiting for a line in a log that others write. FILE may hold date(1) formats such as %Y%m%d.

log_mark() { # NAME FILE: remembers where the log ends now
    local now file
    printf -v now '%(%s)T' -1
    file=$(date -d "@$now" "+$2")
    printf '%s\n' "$2" "$now" "$(stat -Lc '%s %i' -- "$file" 2>/dev/null || echo 0 0)" \
        >"$HC_HOME/.mark.$1"
}

log_since() { # NAME: prints what was written after the mark, in later days' files too
    local format moment offset inode file seen now
    { read -r format; read -r moment; read -r offset inode; } <"$HC_HOME/.mark.$1"
    printf -v now '%(%s)T' -1
    seen=$(date -d "@$moment" "+$format")
    if [[ -e $seen ]]; then
        file=$(stat -Lc '%s %i' -- "$seen")
        [[ ${file#* } == "$inode" && ${file% *} -ge $offset ]] || offset=0 # it was rotated
        tail -c "+$((offset + 1))" -- "$seen"
    fi
    while ((moment < now)); do
        moment=$((moment + 3600 < now ? moment + 3600 : now))
        file=$(date -d "@$moment" "+$format")
        [[ $file == "$seen" || ! -e $file ]] || cat -- "$file"
        seen=$file
    done
}

log_wait() { # NAME PATTERN [SECONDS]: prints the first line since the mark that matches
    local end=$((SECONDS + ${3:-60}))
    until grep -aE -m 1 -e "$2" < <(log_since "$1"); do
        ((SECONDS < end)) || return 1
        sleep 0.3
    done
}
export -f log_mark log_since log_wait
