"""What `migrate` prints: the steps and the cost beforehand, and the progress on the way."""

from collections import Counter
from collections.abc import Iterable, Iterator

from autoscaler.api.migration import Migration, MigrationPhase
from autoscaler.repack.outcome import Repack
from autoscaler.wording import counted
from kubestow.install.migrate.preview import MigrationPreview
from kubestow.wording import by_workload, listed

_MOST_WORKLOADS = 8


def preview_lines(preview: MigrationPreview, *, with_steps: bool) -> Iterator[str]:
    scope, played = preview.scope, preview.rehearsal
    held = f"{counted(len(preview.prices), 'node')} with {counted(preview.pods, 'pod')}"
    rounds = counted(len(played.batches), "step")
    if scope.reverses:
        yield f"Kubestow's {held} are to be emptied back onto {scope.name}, in {rounds}."
    else:
        yield f"The {held} of {scope.name} are to be emptied onto Kubestow's, in {rounds}."
    if scope.karpenter_pool is not None:
        what = "gets its limits and budgets back at the end" if scope.reverses else "is paused first"
        yield f"Karpenter's NodePool {scope.name} {what}."
    elif not scope.reverses:
        yield "They have no NodePool of Karpenter's, so they stay cordoned until you remove them."
    for number, batch in enumerate(played.batches if with_steps else (), 1):
        yield from ("", f"Step {number}", *_step_lines(batch))
    yield from ("", *_cost_lines(preview))
    if played.blocked:
        yield ""
        yield from blocked_lines((name, each.detail, each.remedy) for name, each in played.blocked.items())


def _step_lines(batch: Repack) -> Iterator[str]:
    kinds = Counter((e.offering.instance_type.name, e.offering.capacity_type, e.pool) for e in batch.launches)
    for (instance_type, capacity_type, pool), count in sorted(kinds.items()):
        yield f"  launch {count} {instance_type}, {capacity_type}, in NodePool {pool}"
    if first := [each.pod.key for each in batch.moves if each.surges]:
        yield f"  start the replacement of {listed(first, _MOST_WORKLOADS)} first"
    for removal in batch.removals:
        pods = by_workload(each.pod for each in batch.moves if each.source == removal.node)
        yield f"  empty {removal.node}: {listed(pods, _MOST_WORKLOADS) or 'it has no pods to move'}"


def _cost_lines(preview: MigrationPreview) -> Iterator[str]:
    def with_unpriced(cost: float, names: list[str]) -> str:
        if names and not cost:
            return f"not known, for {counted(len(names), 'node')} without a price"
        return f"{preview.unit.hourly(cost)} an hour" + (
            f", and {counted(len(names), 'node')} without a price" * bool(names)
        )

    unpriced, played = preview.unpriced, preview.rehearsal
    yield f"Cost before: {with_unpriced(preview.cost_before, unpriced)}"
    if played.asked_of_karpenter:
        asked = counted(played.asked_of_karpenter, "node")
        yield f"Cost after:  not known. Karpenter is asked for about {asked}, and decides how to buy them."
    elif preview.scope.reverses:
        yield f"Cost after:  that of the nodes which {preview.scope.name} has now, and of those blocked"
    else:
        staying = [name for name in unpriced if name in played.blocked]
        yield f"Cost after:  {with_unpriced(preview.cost_after, staying)}, before any repack"
    notes: dict[tuple[str, str], list[str]] = {}
    for name, price in preview.prices.items():
        if price.note:
            notes.setdefault((price.note, price.remedy), []).append(name)
    for (note, remedy), names in notes.items():
        yield f"  {listed(names)}: {note}. {remedy}".rstrip()


def blocked_lines(blockers: Iterable[tuple[str, str, str]]) -> Iterator[str]:
    """Each has a node, what holds it, and the remedy."""
    every = sorted(blockers)
    yield f"Blocked: {counted(len(every), 'node')}"
    for node, detail, remedy in every:
        yield from (f"  {node}: {detail.rstrip('.')}.", f"    Fix: {remedy}")


def progress_line(migration: Migration) -> str:
    status = migration.status
    parts = [f"{counted(status.nodes_left, 'node')} and {counted(status.pods_left, 'pod')} left"]
    parts += [f"emptying {listed(status.emptying)}"] * bool(status.emptying)
    parts += [f"{len(status.blocked):,} blocked"] * bool(status.blocked)
    return "; ".join(filter(None, [*parts, status.message]))


def closing_lines(migration: Migration) -> Iterator[str]:
    name, status = migration.name, migration.status
    again = f"`kubestow migrate {name}{' --reverse' * migration.reverses}`"
    if status.phase is MigrationPhase.COMPLETED:
        yield f"Done: the pods of {name} have moved. To go back, run `kubestow migrate {name} --reverse`."
    elif status.phase is MigrationPhase.REVERSED:
        yield f"Reversed: {name} is as it was. Kubestow's NodePools still launch nodes until you delete them."
    elif status.phase is MigrationPhase.STOPPED:
        yield f"Stopped, with {progress_line(migration)}. To resume, run {again}."
        return
    else:
        if status.blocked:
            yield from blocked_lines((each.node, each.message, each.remedy) for each in status.blocked)
        yield f"The controller goes on when that changes. To follow it, run {again} again."
    if status.message:
        yield f"{status.message[0].upper()}{status.message[1:].rstrip('.')}."
