# net.rdma: RDMA writes between like adapters of two nodes, one adapter at a time.
# shellcheck disable=SC2154 # the test's parameters
source pair.sh
source adapters.sh
whole seconds 1
seconds=$((seconds < 2 ? 2 : seconds)) # perftest measures nothing in less
whole size 65536 # smaller messages do not fill a link
find_program "install perftest" ib_write_bw
prepare_pair "$interface"

list_ports >here
on_other_node bash -c 'source ./adapters.sh; list_ports' | sed -n 's/.*port /port /p' >there

shared=$(awk 'FILENAME == "here" { names[$2]; next } $2 in names' here there)
if [[ -s here && -s there && -z $shared ]]; then
    skip "the two nodes' adapters have no name in common; sweep each kind of node by itself"
fi

# Beside InfiniBand, Ethernet ports are mostly for management, and not set up for RoCE.
chosen=${adapters//,/ }
if [[ -z $chosen ]]; then
    layer=.
    if grep -q ' ACTIVE InfiniBand$' here there; then layer=InfiniBand; fi
    chosen=$(awk -v layer="$layer" '$4 == "ACTIVE" && $5 ~ layer && !seen[$2]++ { print $2 }' here there)
    [[ $chosen ]] || skip "neither node has an active RDMA port"
fi

state_in() { # file adapter number
    awk -v adapter="$2" -v number="$3" '$2 == adapter && $3 == number { state = $4 }
        END { print (state ? state : "absent") }' "$1"
}

measure() { # adapter number
    choose_port
    local options=("--ib-dev=$1" "--ib-port=$2" "--port=$server_port" "--size=$size"
        "--duration=$seconds" --qp=2 --CPU-freq --report_gbits)
    if [[ $gid_index ]]; then
        whole gid_index 0
        options+=("--gid-index=$gid_index")
    fi
    start_server beside "$1" "$program" "${options[@]}"
    on_other_node bash -c 'source ./adapters.sh; beside "$@"' client "$1" "$program" "${options[@]}" \
        "$address" || problems+=("ib_write_bw failed on $1")
    stop_server
}

problems=()
for adapter in $chosen; do
    numbers=$(awk -v adapter="$adapter" '$2 == adapter && $4 == "ACTIVE" && !seen[$3]++ { print $3 }' here there)
    [[ $numbers ]] || problems+=("$adapter has no active port on either node")
    for number in $numbers; do
        here=$(state_in here "$adapter" "$number") there=$(state_in there "$adapter" "$number")
        if [[ $here != ACTIVE ]]; then
            problems+=("port $number of $adapter is $here on ${node_names[0]}, and active on ${node_names[1]}")
        elif [[ $there != ACTIVE ]]; then
            problems+=("port $number of $adapter is $there on ${node_names[1]}, and active on ${node_names[0]}")
        else
            measure "$adapter" "$number"
        fi
    done
done
if ((${#problems[@]} > 0)); then
    printf -v reason '%s; ' "${problems[@]}"
    fail "${reason%; }"
fi
