"""Whether a claim still has its node, by the API server's own word."""

import pytest

from cloud.provider import NODECLAIM_LABEL
from kubestow.controller.nodeclaim.nodes import still_has_node
from scheduler.model.node import INSTANCE_LABEL
from tests.support.controller import claim
from tests.support.live import node


@pytest.mark.parametrize(
    ("labels", "is_its"),
    [
        ({INSTANCE_LABEL: "machine-1"}, True),
        ({NODECLAIM_LABEL: "general-1"}, True),
        ({NODECLAIM_LABEL: "general-1", INSTANCE_LABEL: "machine-2"}, False),
        ({}, False),
    ],
)
async def test_a_node_is_another_instances_only_if_it_says_so_or_was_never_ours(
    api, kube_client, namespace, labels, is_its
):
    api.create(node(namespace, labels=labels, providerID="metal://host-7"))
    try:
        assert await still_has_node(kube_client, claim(providerID="machine-1", nodeName=namespace)) is is_its
    finally:
        api.delete("nodes", namespace)
