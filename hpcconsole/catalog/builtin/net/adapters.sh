# What net.rdma runs on each of its two nodes.
source ./given.sh

list_ports() { # Prints "port ADAPTER NUMBER STATE LINK-LAYER" for each.
    local folder adapter state layer
    for folder in "$sys"/class/infiniband/*/ports/*; do
        [[ -r $folder/state ]] || continue
        read -r _ state <"$folder/state"
        read -r layer <"$folder/link_layer"
        adapter=${folder%/ports/*}
        echo "port ${adapter##*/} ${folder##*/} $state $layer"
    done
}

beside() { # adapter command...: becomes the command, on the adapter's own socket if the job may use it
    local cpus
    if cpus=$(cat "$sys/class/infiniband/$1/device/local_cpulist" 2>/dev/null) &&
        taskset -c "$cpus" true 2>/dev/null; then
        exec taskset -c "$cpus" "${@:2}"
    fi
    exec "${@:2}"
}
