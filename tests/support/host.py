"""A machine as the topology agent finds it: a sysfs tree, a kubelet's configuration and a gRPC socket."""

import json
from concurrent.futures import ThreadPoolExecutor

import grpc

GIB = 2**30


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


def write_sysfs(root, zones, *, hugepages=0):
    """`zones` maps each zone's ID to its cores, and each core is a tuple of CPUs. A zone has 16 GiB."""
    system = root / "devices/system"
    cpus = sorted(cpu for cores in zones.values() for core in cores for cpu in core)
    write(system / "cpu/online", f"0-{cpus[-1]}")
    write(system / "node/online", ",".join(map(str, zones)))
    for zone, cores in zones.items():
        folder = system / f"node/node{zone}"
        write(folder / "cpulist", ",".join(str(cpu) for core in cores for cpu in core))
        write(folder / "distance", " ".join("10" if other == zone else str(20 + other) for other in zones))
        write(folder / "meminfo", f"\nNode {zone} MemTotal:       16777216 kB\nNode {zone} MemFree:  12 kB")
        write(folder / "hugepages/hugepages-2048kB/nr_hugepages", 0)
        write(folder / "hugepages/hugepages-1048576kB/nr_hugepages", hugepages)
        for core in cores:
            for cpu in core:
                write(system / f"cpu/cpu{cpu}/topology/thread_siblings_list", ",".join(map(str, core)))
                write(system / f"cpu/cpu{cpu}/topology/physical_package_id", zone)
    return root


def write_config(path, **fields):
    document = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", **fields}
    write(path, json.dumps(document, indent="\t"))
    return path


# The wire format is spelled out here, so that a wrong field number in the agent cannot cancel out.
def _varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number // 128)


def field(number, value):
    if isinstance(value, int):
        return _varint(number * 8) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number * 8 + 2) + _varint(len(data)) + data


def _topology(zones):
    return field(3, b"".join(field(1, field(1, zone) if zone else b"") for zone in zones)) if zones else b""


def resources(first, cpus=(), devices=(), memory=()):
    """Devices are (resource, ID, zones) and memory (resource, bytes, zones), from field `first` on."""
    parts = [
        field(first, field(1, name) + field(2, each) + _topology(zones)) for name, each, zones in devices
    ]
    parts += [field(first + 1, b"".join(map(_varint, cpus)))]
    parts += [
        field(first + 2, field(1, name) + field(2, size) + _topology(zones)) for name, size, zones in memory
    ]
    return b"".join(parts)


class PodResourcesServer:
    def __init__(self, socket):
        self.socket = socket
        self.replies = {"List": b"", "GetAllocatableResources": b""}
        self.start()

    def offer(self, **allocatable):
        self.replies["GetAllocatableResources"] = resources(1, **allocatable)

    def add_pod(self, name, **held):
        container = field(1, "main") + resources(2, **held) + field(5, b"a field of a later version")
        self.replies["List"] += field(1, field(1, name) + field(2, "default") + field(3, container))

    def start(self):
        handlers = {
            name: grpc.unary_unary_rpc_method_handler(lambda *_, name=name: self.replies[name])
            for name in self.replies
        }
        service = grpc.method_handlers_generic_handler("v1.PodResourcesLister", handlers)
        self._server = grpc.server(ThreadPoolExecutor(1), [service])
        self._server.add_insecure_port(f"unix:{self.socket}")
        self._server.start()

    def stop(self):
        self._server.stop(None).wait()
