hc_add_container() { # Extends hc_words, the launcher's, with what enters the test's container.
    builtin local hc_image="${HC_IMAGE/#\~/"$HOME"}" hc_runtime="$HC_RUNTIME" hc_help='' hc_word
    builtin local -a hc_mounts
    IFS=$'\n' builtin read -r -d '' -a hc_mounts <<<"$HC_MOUNTS" || builtin true
    if [[ $hc_runtime != apptainer && ${hc_words[0]-} == *srun ]]; then
        hc_help=$("${hc_words[0]}" --help) || hc_help=''
    fi
    if [[ $hc_runtime == auto && $hc_help == *--container-image* ]]; then
        [[ $hc_image =~ \.sif$|^(oras|library|docker-archive): ]] || hc_runtime=pyxis
    fi
    if [[ $hc_runtime == pyxis ]]; then
        hc_add_pyxis
    else
        hc_add_apptainer
    fi
}

hc_add_pyxis() {
    builtin local hc_all="$PWD:$PWD"
    hc_cache_image sqsh hc_pull_pyxis
    for hc_word in ${hc_mounts[@]+"${hc_mounts[@]}"}; do
        [[ $hc_word == *:* ]] || hc_word=$hc_word:$hc_word
        hc_all+=,$hc_word
    done
    hc_words+=("--container-image=$hc_image" "--container-mounts=$hc_all" "--container-workdir=$PWD")
    if [[ $hc_help == *--container-mounts* && $hc_help != *--container-env* ]]; then
        hc_add_variables # an older Pyxis
    elif [[ $HC_NAMES ]]; then
        hc_words+=("--container-env=${HC_NAMES// /,}")
    fi
}

hc_add_apptainer() {
    builtin local hc_program
    hc_program=$(builtin type -P apptainer || builtin type -P singularity) ||
        skip "it needs a container runtime, and found neither Pyxis nor Apptainer"
    hc_cache_image sif hc_pull_apptainer
    hc_words+=("$hc_program" exec --bind "$PWD" --pwd "$PWD")
    for hc_word in ${hc_mounts[@]+"${hc_mounts[@]}"}; do hc_words+=(--bind "$hc_word"); done
    if [[ ${CUDA_VISIBLE_DEVICES-} && -e /dev/nvidiactl ]]; then
        hc_words+=(--nv)
    fi
    hc_words+=("$hc_image")
    hc_add_variables
}

hc_add_variables() { # An image's variables beat the test's, so those travel under other names too.
    # Not as arguments, which others can see, nor as APPTAINERENV_, which is expanded.
    builtin local IFS=' ' hc_script=''
    for hc_word in $HC_NAMES; do
        builtin export "HC_VALUE_$hc_word=${!hc_word-}"
        hc_script+="export $hc_word=\"\$HC_VALUE_$hc_word\"; "
    done
    if [[ $hc_script ]]; then
        hc_words+=(/bin/sh -c "$hc_script"'exec "$@"' variables)
    fi
}

hc_cache_image() { # extension puller: points hc_image at a file, pulled once for all jobs and ranks
    builtin local hc_file hc_lock hc_draft
    if [[ $hc_image == /* || $hc_image == ./* || -e $hc_image ]]; then
        [[ -e $hc_image ]] || hc_error "the container image $hc_image does not exist on $HOSTNAME"
        [[ $hc_image == /* ]] || hc_image=$PWD/$hc_image
        builtin return
    fi
    hc_file=$(builtin printf %s "$hc_image" | command -p sha256sum)
    hc_file=${HC_BASE%/*/*/*}/images/${hc_file:0:32}.$1
    if [[ ! -e $hc_file ]]; then
        command -p mkdir -p "${hc_file%/*}"
        command exec {hc_lock}>|"$hc_file.lock"
        # Without locks, jobs may pull side by side. The rename keeps that safe.
        command -p flock "$hc_lock" || builtin true
        if [[ ! -e $hc_file ]]; then
            hc_draft=$hc_file.$HOSTNAME.$BASHPID
            if ! "$2" "$hc_draft" >&2 || ! command -p mv "$hc_draft" "$hc_file"; then
                hc_error "the container image $hc_image could not be pulled"
            fi
        fi
        command exec {hc_lock}>&-
    fi
    hc_image=$hc_file
}

hc_pull_apptainer() { # Enroot writes REGISTRY#IMAGE where everyone else writes a slash.
    builtin local hc_source="${hc_image/\#//}"
    hc_source=${hc_source/#dockerd:\/\//docker-daemon:}
    [[ $hc_source =~ ^[a-z-]+://|^(docker|oci)-(archive|daemon): ]] || hc_source=docker://$hc_source
    "$hc_program" pull "$1" "$hc_source"
}

hc_pull_pyxis() { # dockerd:// and podman:// name an image in a local store, and stay as they are.
    builtin local hc_source="${hc_image#docker://}"
    if [[ $hc_source != *://* && $hc_source != *\#* && $hc_source == */* ]]; then
        case ${hc_source%%/*} in
        *[.:]* | localhost) hc_source=${hc_source/\//\#} ;;
        esac
    fi
    "${hc_words[0]}" --nodes=1 --ntasks=1 "--container-image=$hc_source" "--container-save=$1" true
}
builtin export -f hc_add_{container,pyxis,apptainer,variables} hc_cache_image hc_pull_{apptainer,pyxis}
