# Fabric ports, network interfaces and PCIe links.
# shellcheck disable=SC2154 # root and text come from facts.sh

ports() {
    local adapter port name state managed='' waiting=''
    for adapter in "$root"/sys/class/infiniband/*; do
        # Virtual functions come and go with the jobs that use them.
        [[ ! -e $adapter/device/physfn ]] || continue
        say_file "adapter_firmware[${adapter##*/}]" "$adapter/fw_ver"
        say_link "${adapter##*/}" "$adapter/device"
        for port in "$adapter"/ports/*; do
            name=${adapter##*/}:${port##*/}
            load "$port/state" # as in "4: ACTIVE"
            state=${text#*: }
            say "port_state[$name]" "${state,,}"
            [[ $state != INIT && $state != ARMED ]] || waiting=1
            [[ $state == ACTIVE ]] || continue # a port that is down still shows a rate
            load "$port/link_layer"
            say "port_layer[$name]" "$text"
            [[ $text != InfiniBand ]] || managed=1
            say_file "port_rate[$name]" "$port/rate"
        done
    done
    # A spare port may be cabled to a fabric that nobody runs, so one that works is enough.
    if [[ $managed ]]; then
        say subnet_manager found
    elif [[ $waiting ]]; then
        say subnet_manager missing
    fi
}

interfaces() {
    local interface name
    for interface in "$root"/sys/class/net/*; do
        [[ -e $interface/device && ! -e $interface/device/physfn ]] || continue
        name=${interface##*/}
        [[ $name != enx* ]] || continue # named after its own address
        load "$interface/operstate"
        [[ $text == up ]] || continue
        if load "$interface/speed" && [[ $text != -* ]]; then
            say "interface_speed[$name]" "$text Mb/s"
        fi
        say_file "interface_mtu[$name]" "$interface/mtu"
    done
}

say_link() { # name folder. The speed is left out, since an idle device lowers it.
    local width
    load "$2/current_link_width" && [[ $text != 0 ]] || return 0
    width=$text
    load "$2/max_link_width"
    say "pcie_width[$1]" "x$width${text:+ of x$text}"
}

pcie() {
    local device class gpus=0
    for device in "$root"/sys/bus/pci/devices/*; do
        load "$device/class"
        class=$text
        if [[ $class == 0x0108* ]]; then # an NVMe drive, whose number can change at each boot
            say_link "nvme@${device##*/}" "$device"
        elif is_gpu "$device" "$class"; then
            gpus=$((gpus + 1))
        fi
    done
    say gpus "$gpus"
}

is_gpu() { # folder class: NVIDIA's and AMD's, and so not the management controller's display
    [[ ($2 == 0x03* || $2 == 0x12*) && ! -e $1/physfn ]] || return 1
    load "$1/vendor"
    [[ $text == 0x10de || $text == 0x1002 ]]
}
