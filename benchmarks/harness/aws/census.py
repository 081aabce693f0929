"""Whether the account's instances, the NodeClaims and the Nodes match one to one."""

from benchmarks.harness.aws.account import CLUSTER, FakeAws
from benchmarks.harness.matching import claimed_instances, wait_for_match
from kubestow.dev.sandbox.api import Api


def census(api: Api, aws: FakeAws) -> dict[str, list[str]]:
    """The sorted provider IDs of this cluster's instances, of the claims and of the nodes."""
    ours = (
        each
        for each in aws.machines()
        if each.tags.get("kubestow.io/cluster") == CLUSTER and "kubestow.io/nodeclaim" in each.tags
    )
    return {
        "instances": sorted(each.provider_id for each in ours),
        "claims": claimed_instances(api),
        "nodes": sorted(each["spec"].get("providerID", "") for each in api.list("nodes")),
    }


def one_to_one(api: Api, aws: FakeAws, count: int, *, timeout: float = 90) -> list[str]:
    """Waits for just this many instances, each with one Ready claim and one node. Returns their IDs."""
    return wait_for_match(lambda: census(api, aws), count, timeout)


def launched(aws: FakeAws) -> int:
    """How many instances there have been, ended ones included."""
    return sum(len(each["Instances"]) for each in aws.ec2.describe_instances()["Reservations"])
