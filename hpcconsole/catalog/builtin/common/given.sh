# What the job was given of this node. HPCCONSOLE_SYSROOT stands for /, as in node.facts.
sys=${HPCCONSOLE_SYSROOT-}/sys proc=${HPCCONSOLE_SYSROOT-}/proc

allowed_cpus() { # One a line.
    awk '$1 == "Cpus_allowed_list:" {
        for (i = 1; i <= split($2, ranges, ","); i++) {
            last = split(ranges[i], ends, "-")
            for (cpu = ends[1] + 0; cpu <= ends[last] + 0; cpu++) print cpu
        }
    }' "$proc/self/status"
}

allowed_cores() { # Prints "CPU SOCKET NUMA-DOMAIN" for the first allowed CPU of each core.
    local cpu folder siblings socket domain
    local -A seen=()
    for cpu in $(allowed_cpus); do
        folder=$sys/devices/system/cpu/cpu$cpu siblings=$cpu socket=0
        # The mask may list CPUs that are offline, which have no topology.
        if [[ -r $folder/topology/thread_siblings_list ]]; then
            read -r siblings <"$folder/topology/thread_siblings_list"
            read -r socket <"$folder/topology/physical_package_id"
        elif [[ -d ${folder%/*}/cpu0/topology ]]; then
            continue
        fi
        [[ -z ${seen[$siblings]-} ]] || continue
        seen[$siblings]=1
        domain=("$folder"/node[0-9]*)
        [[ -e ${domain[0]} ]] || domain=(node0)
        echo "$cpu $((socket < 0 ? 0 : socket)) ${domain[0]##*node}"
    done
}

cache_megabytes() { # Of all the caches that the allowed CPUs use, rounded up.
    local cpu folder size sharers total=0
    local -A seen=()
    for cpu in $(allowed_cpus); do
        for folder in "$sys/devices/system/cpu/cpu$cpu"/cache/index*; do
            [[ -r $folder/size ]] || continue
            read -r size <"$folder/size"
            read -r sharers <"$folder/shared_cpu_list"
            [[ -z ${seen[${folder##*/} $sharers]-} ]] || continue
            seen[${folder##*/} $sharers]=1
            total=$((total + ${size%K}))
        done
    done
    # Some firmware describes no caches. Few CPUs have more than 4 MiB each.
    ((total > 0)) || total=$((4096 * $(allowed_cpus | wc -l)))
    echo $(((total + 1023) / 1024))
}

memory_megabytes() { # The least of what is available, and of the job's limits.
    {
        awk '{ kb[$1] = $2 }
            END { print int(("MemAvailable:" in kb ? kb["MemAvailable:"] : kb["MemFree:"]) / 1024) }
        ' "$proc/meminfo"
        cgroup_megabytes
        # Slurm can enforce its limit without a cgroup. 0 means the whole node.
        if ((${SLURM_MEM_PER_NODE:-0} > 0)); then
            echo "$SLURM_MEM_PER_NODE"
        elif ((${SLURM_MEM_PER_CPU:-0} > 0)); then
            echo $((SLURM_MEM_PER_CPU * ${SLURM_CPUS_ON_NODE:-1}))
        fi
        if [[ $(ulimit -v) != unlimited ]]; then
            echo $(($(ulimit -v) / 1024))
        fi
    } | sort -n | sed -n 1p
}

cgroup_megabytes() { # Each limit on the way up from this process's cgroup, in v1 and v2.
    local controllers path top file bytes
    [[ -r $proc/self/cgroup ]] || return 0
    while IFS=: read -r _ controllers path; do
        case ,$controllers, in
        ,,) top=$sys/fs/cgroup ;;
        *,memory,*) top=$sys/fs/cgroup/memory ;;
        *) continue ;;
        esac
        while true; do
            for file in "$top$path"/memory.{max,high,limit_in_bytes}; do
                if [[ -r $file ]] && read -r bytes <"$file" && [[ $bytes =~ ^[0-9]{1,18}$ ]]; then
                    echo $((bytes >> 20))
                fi
            done
            [[ $path == */* ]] || break
            path=${path%/*}
        done
    done <"$proc/self/cgroup"
}

node_identity() { # Slurm can run several nodes on one host.
    echo "${SLURMD_NODENAME-}/$(uname -n)"
}
