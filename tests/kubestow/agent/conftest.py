"""A two-zone machine with a kubelet's socket."""

import tempfile
from pathlib import Path

import pytest

from kubestow.agent.publisher import Sources
from tests.support.host import PodResourcesServer, write_config, write_sysfs


@pytest.fixture
def kubelet():
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        server = PodResourcesServer(Path(folder) / "kubelet.sock")
        yield server
        server.stop()


@pytest.fixture
def sources(tmp_path, kubelet):
    sysfs = write_sysfs(tmp_path / "sys", {0: [(0, 4), (1, 5)], 1: [(2, 6), (3, 7)]}, hugepages=2)
    config = write_config(
        tmp_path / "kubelet/config.json",
        topologyManagerPolicy="restricted",
        cpuManagerPolicy="static",
        cpuManagerPolicyOptions={"full-pcpus-only": "true"},
    )
    return Sources(sysfs, config.parent, None, kubelet.socket)


@pytest.fixture
def flags(sources):
    paths = {
        "sysfs": sources.sysfs,
        "kubelet-config": sources.kubelet_config,
        "pod-resources-socket": sources.socket,
    }
    return ["topology-agent", *(f"--{flag}={path}" for flag, path in paths.items())]
