from cloud.catalog.builtin import builtin_catalog
from cloud.node_settings import KubeletSettings, NodeSettings
from cloud.offerings import GIB, MIB

TYPES = builtin_catalog().types
M5 = TYPES["m5.large"]


def test_an_m5_large_offers_what_karpenter_documents():
    expected = {"cpu": 1930, "memory": 6903 * MIB, "pods": 29, "ephemeral-storage": 17 * GIB}
    assert NodeSettings().allocatable(M5) == expected


def test_the_users_reservations_replace_the_defaults_key_by_key():
    kubelet = KubeletSettings(None, 4, {"cpu": "500m"}, {"cpu": "0.1"}, {"memory.available": "10%"})
    left = NodeSettings(kubelet).allocatable(M5, {"cpu": 2000, "memory": 8000 * MIB, "ephemeral-storage": 0})
    assert left == {"cpu": 1400, "memory": (8000 - 574 - 800) * MIB, "ephemeral-storage": 0}
    assert [NodeSettings(kubelet, family).max_pods(M5) for family in ("AL2023", "Bottlerocket")] == [8, 29]
