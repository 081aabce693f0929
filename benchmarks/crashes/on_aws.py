"""The trials on AWS. A capacity reservation holds the bystander and one node of each trial."""

import contextlib
from collections.abc import Iterator

from benchmarks.crashes.moments import AWS, NODES
from benchmarks.crashes.trials import PATIENCE, Victim, resource
from benchmarks.harness.aws import account
from benchmarks.harness.aws.account import FakeAws
from benchmarks.harness.aws.census import launched, one_to_one
from benchmarks.harness.aws.kubelets import AwsKubelets
from benchmarks.harness.aws.layer import ZONES
from kubestow.dev.sandbox.api import Api, Object, wait_until
from kubestow.dev.sandbox.cluster import Sandbox


class AwsTrials:
    calls = AWS
    verdict = "The capacity reservation was never overdrawn, and never had room beside an on-demand node."

    def __init__(self, api: Api, aws: FakeAws) -> None:
        self._api, self._aws = api, aws
        self._reservation = aws.reservations.add("cr-0123456789abcdef0", "c6a.large", ZONES[0], NODES)

    def set_up(self) -> Object:
        node_class = self._aws.node_class(capacityReservationSelectorTerms=[{"id": self._reservation.id}])
        self._api.apply(resource("EC2NodeClass", node_class))
        wait_until(
            lambda: self._api.get("ec2nodeclasses", "default").get("status", {}).get("capacityReservations"),
            "the class to find its capacity reservation",
            timeout=PATIENCE,
        )
        return {
            "nodeClassRef": {"group": "kubestow.io", "kind": "EC2NodeClass", "name": "default"},
            "requirements": [
                {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["reserved", "on-demand"]},
                {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["c6a.large"]},
            ],
        }

    def one_to_one(self, count: int) -> list[str]:
        return one_to_one(self._api, self._aws, count, timeout=PATIENCE)

    def launched(self) -> int:
        return launched(self._aws)

    def check(self, count: int) -> None:
        # EC2 refuses a launch into a full reservation, so a refusal is the sign of an overdraft.
        assert not self._reservation.refusals, "the capacity reservation was overdrawn"
        held = self._aws.reservations.instances_in(self._reservation)
        assert len(held) == min(count, NODES), "a node is paid for while the reservation has room"
        reserved = self._api.list("nodes", labels="karpenter.sh/capacity-type=reserved")
        assert sorted(each["spec"]["providerID"].rpartition("/")[2] for each in reserved) == sorted(held)


@contextlib.contextmanager
def on_aws(sandbox: Sandbox, *flags: str) -> Iterator[tuple[AwsTrials, Victim]]:
    with FakeAws() as aws, AwsKubelets(sandbox, aws) as kubelets:
        kubelets.notices_ends = False  # so that no Node goes unless the controller removes it
        with Victim(sandbox, *account.FLAGS, *flags, env=aws.environment) as victim:
            yield AwsTrials(sandbox.api, aws), victim
