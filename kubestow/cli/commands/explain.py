"""`kubestow explain`: why a pod waits or where it went, and why a node is still there."""

import difflib
import time
from collections.abc import Iterable
from typing import Annotated

import typer

from autoscaler.inventory import ManagedNode
from autoscaler.pool import Pool
from autoscaler.provisioning.plan import Options
from autoscaler.repack.options import RepackOptions
from kubestow.cli.errors import UserError, say_all
from kubestow.cli.options import CatalogOption, ConfigOption, KubeconfigOption
from kubestow.cli.prices import PriceChoice, PricesOption, load_catalog
from kubestow.cli.provider_flags import ProviderFlags, catalog_flags, with_provider_flags
from kubestow.cli.snapshots import FilesOption, TimeLimitOption, read_input
from kubestow.offline.explain.eviction import about_eviction
from kubestow.offline.explain.nodes import explain_node
from kubestow.offline.explain.pods import explain_pod
from kubestow.offline.explain.sections import as_text
from kubestow.offline.plan.binding import reserve_for_nominees
from kubestow.offline.plan.inventory import add_offerings
from kubestow.offline.snapshot import Snapshot
from scheduler.model.pod import Pod

_NODE_PREFIXES = ("node/", "nodes/", "nodeclaim/")


@with_provider_flags(catalog_flags)
def explain(
    *,
    target: Annotated[str, typer.Argument(metavar="[NAMESPACE/]POD|node/NAME", show_default=False)],
    namespace: Annotated[
        str | None, typer.Option("-n", "--namespace", metavar="NAME", help="The pod's namespace.")
    ] = None,
    node: Annotated[
        str, typer.Option("--node", metavar="NAME", help="Also go through the rules on this node.")
    ] = "",
    files: FilesOption = None,
    kubeconfig: KubeconfigOption = None,
    config: ConfigOption = None,
    catalog: CatalogOption = None,
    prices: PricesOption = None,
    provider_flags: ProviderFlags,
    scheduler_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="A repack moves only this scheduler's pods.")
    ] = None,
    time_limit: TimeLimitOption = 3.0,
) -> None:
    """Nothing is changed. It reads the current cluster, or with -f a dump of one."""
    snapshot, configuration = read_input(files, kubeconfig, config)
    if snapshot.cluster.all(Pool) or not snapshot.live:  # No pool is made up for a real cluster.
        add_offerings(
            snapshot, load_catalog(PriceChoice(prices, catalog, provider_flags, kubeconfig), snapshot)
        )
    reserve_for_nominees(snapshot.cluster, configuration.profile_for)
    served = [each.name for each in configuration.profiles] if config else []
    served += [scheduler_name] if scheduler_name else []
    if target.startswith(_NODE_PREFIXES):
        options = RepackOptions(time_limit=time_limit, schedulers=frozenset(served) or None)
        name = _node(snapshot, target.partition("/")[2])
        sections = explain_node(snapshot, name, configuration.profile_for, options, time.time())
    else:
        pod, search = _pod(snapshot, target, namespace), Options(time_limit, greedy_only=time_limit == 0)
        sections = explain_pod(snapshot, pod, configuration, search, node and _node(snapshot, node))
        sections += about_eviction(snapshot, pod, frozenset(served) or None, time.time())
    print(as_text(sections))
    say_all(snapshot.warnings, snapshot.assumptions)


def _pod(snapshot: Snapshot, target: str, namespace: str | None) -> Pod:
    """A bare name is looked for in every namespace, and must then be in one only."""
    pods = snapshot.cluster.all(Pod)
    if target not in pods:
        target = target.removeprefix("pod/").removeprefix("pods/")
    if namespace and "/" not in target:
        target = f"{namespace}/{target}"
    match [pod for pod in pods.values() if target in (pod.key, pod.name)]:
        case [only]:
            return only
        case []:
            raise _unknown("pod", target, pods)
        case several:
            namespaces = ", ".join(sorted(pod.namespace for pod in several))
            raise UserError(f"There is a pod {target} in each of {namespaces}; write NAMESPACE/{target}")


def _node(snapshot: Snapshot, name: str) -> str:
    """A NodeClaim's name stands for its node."""
    known = {each.claim: each.key for each in snapshot.cluster.all(ManagedNode).values()}
    known |= {node: node for node in snapshot.cluster.planned.nodes.row_of}
    if name not in known:
        raise _unknown("node", name, known)
    return known[name]


def _unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    close = difflib.get_close_matches(name, list(known), n=1, cutoff=0.5)
    return UserError(f"There is no {kind} {name}" + (f". Did you mean {close[0]}?" if close else ""))
