"""Has the provider resolve its node classes, stores the result in the cluster state, and writes status."""

import asyncio
import contextlib
import logging
import time
from dataclasses import dataclass, field, replace

from autoscaler.api.base import Condition, ObjectMeta, with_condition
from autoscaler.inventory import NodeClassSettings
from cloud.plugin import NodeClassType
from cloud.provider import CloudError, Provider, ResolvedClass
from kubestow.controller.context import Context
from kubestow.controller.crds import read_crd
from kubestow.controller.nodeclaim.store import FINALIZER, Claims, set_finalizer, set_part
from kubestow.controller.nodepool.finalizers import Finalizers
from kubestow.kube.client import Object
from kubestow.kube.errors import Conflict, NotFound
from kubestow.kube.events import Reference
from kubestow.kube.resources import Resource
from kubestow.kube.timestamps import second_time
from kubestow.providers.resources import node_class_resource
from kubestow.tasks import BackgroundTasks, Signal, comes_true, note_failure, surviving

log = logging.getLogger(__name__)

_RETRY_SECONDS = 10.0
_DELETING_SECONDS = 1.0
_FIRST_LOOK_SECONDS = 30.0


@dataclass(slots=True)
class _Class:
    resource: Resource
    metadata: ObjectMeta
    spec: Object
    status: Object
    signal: Signal = field(default_factory=Signal)
    resolved: ResolvedClass | None = None
    """The last answer of the cloud in this term, which stands while the cloud cannot be reached."""
    resolved_generation: int | None = None
    tried_generation: int | None = None
    outage: str = ""
    due: float = 0.0


class NodeClasses:
    """Each class has a task of its own, so one that is slow or wrong delays no other."""

    def __init__(
        self, context: Context, provider: Provider, claims: Claims, node_class: NodeClassType | None
    ) -> None:
        self._context, self._provider, self._claims = context, provider, claims
        self._classes: dict[str, _Class] = {}
        self._background: BackgroundTasks | None = None
        self._conditions = node_class.conditions if node_class else ()
        self.resource = node_class_resource(node_class) if node_class else None
        """None if the provider has no node classes."""
        self.finalizers = Finalizers(self.resource, self._metadata_of) if self.resource else None

    def seen(self, raw: Object) -> None:
        assert self.resource is not None
        metadata = ObjectMeta.model_validate(raw["metadata"])
        spec, status = raw.get("spec") or {}, raw.get("status") or {}
        if (known := self._classes.get(metadata.name)) is None:
            self._classes[metadata.name] = known = _Class(self.resource, metadata, spec, status)
            if self._background is not None:
                self._background.start(self._follow(known))
        known.metadata, known.spec, known.status = metadata, spec, status
        known.signal.notify()

    def gone(self, name: str, uid: str = "") -> None:
        if (known := self._classes.pop(name, None)) is not None:
            known.signal.notify()
        self._context.cluster.drop(NodeClassSettings, name)

    def is_unresolved(self, name: str) -> bool:
        """Whether the class exists, but lacks its finalizer or has not been resolved."""
        known = self._classes.get(name)
        return known is not None and (known.resolved is None or FINALIZER not in known.metadata.finalizers)

    async def first_look(self) -> None:
        """Returns once every class has been tried, so that a restart makes no pod unschedulable."""
        await comes_true(
            lambda: all(each.tried_generation is not None for each in self._classes.values()),
            _FIRST_LOOK_SECONDS,
            every=0.05,
        )

    async def run(self) -> None:
        try:
            async with BackgroundTasks("nodeclasses") as self._background:
                for known in self._classes.values():
                    self._background.start(self._follow(known))
                await asyncio.Event().wait()
        finally:
            # The next leader may launch from newer images, which this knowledge would take for drift.
            self._background = None
            for name, known in self._classes.items():
                self._classes[name] = _Class(known.resource, known.metadata, known.spec, known.status)
                self._context.cluster.drop(NodeClassSettings, name)

    def _metadata_of(self, name: str) -> ObjectMeta | None:
        return self._classes[name].metadata if name in self._classes else None

    async def _follow(self, known: _Class) -> None:
        while self._classes.get(known.metadata.name) is known:
            if known.resolved is None:
                self._publish(known)
            if known.tried_generation != known.metadata.generation or time.monotonic() >= known.due:
                with self._context.health.working("nodeclasses"):
                    await self._resolve(known)
            self._publish(known)
            with surviving("nodeclasses", known.metadata.name), contextlib.suppress(Conflict, NotFound):
                await self._write(known)
            deleting = known.metadata.deletion_timestamp is not None
            await known.signal.wait(_DELETING_SECONDS if deleting else known.due - time.monotonic())

    async def _resolve(self, known: _Class) -> None:
        metadata, interval = known.metadata, self._context.settings.node_class_interval
        try:
            resolved = await self._provider.resolve(metadata.name, known.spec)
        except Exception as error:
            note_failure("nodeclasses", metadata.name, error, CloudError)
            known.outage, interval = str(error), min(interval, _RETRY_SECONDS)
        else:
            self._announce(known, resolved)
            if resolved.has_outage:
                interval = min(interval, _RETRY_SECONDS)
            known.resolved, known.resolved_generation, known.outage = resolved, metadata.generation, ""
        known.tried_generation, known.due = metadata.generation, time.monotonic() + interval

    def _announce(self, known: _Class, new: ResolvedClass) -> None:
        metadata, old = known.metadata, known.resolved or ResolvedClass()
        subject = f"{known.resource.kind} {metadata.name}: "
        about = Reference(known.resource, metadata.name, metadata.uid or "")
        news = [(each.reason, each.message) for each in new.faults if each not in old.faults]
        failed = (each for each in new.checks if each.status == "False")
        # By reason, since a cloud's message may differ each time.
        known_reasons = {each.reason for each in old.checks}
        news += [(each.reason, each.message) for each in failed if each.reason not in known_reasons]
        news += [("SettingQuestioned", each) for each in new.warnings if each not in old.warnings]
        for reason, note in news:
            log.warning("%s%s", subject, note.removeprefix(subject))
            self._context.events.record(about, "Warning", reason, "Resolving", note)

    def _publish(self, known: _Class) -> None:
        cluster, name, resolved = self._context.cluster, known.metadata.name, known.resolved
        if self._classes.get(name) is not known:
            return
        old, problem = cluster.get(NodeClassSettings, name), _why_not_ready(known)[1]
        if resolved is None or resolved.faults:
            # A faulty class says nothing of what its nodes should be like, so it makes none drift.
            outage = resolved is not None and resolved.has_outage
            new = NodeClassSettings(
                name, problem=problem, is_looked_up=resolved is not None, has_outage=outage
            )
            new = new if old is None else replace(new, settings=old.settings)
        else:
            new = NodeClassSettings(name, resolved.settings, problem, resolved.spec_hash, resolved.drift)
        if new != old:
            cluster.put(new)

    async def _write(self, known: _Class) -> None:
        client, metadata, name = self._context.client, known.metadata, known.metadata.name
        users = [each.name for each in self._claims.by_name.values() if each.spec.node_class == name]
        needs_finalizer = metadata.deletion_timestamp is None or (
            (bool(users) or (self.finalizers is not None and self.finalizers.is_protected(name)))
            and FINALIZER in metadata.finalizers
            and not (await read_crd(client, known.resource)).caused_deletion_of(metadata)
        )
        if needs_finalizer != (FINALIZER in metadata.finalizers):
            await set_finalizer(client, known.resource, metadata, present=needs_finalizer)
            return
        status = _status(known, self._conditions, users, second_time(self._context.now()))
        if status != known.status:
            await set_part(client, known.resource, metadata, "status", status)


def _why_not_ready(known: _Class) -> tuple[str, str]:
    """Why nothing can be launched with the class, as a reason and a message."""
    if known.metadata.deletion_timestamp is not None:
        return "Deleting", "it is being deleted"
    if known.resolved is None:
        return "NotLookedUp", "it has not been looked up yet" + (f": {known.outage}" if known.outage else "")
    fault = next(iter(known.resolved.faults), None)
    return ("", "") if fault is None else (fault.reason, fault.message)


def _status(known: _Class, types: tuple[str, ...], users: list[str], now: str) -> Object:
    conditions = [Condition.model_validate(each) for each in known.status.get("conditions", ())]
    resolved, (reason, message) = known.resolved, _why_not_ready(known)

    def say(type: str, status: str, reason: str, message: str = "") -> None:
        fields = {"type": type, "status": status, "reason": reason, "message": message}
        times = {"lastTransitionTime": now, "observedGeneration": known.resolved_generation}
        conditions[:] = with_condition(conditions, Condition.model_validate(fields | times))

    if resolved is not None:
        faults = {each.condition: each for each in resolved.faults}
        for type in types:
            if type in faults:
                say(type, "False", faults[type].reason, faults[type].message)
            elif resolved.status:
                say(type, "True", type)
            else:  # the spec could not be read
                say(type, "Unknown", "NotLookedUp")
        for check in resolved.checks:
            say(check.condition, check.status, check.reason, check.message)
    if reason == "Deleting":
        message += f", and waits for {len(users)} NodeClaims, such as {min(users, default='none')}"
    say("Ready", "False" if reason else "True", reason or "Ready", message)
    found = known.status if resolved is None else resolved.status
    return {**found, "conditions": [each.to_json() for each in conditions]}
