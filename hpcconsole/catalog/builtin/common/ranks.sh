# Where `launch` puts its ranks, and how to have it start more than the job asked for.
# shellcheck disable=SC2034,SC2154 # the tests read what is set here, and have the parameters
source given.sh

IFS=, read -r -a node_names <<<"$HPCCONSOLE_NODES"
node_count=${#node_names[@]}

survey_ranks() { # Sets ranks, ranks_a_node, and least_megabytes of the node with the least memory.
    local found nodes_reached fewest
    # Not under the test's wrapper, whose files would be taken for the benchmark's.
    found=$(HC_WRAPPER='' launch bash -c 'source ./given.sh
        echo "rank-on $(node_identity) $(memory_megabytes)"') ||
        fail "the launcher could not start a shell on $HPCCONSOLE_NODES"
    read -r ranks nodes_reached fewest ranks_a_node least_megabytes < <(awk '
        sub(/^.*rank-on /, "") { all++; on[$1]++; if (all == 1 || $2 < memory) memory = $2 }
        END {
            for (node in on) {
                if (!nodes++ || on[node] < fewest) fewest = on[node]
                if (on[node] > most) most = on[node]
            }
            print all + 0, nodes + 0, fewest + 0, most + 0, memory + 0
        }' <<<"$found")
    ((nodes_reached == node_count)) ||
        hc_error "the launcher reached $nodes_reached of the $node_count nodes; check launcher"
    ((fewest == ranks_a_node)) ||
        hc_error "the launcher put $fewest ranks on one node and $ranks_a_node on another"
}

count_cores() { # Sets cores: as many as every node of the job has.
    local counts
    read -r -a counts < <(sed 's/([^)]*)//g; s/,/ /g' <<<"${SLURM_JOB_CPUS_PER_NODE-}")
    cores=$(smallest "$(allowed_cores | wc -l)" "${counts[@]}")
}

# A job asks for whole nodes before it knows their cores, so its launcher is for one rank a node.
fill_nodes() { # ranks-a-node, unless the parameter ranks_per_node or the resources say otherwise
    whole ranks_per_node 0
    survey_ranks
    local wanted=$ranks_per_node
    if ((wanted == 0)); then
        wanted=$((ranks_a_node > 1 ? ranks_a_node : $1))
    fi
    if ((wanted != ranks_a_node)); then
        resize_launcher "$wanted"
        survey_ranks
        ((ranks_a_node == wanted)) || skip "the launcher starts $ranks_a_node ranks a node, not" \
            "$wanted; ask for them with --set tasks_per_node=$wanted"
    fi
    # Ranks that are fewer than the cores use the rest through their libraries' threads.
    local threads=$((cores > ranks_a_node ? cores / ranks_a_node : 1))
    export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$threads}
}

resize_launcher() { # ranks-a-node
    local words=() kept=() word previous='' total=$(($1 * node_count))
    eval "words=($HC_LAUNCHER)"
    ((${#words[@]} > 0)) || words=(mpiexec -n 1)
    if [[ ${words[0]} == *srun ]]; then
        for word in "${words[@]}"; do
            case $word in
            --nodes=* | --ntasks=* | --ntasks-per-node=* | --nodelist=* | --distribution=arbitrary) ;;
            *) kept+=("$word") ;;
            esac
        done
        kept+=("--nodes=$node_count" "--ntasks=$total" "--ntasks-per-node=$1")
        kept+=("--cpus-per-task=$(cpus_a_rank "$1")")
    else
        for word in "${words[@]}"; do
            case $previous in
            -n | -np | --np) kept+=("$total") ;;
            -ppn | --ppn | -npernode) kept+=("$1") ;;
            *) kept+=("$word") ;;
            esac
            previous=$word
        done
        # Open MPI starts no more ranks than the scheduler gave it slots.
        if [[ ${SLURM_JOB_ID-} ]]; then
            export SLURM_TASKS_PER_NODE="$1(x$node_count)"
        elif [[ ${PBS_JOBID-} ]]; then
            export OMPI_MCA_rmaps_base_oversubscribe=1
            export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
        fi
    fi
    printf -v HC_LAUNCHER '%q ' "${kept[@]}"
}

cpus_a_rank() { # ranks-a-node: with all of a core's threads, so that no two ranks share a core
    local threads_a_core=$(($(allowed_cpus | wc -l) / $(allowed_cores | wc -l)))
    if ((${SLURM_CPUS_ON_NODE:-0} < cores * threads_a_core)); then # Slurm counts only cores here
        threads_a_core=1
    fi
    local whole_cores=$((cores / $1))
    echo $((whole_cores > 0 ? whole_cores * threads_a_core : 1))
}
