# Makes the cases' folders, and deletes what they leave empty, since inodes are under quota.
# One program serves many cases.

hc_at_once=50
hc_folders_made=0 # the index of the first case that has no folder yet
hc_spent=()       # files and folders of ended cases

hc_make_folders() { # For the case in focus and the next ones. A case that finds none says why.
    if ((hc_i >= hc_folders_made)); then
        mkdir -- "${hc_dirs[@]:hc_i:hc_at_once}" 2>/dev/null
        hc_folders_made=$((hc_i + hc_at_once))
        hc_clock
    fi
}

hc_note_spent() { # The case in focus has ended.
    if [[ $hc_more || ${hc_stopped[hc_i]} ]]; then
        return
    fi
    hc_spent+=("$HC_BASE.err")
    if [[ $hc_ok ]] || ((hc_stage == 0)); then # or else a rerun may resume in its folder
        hc_spent+=("$hc_dir")
    fi
    if ((${#hc_spent[@]} >= 2 * hc_at_once)); then
        hc_delete_spent
    fi
}

hc_delete_spent() {
    if ((${#hc_spent[@]} > 0)); then
        find "${hc_spent[@]}" -maxdepth 0 -empty -delete 2>/dev/null
        hc_spent=()
    fi
}
