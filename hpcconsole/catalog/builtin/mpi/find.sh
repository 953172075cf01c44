# The MPIs that a node has, and the ways to start a program of one.
# shellcheck disable=SC2034,SC2154 # the tests' parameter, and what probe.sh sets

list_mpis() { # Prints "path COMPILER" or "module NAME" for each, the likeliest first.
    local found
    if [[ $mpicc ]]; then
        type -P -- "${mpicc/#\~/"$HOME"}" | sed 's/^/path /'
        return
    fi
    if [[ ${CRAY_MPICH_DIR-} ]] && found=$(type -P cc); then echo "path $found"; fi
    type -aP mpicc mpiicx mpiicc | sed 's/^/path /' || true
    for found in {"${MPI_HOME-}","${MPI_ROOT-}","${I_MPI_ROOT-}","${HPCX_MPI_DIR-}"}/bin/mpicc \
        "${HPCCONSOLE_SYSROOT-}"{/usr/mpi/*/*,/usr/lib64/{openmpi,mpich,mvapich}*,/opt/amazon/openmpi*}/bin/mpicc \
        "${HPCCONSOLE_SYSROOT-}"{/opt/hpcx*/ompi,/opt/intel/oneapi/mpi/latest,/opt/ohpc/pub/mpi/*/*}/bin/mpicc \
        "${HPCCONSOLE_SYSROOT-}"{/opt,/usr/local}/{openmpi,mpich,mvapich}*/bin/mpicc; do
        if [[ -x $found && $found != /bin/mpicc ]]; then echo "path $found"; fi
    done
}

list_modules() (
    need_modules || exit 0
    set +e +o pipefail
    module -t avail 2>&1 | awk '
        tolower($1) ~ /(^|\/)(openmpi[0-9]*|mpich|mvapich2?|hpcx|impi|intel-?mpi|intel-oneapi-mpi|mpi)([\/-]|$)/ &&
            $1 !~ /:$/ {
            sub(/\(.*/, "", $1)
            sub(/\/[0-9][^\/]*$|\/$/, "", $1) # its default version
            if (!seen[$1]++) print "module " $1
        }'
)

need_modules() { # A job's shell is no login shell, and may lack the command.
    local file
    for file in "${MODULESHOME-}/init/bash" /etc/profile.d/{*lmod,modules}.sh; do
        if type module &>/dev/null; then break; fi
        # shellcheck disable=SC1090 # the site's
        if [[ -r $file ]]; then source "$file" &>/dev/null || true; fi
    done
    type module &>/dev/null
}

use_mpi() { # kind name, from the lists above. Sets compiler.
    compiler=$2
    if [[ $1 == module ]]; then
        need_modules && module load "$2" &>/dev/null && compiler=$(type -P mpicc)
        return
    fi
    if [[ $(type -P "${2##*/}") != "$2" ]]; then
        export PATH=${2%/*}:$PATH
        export LD_LIBRARY_PATH=${2%/*/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    fi
}

list_ways() { # The cluster's own launcher first. srun lists what it has on either stream.
    local offered flag
    echo given
    if [[ $HC_LAUNCHER =~ ^[^\ ]*srun( |$) ]]; then
        offered=$(srun --mpi=list 2>&1) || true
        for flag in pmix pmi2 cray_shasta; do
            if [[ $offered == *"$flag"* && "$HC_LAUNCHER " != *"--mpi=$flag "* ]]; then
                echo "--mpi=$flag"
            fi
        done
    fi
    if [[ -x ${compiler%/*}/mpiexec ]]; then echo mpiexec; fi
}

use_way() { # way: changes HC_LAUNCHER, and sets way_in_words
    local words=() mpiexec=${compiler%/*}/mpiexec
    case $1 in
    given) way_in_words="the cluster's launcher, ${HC_LAUNCHER%% *}" ;;
    --mpi=*) HC_LAUNCHER+=" $1" way_in_words="srun $1" ;;
    mpiexec)
        printf '%s\n' "${node_names[@]}" >hosts
        # It can wait for ever on a node that it cannot log in to, and no rank is there to see that.
        words=(timeout --foreground -k 5 $((6 * patience + seconds + node_count / 10)))
        words+=("$mpiexec" -n "$node_count")
        case $("$mpiexec" --version 2>&1) in
        *Open*) words+=(--hostfile "$PWD/hosts" --map-by node) ;;
        *) words+=(-f "$PWD/hosts" -ppn 1) ;;
        esac
        printf -v HC_LAUNCHER '%q ' "${words[@]}"
        way_in_words=$mpiexec
        ;;
    esac
}
