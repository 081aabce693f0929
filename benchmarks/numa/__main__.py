"""python -m benchmarks.numa: exits 1 if a kubelet rejects a pod, or the prediction differs from it."""

import argparse
import sys

from benchmarks.numa.play import Tally, play_until

_PODS_OF_A_SAMPLED_CLUSTER = 25


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--pods", type=int, default=10_000, help="pods to bind; a quarter more with NFD's reports"
    )
    parser.add_argument("--sample", type=int, default=500, help="pods for the real kube-scheduler, or 0")
    arguments = parser.parse_args()
    faults = []
    for title, sparse in (
        ("The topology agent's reports", False),
        ("Reports cut down to NFD's fields", True),
    ):
        tally = play_until(arguments.pods // (4 if sparse else 1), sparse=sparse)
        _show(title, tally)
        faults += tally.rejected + tally.wrongly_refused + tally.wrongly_accepted
    if arguments.sample:
        _show_stock(arguments.sample)
    for fault in faults[:20]:
        print(fault)
    return 1 if faults else 0


def _show(title: str, tally: Tally) -> None:
    print(title)
    print(
        f"  {tally.offered:,} pods offered, {tally.bound:,} bound, {tally.held_back:,} held back for a while"
    )
    print(f"  rejected by a kubelet: {len(tally.rejected)}")
    if tally.compared:
        print(
            f"  given the kubelet's state: {tally.compared:,} verdicts, of which its managers refuse "
            f"{tally.misaligned:,}; {len(tally.wrongly_refused)} wrongly refused, "
            f"{len(tally.wrongly_accepted)} wrongly accepted"
        )
    print(
        f"  given only lagging reports and our own binds: {tally.tracked['refused']:,} refused "
        f"of {tally.tracked.total():,} that it would admit"
    )


def _show_stock(sample: int) -> None:
    from benchmarks.numa.stock import outcomes

    found = outcomes(range(-(-sample // _PODS_OF_A_SAMPLED_CLUSTER)), _PODS_OF_A_SAMPLED_CLUSTER)
    offered, unbound, admitted = found.total(), found.pop("unbound", 0), found.pop("admitted", 0)
    print("The real kube-scheduler")
    print(f"  {offered:,} pods offered, {offered - unbound:,} bound, {admitted:,} admitted")
    print(f"  rejected by a kubelet: {found.total():,} {dict(found.most_common())}")


if __name__ == "__main__":
    sys.exit(main())
