hc_osu() { # folder benchmark argument...
    hc_folder=${1:-${HC_OSU_DIR/#\~/"$HOME"}} hc_name=$2 hc_binary=''
    builtin shift 2
    if [[ $HC_IMAGE ]]; then
        # The quoted script is for the shell inside the container.
        launch sh -c 'hc_folder=$1 hc_name=$2; shift 2
            [ -z "$hc_folder" ] || [ -x "$hc_folder/$hc_name" ] ||
                hc_folder=$(dirname "$(find -L "$hc_folder" -name "$hc_name" | head -n 1)")
            exec "${hc_folder:+$hc_folder/}$hc_name" "$@"' osu "$hc_folder" "$hc_name" "$@"
        builtin return
    fi
    if [[ $hc_folder ]]; then
        [[ -d $hc_folder ]] ||
            hc_error "$hc_name was not found: there is no folder $hc_folder on $HOSTNAME; set osu_dir"
        hc_places=("$hc_folder")
    elif ! hc_binary=$(builtin type -P "$hc_name" || builtin type -P "mpitests-$hc_name"); then
        hc_mpirun=$(builtin type -P mpirun) || hc_mpirun=/usr/bin/mpirun
        hc_places=(
            ${HPCX_OSU_DIR:+"$HPCX_OSU_DIR"} "${hc_mpirun%/*}"/../{libexec,tests}/osu*
            /usr/{,local/}libexec/osu* /opt/osu*
        )
    fi
    # The same names exist for NCCL, beside the MPI ones.
    [[ $hc_binary ]] || hc_binary=$(command -p find -L "${hc_places[@]}" -name '[xn]ccl' -prune -o \
        -name "$hc_name" -type f -executable -print -quit 2>/dev/null) || builtin true
    [[ $hc_binary ]] || skip "$hc_name was not found${hc_folder:+ under $hc_folder}; set osu_dir"
    launch "$hc_binary" "$@"
}
