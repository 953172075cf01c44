# The node's error counters, which a sweep's job reads before its cases and after them.

declare -A hc_counted=() # by label, as last read
hc_counted_at=0          # the tick at which that was

hc_print_counters() { # A line each: its label and its value.
    local root=${HPCCONSOLE_SYSROOT-} file value name port total='' index corrected uncorrected
    local lost=0 gone='Unable to determine the device handle|GPU is lost|fallen off the bus'
    # An adapter takes its counters with it when it goes, so its going is counted too.
    for file in "$root"/sys/class/infiniband/*; do
        # Virtual functions come and go with the jobs that use them.
        [[ ! -d $file || -e $file/device/physfn ]] || echo "adapters_lost[${file##*/}] 0"
    done
    for name in "${!hc_counted[@]}"; do
        [[ $name == adapters_lost* ]] || continue
        port=${name#*[} port=${port%]}
        [[ -d $root/sys/class/infiniband/$port ]] || echo "$name 1"
    done
    for file in "$root"/sys/devices/system/edac/mc/mc[0-9]*/{ce,ue}_count; do
        read -r value <"$file" || continue
        name=corrected port=${file%/*}
        [[ $file == */ce_count ]] || name=uncorrected
        echo "memory_${name}[${port##*/}] $value"
    done
    for file in "$root"/sys/class/infiniband/*/ports/*/counters/{symbol_error,port_rcv_errors} \
        "$root"/sys/class/infiniband/*/ports/*/counters/{link_downed,link_error_recovery}; do
        read -r value <"$file" || continue
        port=${file#"$root"/sys/class/infiniband/} port=${port%/counters/*}
        echo "${file##*/}[${port/\/ports\//:}] $value"
    done
    for file in "$root"/sys/devices/system/cpu/cpu[0-9]*/thermal_throttle/*_throttle_count; do
        if read -r value <"$file" && [[ $value != *[!0-9]* ]]; then
            total=$((total + value))
        fi
    done
    echo "cpu_throttled $total"
    type -P nvidia-smi >/dev/null || return 0
    nvidia-smi --format=csv,noheader,nounits 2>&1 \
        --query-gpu=index,ecc.errors.corrected.volatile.total,ecc.errors.uncorrected.volatile.total | {
        while IFS=', ' read -r index corrected uncorrected; do
            [[ ! "$index $corrected $uncorrected" =~ $gone ]] || lost=1
            [[ $index != *[!0-9]* ]] || continue
            echo "gpu_corrected[gpu$index] $corrected"
            echo "gpu_uncorrected[gpu$index] $uncorrected"
        done
        echo "gpus_lost $lost"
    }
}

hc_read_counters() { # Sets hc_rises to a LABEL,BEFORE,AFTER word for each that has risen.
    local text='' label value before
    hc_rises=''
    # A sick device can hang its reader. What was printed until then still counts.
    IFS= read -r -d '' -t 10 text < <(
        exec </dev/null 2>/dev/null {hc_wake}>&-
        hc_print_counters
    )
    while read -r label value; do
        [[ $value =~ ^[0-9]{1,18}$ && $label != *,* ]] || continue
        before=${hc_counted[$label]-}
        if [[ $before ]] && ((10#$value > 10#$before)); then
            hc_rises+="$label,$before,$value "
        fi
        hc_counted[$label]=$value
    done < <(printf '%s' "$text")
    hc_counted_at=$hc_tick
}

hc_counters_are_due() { # After the last case, and now and then in case the job gets no further.
    [[ -z $hc_stop ]] || return 1
    ((hc_next >= ${#hc_keys[@]} || hc_tick - hc_counted_at > 15 * hc_second))
}
