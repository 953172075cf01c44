# NVIDIA's GPUs through nvidia-smi, and AMD's through the driver's own files.
# shellcheck disable=SC2154 # root, text and answer come from facts.sh

begin_nvidia() {
    local device
    nvidia_devices=0
    for device in "$root"/sys/bus/pci/devices/*; do
        load "$device/class"
        if is_gpu "$device" "$text" && [[ $text == 0x10de ]]; then
            nvidia_devices=$((nvidia_devices + 1))
        fi
    done
    if type -P nvidia-smi >/dev/null; then
        begin nvidia nvidia_report
        begin nvlink nvidia-smi nvlink -s
    fi
}

nvidia_report() { # A GPU also reports a slowdown for a moment when it changes its clocks.
    local report slowed='HW Slowdown +: Active'
    report=$(nvidia-smi -q 2>&1)
    if [[ $report =~ $slowed ]]; then
        sleep 1
        report=$(nvidia-smi -q 2>&1)
    fi
    printf '%s\n' "$report"
}

end_nvidia() {
    local seen=0 lost='Unable to determine the device handle|GPU is lost|fallen off the bus'
    if [[ -z ${pipes[nvidia]-} ]]; then
        ((nvidia_devices == 0)) || say gpu_state 'unreadable (nvidia-smi is not on the PATH)'
        return
    fi
    if ! await nvidia; then
        say gpu_state 'unreadable (nvidia-smi hangs)'
        return
    fi
    read_nvidia_report <<<"$answer"
    if [[ $answer =~ $lost ]]; then
        say gpu_state 'a GPU is lost'
    elif ((seen == 0 && nvidia_devices > 0)); then
        say gpu_state "unreadable (${answer%%$'\n'*})"
    elif ((seen < nvidia_devices)); then
        say gpu_state "unreadable (the job sees $seen of $nvidia_devices GPUs)"
    elif ((seen > 0)); then
        say gpu_state answers
    fi
    if ! await nvlink; then
        say 'probe[nvlink]' 'unreadable (nvidia-smi hangs)'
    elif ((seen > 0)); then
        read_nvlinks <<<"$answer"
        say 'probe[nvlink]' answered
    fi
}

read_nvidia_report() { # Counts the GPUs in the caller's `seen`.
    local line key value indent section='' part='' gpu='' widest='' uncorrected='' slowdown=''
    local field='^( *)([^ ].*[^ ]) +: (.*)$' heading='^( *)([^ ].*)$'
    while IFS= read -r line; do
        line=${line%$'\r'}
        if [[ $line == 'GPU '[0-9A-Fa-f]*:*.[0-9] ]]; then
            end_gpu
            gpu=gpu$seen seen=$((seen + 1))
        elif [[ $line =~ $field ]]; then
            indent=${#BASH_REMATCH[1]} key=${BASH_REMATCH[2]} value=${BASH_REMATCH[3]}
            ((indent > 4)) || section=''
            ((indent > 8)) || part=''
            nvidia_field
        elif [[ $line =~ $heading ]]; then
            if ((${#BASH_REMATCH[1]} <= 4)); then
                section=${BASH_REMATCH[2]} part=''
            else
                part=${BASH_REMATCH[2]}
            fi
        fi
    done
    end_gpu
}

nvidia_field() { # Its section, part, key and value are the caller's.
    case $value in
    N/A | *'Not Supported'* | *deprecated*) return ;;
    *Error* | *'requires reset'* | *Permissions*) value="unreadable ($value)" ;;
    esac
    # Where a line under HW Slowdown gives its reason, that line's fact says it.
    [[ $key != 'HW '*' Slowdown' || $value != Active ]] || slowdown=''
    case $section/$part/$key in
    '//Driver Version' | '//KMD Version') say gpu_driver "$value" ;;
    '//Product Name') say "gpu_model[$gpu]" "$value" ;;
    '//VBIOS Version') say "gpu_vbios[$gpu]" "$value" ;;
    '//GPU Recovery Action') say "gpu_recovery[$gpu]" "${value,,}" ;;
    'MIG Mode//Current') say "gpu_mig[$gpu]" "${value,,}" ;;
    E[Cc][Cc]' Mode//Current') say "gpu_ecc[$gpu]" "${value,,}" ;;
    'FB Memory Usage//Total') say "gpu_memory[$gpu]" "$value" ;;
    'PCI/PCIe Generation/Max') say "gpu_pcie_generation[$gpu]" "$value" ;;
    'PCI/Link Width/Max') widest=${value%x} ;;
    'PCI/Link Width/Current')
        [[ $value == unreadable* ]] || value="x${value%x}${widest:+ of x$widest}"
        say "pcie_width[$gpu]" "$value"
        ;;
    'Power Readings//Power Limit' | 'GPU Power Readings//Current Power Limit')
        say "gpu_power_limit[$gpu]" "$value"
        ;;
    Clocks*Reasons/*/'HW Power Brake Slowdown') say "gpu_power_brake[$gpu]" "${value,,}" ;;
    Clocks*Reasons/*/'HW Thermal Slowdown') say "gpu_overheating[$gpu]" "${value,,}" ;;
    Clocks*Reasons/*/S[Ww]*) [[ $value != Active ]] || say "gpu_throttling[$gpu]" "$key" ;;
    Clocks*Reasons/*/'HW Slowdown') slowdown=${value,,} ;;
    'ECC Errors/'*'/Channel Repair Pending') say "gpu_channel_repair_pending[$gpu]" "${value,,}" ;;
    'ECC Errors/'*'/TPC Repair Pending') say "gpu_tpc_repair_pending[$gpu]" "${value,,}" ;;
    'ECC Errors/'*'/SRAM Threshold Exceeded') say "gpu_sram_threshold_exceeded[$gpu]" "${value,,}" ;;
    'ECC Errors/'*'/Unrepairable Memory') say "gpu_unrepairable[$gpu]" "${value,,}" ;;
    'Remapped Rows//Correctable Error') say "gpu_rows_corrected[$gpu]" "$value" ;;
    'Remapped Rows//Uncorrectable Error') say "gpu_rows_uncorrected[$gpu]" "$value" ;;
    'Remapped Rows//Pending' | 'Retired Pages//Pending'*) say "gpu_remap_pending[$gpu]" "${value,,}" ;;
    'Remapped Rows//Remapping Failure Occurred') say "gpu_remap_failed[$gpu]" "${value,,}" ;;
    'ECC Errors/Volatile/'*Uncorrectable*)
        if [[ $value == *[!0-9]* ]]; then
            uncorrected=$value
        elif [[ $uncorrected != unreadable* ]]; then
            uncorrected=$((uncorrected + value))
        fi
        ;;
    esac
}

end_gpu() {
    [[ -z $uncorrected ]] || say "gpu_uncorrected[$gpu]" "$uncorrected"
    [[ -z $slowdown ]] || say "gpu_slowdown[$gpu]" "$slowdown"
    uncorrected='' widest='' slowdown=''
}

read_nvlinks() {
    local line links=() i
    while read -r line; do
        case $line in
        'GPU '[0-9]*:*) links+=(0) ;;
        'Link '*GB/s*)
            i=$((${#links[@]} - 1))
            ((i < 0)) || links[i]=$((links[i] + 1))
            ;;
        esac
    done
    for i in "${!links[@]}"; do
        say "gpu_nvlinks[gpu$i]" "${links[i]} up"
    done
}

amd_gpus() {
    local device gpu file number=0 key value total
    for device in "$root"/sys/bus/pci/devices/*; do
        load "$device/class"
        is_gpu "$device" "$text" && [[ $text == 0x1002 ]] || continue
        gpu=gpu$number number=$((number + 1))
        load "$device/product_name" || load "$device/device"
        say "gpu_model[$gpu]" "$text"
        say_file "gpu_vbios[$gpu]" "$device/vbios_version"
        say_link "$gpu" "$device"
        ! load "$device/mem_info_vram_total" || say "gpu_memory[$gpu]" "$((text >> 20)) MiB"
        for file in "$device"/hwmon/hwmon*/power1_cap; do
            ! load "$file" || say "gpu_power_limit[$gpu]" "$((text / 1000000)) W"
        done
        total=''
        for file in "$device"/ras/*_err_count; do
            while read -r key value; do
                [[ $key != ue: ]] || total=$((total + value))
            done 2>/dev/null <"$file"
        done
        if [[ $total ]]; then
            say "gpu_errors[$gpu]" counted
            say "gpu_uncorrected[$gpu]" "$total"
        else # not every model counts them
            say "gpu_errors[$gpu]" 'unreadable (its driver counts none)'
        fi
    done
    if ((number > 0)) && load "$root/sys/module/amdgpu/version"; then
        say gpu_driver "$text"
    fi
}
