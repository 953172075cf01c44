# Runs a server on this node and its client on the job's other one.
# shellcheck disable=SC2034,SC2154 # the tests read what is set here, and have the parameters
source prepare.sh
source ranks.sh

((node_count == 2)) || hc_error "it runs between two nodes, not $node_count; sweep it with --each pair"
export SLURM_WAIT=0 # this node's rank ends at once, and srun must still wait for the other

prepare_pair() { # interface, or nothing for the address that this node's name has. Sets address.
    survey_ranks
    ((ranks_a_node == 1)) || hc_error "it takes one rank a node, not $ranks_a_node"
    address=$(uname -n)
    [[ $1 ]] || return 0
    local PATH=$PATH:/usr/sbin:/sbin
    type -P ip >/dev/null || skip "it needs ip to find the address of $1; install iproute2"
    address=$(ip -o -4 address show dev "$1" | awk 'NR == 1 { sub("/.*", "", $4); print $4 }') || true
    [[ $address ]] || fail "$HOSTNAME has no IPv4 address on $1"
}

on_other_node() { # command...
    launch bash -c 'source ./given.sh; [[ $(node_identity) == "$1" ]] || exec "${@:2}"' \
        other "$(node_identity)" "$@"
}

port_is() { # port state-pattern, as in /proc/net/tcp, where 0A is listening
    cat /proc/net/tcp* | awk -v port="$(printf ':%04X$' "$1")" -v state="$2" \
        '$2 ~ port && $4 ~ state { found = 1 } END { exit !found }'
}

choose_port() { # Sets server_port: the parameter `port`, or a free one below the kernel's own.
    whole port 0
    server_port=$port
    ((server_port <= 65535)) || hc_error "port is $port, and should be 65535 at most"
    if ((server_port > 0)); then
        ! port_is "$server_port" 0A || hc_error "port $port is in use on $HOSTNAME"
        return 0
    fi
    server_port=$((10000 + RANDOM % 10000))
    while port_is "$server_port" .; do server_port=$((10000 + RANDOM % 10000)); done
}

start_server() { # command...: returns once it listens. The runner ends it if the test ends first.
    local try
    "$@" >server.log 2>&1 &
    server=$!
    for ((try = 0; try < 600; try++)); do
        if port_is "$server_port" 0A; then return 0; fi
        kill -0 "$server" 2>/dev/null || break
        sleep 0.1
    done
    cat server.log >&2
    fail "the server did not start on $HOSTNAME: $(grep . server.log | tail -n 1)"
}

stop_server() { # Gives it a moment to end by itself, as it does after one client.
    local try
    for ((try = 0; try < 20; try++)); do
        kill -0 "$server" 2>/dev/null || return 0
        sleep 0.1
    done
    kill "$server" 2>/dev/null || true
}
