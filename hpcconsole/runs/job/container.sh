hc_add_container() { # Extends hc_words, the launcher's, with what enters the test's container.
    local runtime=$HC_RUNTIME image=${HC_IMAGE/#\~/$HOME} mount mounts=() program
    IFS=$'\n' read -r -d '' -a mounts <<<"$HC_MOUNTS" || :
    program=$(type -P apptainer || type -P singularity) || program=''
    if [[ $runtime == auto ]]; then
        runtime=apptainer
        if [[ ${hc_words[0]-} == *srun && ! $image =~ \.sif$|^(oras|library|docker-archive): ]]; then
            [[ $("${hc_words[0]}" --help) != *--container-image* ]] || runtime=pyxis
        fi
    fi
    if [[ $runtime == pyxis ]]; then
        hc_cache_image sqsh hc_pull_pyxis
        local all=$PWD:$PWD
        for mount in ${mounts[@]+"${mounts[@]}"}; do
            [[ $mount == *:* ]] && all+=,$mount || all+=,$mount:$mount
        done
        hc_words+=("--container-image=$image" "--container-mounts=$all" "--container-workdir=$PWD")
        return
    fi
    [[ $program ]] || skip "it needs a container runtime, and found neither Pyxis nor Apptainer"
    hc_cache_image sif hc_pull_apptainer
    hc_words+=("$program" exec --bind "$PWD" --pwd "$PWD")
    for mount in ${mounts[@]+"${mounts[@]}"}; do hc_words+=(--bind "$mount"); done
    [[ -z ${CUDA_VISIBLE_DEVICES-} || ! -e /dev/nvidiactl ]] || hc_words+=(--nv)
    hc_words+=("$image")
}

hc_cache_image() { # extension puller: points `image` at a file, pulled once for all jobs and ranks
    local file lock
    if [[ $image == /* || $image == ./* || -e $image ]]; then
        [[ -e $image ]] || hc_error "the container image $image does not exist on $HOSTNAME"
        [[ $image == /* ]] || image=$PWD/$image
        return
    fi
    file=$(printf %s "$image" | sha256sum)
    file=${HC_BASE%/*/*/*}/images/${file:0:32}.$1
    if [[ ! -e $file ]]; then
        mkdir -p "${file%/*}"
        exec {lock}>"$file.lock"
        flock "$lock" || : # without locks, jobs may pull side by side; the rename keeps that safe
        if [[ ! -e $file ]]; then
            "$2" "$file.$HOSTNAME.$BASHPID" >&2 && mv "$file.$HOSTNAME.$BASHPID" "$file" ||
                hc_error "the container image $image could not be pulled"
        fi
        exec {lock}>&-
    fi
    image=$file
}

hc_pull_apptainer() { # Enroot writes REGISTRY#IMAGE where everyone else writes a slash.
    local source=${image/\#//}
    [[ $source =~ ^[a-z-]+://|^(docker|oci)-archive: ]] || source=docker://$source
    "$program" pull "$1" "$source"
}

hc_pull_pyxis() {
    local source=${image#docker://}
    if [[ $source != *\#* && $source == */* && ${source%%/*} == *[.:]* ]]; then
        source=${source/\//\#}
    fi
    "${hc_words[0]}" --nodes=1 --ntasks=1 "--container-image=$source" "--container-save=$1" true
}
export -f hc_add_container hc_cache_image hc_pull_apptainer hc_pull_pyxis
