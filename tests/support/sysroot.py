"""Made-up /sys and /proc trees, for the built-ins that size themselves."""

import os


def write(root, files):
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")


def node(root, cpus=None, *, allowed="", threads=1, sockets=1, cache="1024K", megabytes=512):
    """Each socket is a NUMA domain with one cache. By default it has two of this machine's CPUs."""
    cpus = list(cpus or sorted(os.sched_getaffinity(0))[:2])
    cores = len(cpus) // threads
    status = f"Cpus_allowed_list:\t{allowed or ','.join(map(str, cpus))}"
    files = {
        "proc/self/status": status,
        "proc/meminfo": f"MemFree: 1 kB\nMemAvailable: {megabytes << 10} kB",
        "proc/cpuinfo": "flags : avx2",
    }
    for index, cpu in enumerate(cpus):
        socket = index % cores * sockets // cores
        folder = f"sys/devices/system/cpu/cpu{cpu}"
        files |= {
            f"{folder}/topology/thread_siblings_list": f"core {index % cores}",
            f"{folder}/topology/physical_package_id": socket,
            f"{folder}/node{socket}/cpulist": "",
            f"{folder}/cache/index3/size": cache,
            f"{folder}/cache/index3/shared_cpu_list": f"socket {socket}",
        }
    write(root, files)
    return root


def on_a_small_node(user, **kind):
    """Whatever this machine has, the user's jobs then size themselves for two cores."""
    user.env["HPCCONSOLE_SYSROOT"] = str(node(user.home / "root", **kind))
    return user


def measured(user):
    return {(row["metric"], row["series"]) for row in user.rows("--table", "metrics")}
