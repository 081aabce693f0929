from kubestow.kube.client import Client
from kubestow.kube.resources import LEASES, NODES, PODS
from kubestow.kube.reviews import Permission, missing_permissions


async def test_what_kube_schedulers_identity_lacks_is_named(sandbox):
    wanted = [
        Permission("create", PODS, "binding"),
        Permission("delete", NODES),
        Permission("update", LEASES, namespace="kube-system", name="kube-scheduler"),
        Permission("update", LEASES, namespace="default", name="other"),
    ]
    async with Client.from_kubeconfig(sandbox.kubeconfig_for("system:kube-scheduler")) as client:
        missing = await missing_permissions(client.fenced(lambda: False), wanted)
    assert list(map(str, missing)) == [
        "delete nodes",
        "update leases.coordination.k8s.io named other in default",
    ]
