# The operating system, the firmware, the processors and the memory.
# shellcheck disable=SC2154 # root and text come from facts.sh

system() {
    local dmi=$root/sys/class/dmi/id key value os=''
    say_file kernel "$root/proc/sys/kernel/osrelease"
    say_file cmdline "$root/proc/cmdline"
    kernel_options "$text"
    while IFS='=' read -r key value; do
        [[ $key != PRETTY_NAME ]] || os=${value//[\"\']/}
    done 2>/dev/null <"$root/etc/os-release"
    say os "$os"
    say_file product "$dmi/product_name"
    say_file bios "$dmi/bios_version"
    value=$(ulimit -l)
    [[ $value == unlimited ]] || value+=' KiB'
    say locked_memory "$value"
}

# Only the words that change how a node computes. Others hold its own address, name or disks.
kernel_options() { # command-line
    local word words kept=() place
    local tuning='mitigations|spec.*|nospec.*|l1tf|mds|tsx.*|retbleed|(no)?pti|kpti|gather_data.*'
    tuning+='|(no)?smt|maxcpus|nr_cpus|isolcpus|nohz.*|rcu_nocb.*|irqaffinity|skew_tick|preempt'
    tuning+='|idle|.*idle\..*|processor\..*|cpufreq\..*|(intel|amd)_pstate|clocksource|tsc'
    tuning+='|.*iommu.*|pci|pcie_.*|.*hugepage.*|numa.*|mem|init_on_.*|(no)?kaslr|mce'
    tuning+='|selinux|audit|nmi_watchdog|cgroup_.*|systemd\.unified_cgroup_hierarchy'
    read -r -a words <<<"$1"
    for word in "${words[@]}"; do
        [[ ${word%%=*} =~ ^($tuning)$ ]] || continue
        for ((place = ${#kept[@]}; place > 0; place--)); do # their order is no difference
            [[ ${kept[place - 1]} > $word ]] || break
            kept[place]=${kept[place - 1]}
        done
        kept[place]=$word
    done
    say kernel_options "${1:+${kept[*]:-none}}"
}

processors() {
    local cpus=$root/sys/devices/system/cpu key value model='' microcode='' range online=0
    while IFS=$'\t:' read -r key value && [[ $key ]]; do # the first processor's lines
        case $key in
        'model name' | 'CPU part' | cpu) model=${value# } ;;
        microcode) microcode=${value# } ;;
        esac
    done 2>/dev/null <"$root/proc/cpuinfo"
    say cpu_model "$model"
    say microcode "$microcode"
    if load "$cpus/online"; then
        for range in ${text//,/ }; do
            online=$((online + ${range#*-} - ${range%-*} + 1))
        done
    fi
    say cpus_online "${text:+$online}"
    load "$cpus/smt/active"
    say_switch smt "$text" 1
    if load "$cpus/intel_pstate/no_turbo"; then
        say_switch turbo "$text" 0
    elif load "$cpus/cpufreq/boost"; then
        say_switch turbo "$text" 1
    fi
    governors "$cpus"/cpu[0-9]*/cpufreq/scaling_governor
}

say_switch() { # label value the-value-for-on
    case $2 in
    '') say "$1" '' ;;
    "$3") say "$1" on ;;
    *) say "$1" off ;;
    esac
}

governors() { # file...: a line for each that is in use
    local file seen=' '
    for file; do
        if load "$file" && [[ $seen != *" $text "* ]]; then
            seen+="$text "
            say governor "$text"
        fi
    done
    [[ $seen != ' ' ]] || say governor 'unreadable (no cpufreq driver)'
}

gibibytes() { # kibibytes: sets size
    printf -v size '%d.%02d GiB' $(($1 >> 20)) $((($1 & 1048575) * 100 >> 20))
}

memory() {
    local key value file domain size='' pages='' page_size='' mode='\[(.*)\]'
    while read -r key value _; do
        case $key in
        MemTotal:) gibibytes "$value" ;;
        HugePages_Total:) pages=$value ;;
        Hugepagesize:) page_size=$value ;;
        esac
    done 2>/dev/null <"$root/proc/meminfo"
    say memory "$size"
    say huge_pages "${pages:+$pages of $page_size KiB}"
    load "$root/sys/kernel/mm/transparent_hugepage/enabled"
    [[ ! $text =~ $mode ]] || text=${BASH_REMATCH[1]}
    say transparent_huge_pages "$text"
    local domains=("$root"/sys/devices/system/node/node[0-9]*/meminfo)
    say numa_domains "${domains[0]:+${#domains[@]}}"
    for file in "${domains[@]}"; do
        size='' domain=${file%/meminfo}
        while read -r _ _ key value _; do
            [[ $key != MemTotal: ]] || gibibytes "$value"
        done 2>/dev/null <"$file"
        say "numa_memory[${domain##*/}]" "$size"
    done
    memory_errors corrected "$root"/sys/devices/system/edac/mc/mc[0-9]*/ce_count
    memory_errors uncorrected "$root"/sys/devices/system/edac/mc/mc[0-9]*/ue_count
}

memory_errors() { # sort file...
    local file total=''
    for file in "${@:2}"; do
        if load "$file" && [[ $text != *[!0-9]* ]]; then
            total=$((total + text))
        fi
    done
    [[ -z $total ]] || say "memory_$1" "$total"
    if [[ $1 == corrected ]]; then
        total=${total:+counted}
        say memory_errors "${total:-unreadable (no EDAC driver)}"
    fi
}
