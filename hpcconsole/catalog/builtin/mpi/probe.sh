# Builds probe.c with an MPI of the node's, finds a way to start it, and runs it.
# The first case that succeeds leaves its choice in the run's folder. All later ones take only that,
# so that a node which is broken fails, and does not set off a search.
# shellcheck disable=SC2154 # the tests' parameters
source prepare.sh
source find.sh
whole seconds 1
whole patience 1

IFS=, read -r -a node_names <<<"$HPCCONSOLE_NODES"
node_count=${#node_names[@]}
most_mpis=3 own_name=$HOSTNAME.$$
folder=$(readlink -f ../..)/mpi/$({ uname -m && echo "$mpicc" && getconf GNU_LIBC_VERSION; } 2>&1 |
    sha256sum | cut -c1-16)
mkdir -p "$folder"

compile_probe() {
    "$compiler" -std=gnu99 -O2 -pthread probe.c -o probe
}

build_probe() { # Sets probe.
    probe=$folder/probe-$(sha256sum <<<"$compiler" | cut -c1-16)
    (
        # Without locks, nodes build side by side. The rename keeps that safe.
        flock -w 60 9 2>/dev/null || true
        [[ ! -x $probe ]] || exit 0
        # A wrapper may name a compiler that only the machine which built the MPI had.
        compile_probe || OMPI_CC=cc MPICH_CC=cc I_MPI_CC=cc compile_probe || exit 1
        mv probe "$probe.$own_name" && mv "$probe.$own_name" "$probe"
    ) 9>>"$probe.lock"
}

ranks_are_placed() { # report: one on each of the case's nodes
    printf '%s\n' "${node_names[@]}" | awk -v here="${HOSTNAME%%.*}" '
        function short(name) { sub(/\..*/, "", name); return name }
        NR == FNR { wanted[short($1)]; nodes++; next }
        $1 == "rank" && $3 == "on" {
            ranks++
            if (short($4) in wanted && !by_name[short($4)]++) named++
            if (!by_host[short($5)]++) { hosts++; if (short($5) in wanted) known++ }
        }
        # Where the scheduler has names of its own for the hosts, only their number can be told.
        END { exit !(ranks == nodes && (named == nodes || known == nodes ||
            (hosts == nodes && !known && here in by_host))) }' - "$1"
}

what_went_wrong() { # exit-code report complaints: prints nothing if all is well
    if grep -q '^FAULT ' "$2"; then
        sed -n 's/^FAULT //p' "$2" | sed -n 1p
    elif grep -Eq '^(HUNG|APART) ' "$2"; then
        sed -En 's/^(HUNG|APART) //p' "$2" | sed -n 1p
    elif (($1 != 0)); then
        echo "exit code $1$(awk '/[[:alpha:]]/ { print ": " substr($0, 1, 200); exit }' "$3")"
    elif ! grep -q "^checked $node_count ranks" "$2"; then
        echo "it stopped before it had checked its results"
    elif ! ranks_are_placed "$2"; then
        echo "the ranks did not run one on each node"
    fi
}

start_probe() { # mode: writes report and complaints
    local words=("$probe" "$1" "$node_count" "$seconds" "$patience") status=0
    (launch "${words[@]}") >report 2>complaints </dev/null || status=$?
    # On a loaded node, Open MPI crashes in MPI_Init now and then. A broken node does so again.
    if ((status != 0)) && [[ ! -s report ]] && grep -q 'Segmentation fault' complaints; then
        echo "MPI crashed as it started, so it is started once more"
        status=0
        (launch "${words[@]}") >report 2>complaints </dev/null || status=$?
    fi
    return "$status"
}

try_way() ( # kind name way
    local status=0 wrong
    use_way "$3"
    export HC_BASE=$PWD/try # a launcher that is missing is no verdict yet
    start_probe hello || status=$?
    wrong=$(what_went_wrong "$status" report complaints)
    if [[ $wrong ]]; then
        echo "$compiler with $way_in_words: $wrong" | tee -a failures
        if [[ $3 == given ]] && ! grep -q '^HUNG ' report; then cat complaints >>first-complaints; fi
        exit 1
    fi
    printf '%s\n' "$@" >"$folder/choice.$own_name"
    mv "$folder/choice.$own_name" "$folder/choice"
)

try_mpi() ( # kind name
    local way
    if ! { use_mpi "$1" "$2" && build_probe 2>>build.log; }; then
        echo "$2 could not build the probe"
        exit 1
    fi
    echo "$2" >>built
    for way in $(list_ways); do
        if [[ -s $folder/choice ]] || try_way "$1" "$2" "$way"; then exit 0; fi
    done
    exit 1
)

choose_mpi() {
    local list kind name
    : >built
    for list in list_mpis list_modules; do
        while read -r -u 8 kind name; do
            if [[ -s $folder/choice ]] || try_mpi "$kind" "$name"; then return 0; fi
            (($(wc -l <built) < most_mpis)) || break 2
        done 8< <($list | without_repeats)
        [[ -z $mpicc ]] || break
    done
    [[ ! -s $folder/choice ]] || return 0
    cat build.log first-complaints >&2 2>/dev/null || true
    [[ ! -s built ]] || fail "no way was found to start an MPI job; set launcher, or load another" \
        "MPI in setup. $(sed -n 1p failures)"
    [[ -z $mpicc ]] || hc_error "mpicc is $mpicc, which cannot build an MPI program on $HOSTNAME"
    skip "it needs an mpicc that works, and none is on PATH, in the usual places or in a module;" \
        "load MPI in setup, or --set mpicc=PATH. With OSU, --level full needs no compiler"
}

without_repeats() { # /bin is often /usr/bin.
    local kind name key
    local -A seen=()
    while read -r kind name; do
        key=$name
        [[ $kind == module ]] || key=$(readlink -f -- "${name%/*}")/${name##*/}
        [[ ${seen[$key]-} ]] || echo "$kind $name"
        seen[$key]=1
    done
}

run_probe() { # mode
    local choice status=0 wrong
    [[ -s $folder/choice ]] || choose_mpi
    mapfile -t choice <"$folder/choice"
    if ! { use_mpi "${choice[@]:0:2}" && build_probe; }; then
        fail "${choice[1]} works on other nodes, and not on $HOSTNAME"
    fi
    use_way "${choice[2]}"
    echo "mpi: ${choice[1]}, started by $way_in_words"
    start_probe "$1" || status=$?
    wrong=$(what_went_wrong "$status" report complaints)
    with_directions <report
    if grep -q '^HUNG ' report && ! grep -q '^FAULT ' report; then
        # Every rank gives up, so the one that the launcher names is only the first to do so.
        grep -Eiv 'exit(ed|ing)? |exit code' complaints >&2 || true
        hc_say hang "$wrong"
        exit 1
    fi
    cat complaints >&2
    [[ -z $wrong ]] || fail "$wrong"
}

with_directions() { # Not every launcher puts rank 0 on a pair's first node.
    awk -v second="${node_names[1]%%.*}" '
        $1 == "rank" && $2 == 0 { sub(/\..*/, "", $5); swapped = $4 == second || $5 == second }
        /^from rank [01]:/ { sub(/^from rank [01]/, ($3 == "1:") == swapped ? "outward" : "back") }
        { print }'
}
