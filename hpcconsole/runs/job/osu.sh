hc_osu() { # folder benchmark argument...
    local folder=${1:-${HC_OSU_DIR/#\~/$HOME}} name=$2 binary='' places=() mpirun
    shift 2
    if [[ $HC_IMAGE ]]; then
        # The quoted script is for the shell inside the container.
        launch sh -c 'd=$1 n=$2; shift 2
            [ -z "$d" ] || [ -x "$d/$n" ] || d=$(dirname "$(find -L "$d" -name "$n" | head -n 1)")
            exec "${d:+$d/}$n" "$@"' osu "$folder" "$name" "$@"
        return
    fi
    if [[ $folder ]]; then
        [[ -d $folder ]] || hc_error "$name was not found: there is no folder $folder on $HOSTNAME"
        places=("$folder")
    elif ! binary=$(type -P "$name" || type -P "mpitests-$name"); then
        mpirun=$(type -P mpirun) || mpirun=/usr/bin/mpirun
        places=(
            ${HPCX_OSU_DIR:+"$HPCX_OSU_DIR"} "${mpirun%/*}"/../{libexec,tests}/osu*
            /usr/{,local/}libexec/osu* /opt/osu*
        )
    fi
    # The same names exist for NCCL, beside the MPI ones.
    [[ $binary ]] || binary=$(find -L "${places[@]}" -name '[xn]ccl' -prune -o \
        -name "$name" -type f -executable -print -quit 2>/dev/null) || :
    [[ $binary ]] || skip "$name was not found${folder:+ under $folder}; set osu_dir"
    launch "$binary" "$@"
}
export -f hc_osu
