"""Reading zones from sysfs trees."""

import shutil

import pytest

from kubestow.agent.errors import AgentError
from kubestow.agent.sysfs import read_zones, threads_per_core
from tests.support.host import GIB, write, write_sysfs


def test_interleaved_siblings_and_hugepages(sources):
    zones = read_zones(sources.sysfs)
    assert [(zone.id, zone.socket, zone.cpus) for zone in zones] == [
        (0, 0, {0, 1, 4, 5}),
        (1, 1, {2, 3, 6, 7}),
    ]
    assert zones[1].memory == {"memory": 16 * GIB, "hugepages-1Gi": 2 * GIB}
    assert threads_per_core(zones) == 2


def test_sparse_ids_and_a_zone_of_memory_alone(tmp_path):
    zones = read_zones(write_sysfs(tmp_path, {0: [(0,)], 2: [], 10: [(1,)]}))
    assert [(zone.id, zone.cpus, zone.socket) for zone in zones] == [
        (0, {0}, 0),
        (2, set(), None),
        (10, {1}, 10),
    ]
    assert zones[1].distances == {0: 20, 2: 10, 10: 30}
    assert threads_per_core(zones) == 1


def test_offline_threads_do_not_count(sources):
    write(sources.sysfs / "devices/system/cpu/online", "0-1,2,3")
    zones = read_zones(sources.sysfs)
    assert (zones[0].cpus, threads_per_core(zones)) == ({0, 1}, 1)


def test_a_kernel_without_numa_has_one_zone(sources):
    shutil.rmtree(sources.sysfs / "devices/system/node")
    (zone,) = read_zones(sources.sysfs)
    assert zone.cpus == set(range(8))


@pytest.mark.parametrize(("name", "text"), [("cpulist", "a-b"), ("distance", "10"), ("meminfo", "")])
def test_a_garbled_file_is_named(sources, name, text):
    write(sources.sysfs / "devices/system/node/node1" / name, text)
    with pytest.raises(AgentError, match=f"node1/{name}"):
        read_zones(sources.sysfs)
