"""python -m benchmarks.crashes: kill -9 at seeded moments, against moto or stand-ins for Cluster API."""

import argparse
import sys

from benchmarks.crashes.moments import seeded_moments
from benchmarks.crashes.on_aws import on_aws
from benchmarks.crashes.on_cluster_api import on_cluster_api
from benchmarks.crashes.trials import Trials
from benchmarks.harness.command import CRDS
from benchmarks.harness.leases import PATIENT_LEASES
from kubestow.dev.sandbox.cluster import Sandbox

_FLAGS = (*PATIENT_LEASES, "--batch-idle=0.2", "--time-limit=0.2", "--repack-interval=0")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.crashes", description=__doc__)
    parser.add_argument("--cloud", choices=("aws", "cluster-api"), default="aws")
    parser.add_argument("--kills", type=int, default=50, help="of 66 moments on AWS, or 88 with Cluster API")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with Sandbox() as sandbox:
        sandbox.api.apply(CRDS)
        with (on_aws if options.cloud == "aws" else on_cluster_api)(sandbox, *_FLAGS) as (cloud, victim):
            moments = seeded_moments(cloud.calls, options.kills, options.seed)
            trials = Trials(sandbox, cloud, victim)
            for number, moment in enumerate(moments, 1):
                try:
                    trials.run(moment)
                except (AssertionError, TimeoutError) as failure:
                    sys.exit(f"{victim.log[-8000:]}\n{number}. Killed {moment}: FAILED: {failure}")
                print(f"{number}. Killed {moment}: one to one", flush=True)
            if "Traceback" in victim.log:
                sys.exit(f"{victim.log}\nThe controller's log has a traceback")
    print(f"After each of {len(moments)} kills, instances, claims and nodes matched one to one.")
    print(cloud.verdict)


if __name__ == "__main__":
    main()
