# net.tcp: the first node sends, as in OSU's pairs.
# shellcheck disable=SC2154 # the test's parameters
source pair.sh
whole seconds 1
whole streams 1
find_program "install iperf3" iperf3
prepare_pair "$interface"
choose_port

# A node's own name may mean its loopback address to it, so only an interface's address is bound.
start_server "$program" --server --one-off --port "$server_port" ${interface:+--bind "$address"}
on_other_node "$program" --client "$address" --port "$server_port" --reverse \
    --time "$seconds" --parallel "$streams" --interval 0 --json
stop_server
