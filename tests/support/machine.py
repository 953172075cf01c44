"""Made-up copies of /sys and /proc, for node.facts and the error counters."""

from pathlib import Path

CPUS = "sys/devices/system/cpu"
PORT = "sys/class/infiniband/mlx5_0/ports/1"
EDAC = "sys/devices/system/edac/mc/mc0"
MOUNTS = "/dev/sda1 / xfs rw,noatime 0 0\nsrv:/home /home nfs4 rw,addr=10.0.0.1 0 0\n"


def sound(number=1):
    """With all that differs by nature between sound nodes."""
    return {
        "proc/sys/kernel/osrelease": "6.1.0-28-amd64",
        "proc/cmdline": f"root=UUID=a{number} ip=10.0.0.{number} "
        + ("iommu=pt nosmt" if number % 2 else "nosmt iommu=pt"),
        "proc/cpuinfo": "processor\t: 0\nmodel name\t: Xeon 6430\nmicrocode\t: 0x2b\n\n",
        "proc/meminfo": f"MemTotal: {528_000_000 + 20_000 * number} kB\n"
        "HugePages_Total: 0\nHugepagesize: 2048 kB",
        "proc/mounts": f"{MOUNTS}auto /net autofs rw 0 0\nsrv:/u /net/u{number} nfs rw 0 0\n"
        f"tmpfs /run/user/{number} tmpfs rw 0 0\nsrv:/x /home/x{number % 2} nfs4 rw 0 0",
        "home/there": "",
        "etc/os-release": 'NAME="Rocky"\nPRETTY_NAME="Rocky Linux 9.4"',
        "sys/class/dmi/id/product_name": "R660",
        "sys/class/dmi/id/bios_version": "2.1.5",
        "sys/kernel/mm/transparent_hugepage/enabled": "[always] madvise never",
        f"{CPUS}/online": "0-31,64-95",
        f"{CPUS}/smt/active": "0",
        f"{CPUS}/cpu0/cpufreq/scaling_governor": "performance",
        f"{CPUS}/cpu1/cpufreq/scaling_governor": "performance",
        f"{CPUS}/cpu0/thermal_throttle/package_throttle_count": number,
        "sys/devices/system/node/node0/meminfo": f"Node 0 MemTotal: {264_000_000 - number} kB",
        "sys/devices/system/node/node1/meminfo": f"Node 1 MemTotal: {263_000_000 + number} kB",
        f"{EDAC}/ce_count": number,
        f"{EDAC}/ue_count": 0,
        "sys/class/infiniband/mlx5_0/fw_ver": "28.39.1002",
        "sys/class/infiniband/mlx5_0/device/current_link_width": 16,
        "sys/class/infiniband/mlx5_0/device/max_link_width": 16,
        "sys/class/infiniband/mlx5_0/device/current_link_speed": f"{2**number} GT/s",
        f"{PORT}/state": "4: ACTIVE",
        f"{PORT}/rate": "200 Gb/sec (4X HDR)",
        f"{PORT}/link_layer": "InfiniBand",
        f"{PORT}/counters/symbol_error": 0,
        f"{PORT}/counters/link_downed": 3,
        "sys/class/infiniband/mlx5_0/ports/2/state": "1: DOWN",
        "sys/class/infiniband/mlx5_0/ports/2/rate": f"{10 * number} Gb/sec (4X SDR)",
    }


def gpus(number, vendor="0x10de"):
    files = {}
    for gpu in range(number):
        folder = f"sys/bus/pci/devices/0000:{gpu + 16:02x}:00.0"
        files |= {f"{folder}/class": "0x030200", f"{folder}/vendor": vendor}
    return files


def write(root, files):
    for name, text in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    return root


def smi_report(*gpus):
    """In the layout of `nvidia-smi -q`. Each GPU is given as what is not as it should be."""
    text = "Driver Version                : 550.54.15\n"
    for number, odd in enumerate(gpus):
        state = {"width": 16, "brake": "Not Active", "pending": "No", "ecc": "Enabled"} | odd
        text += f"""\
GPU 00000000:{number + 16:02X}:00.0
    Product Name              : NVIDIA H100
    Serial Number             : {id(odd)}
    PCI
        GPU Link Info
            PCIe Generation
                Max           : 5
                Current       : {number + 1}
            Link Width
                Max           : 16x
                Current       : {state["width"]}x
    Clocks Event Reasons
        HW Slowdown           : {state["brake"]}
            HW Power Brake Slowdown : {state["brake"]}
    ECC Mode
        Current               : {state["ecc"]}
    Remapped Rows
        Pending               : {state["pending"]}
"""
    return text
