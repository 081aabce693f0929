"""The record of each launch attempt: a ConfigMap beside the Machine, written before anything is made.

It gives every process the same outcome, tells a machine that has ended from one that never was, and names
the clones that a killed launch may have left.
"""

import logging
from dataclasses import dataclass
from datetime import datetime

import msgspec

from cloud.cluster_api.management import Management
from cloud.cluster_api.objects import CLUSTER_NAME, field, labels_of, name_of
from cloud.cluster_api.request import Origin
from cloud.kube_api import KindName, Object
from cloud.offerings import OfferingKey

log = logging.getLogger(__name__)

_KIND = "configmaps"
_RECORD = "kubestow.io/launch-record"


@dataclass(frozen=True, slots=True)
class AttemptRecord:
    cluster_uid: str
    origin: Origin | None
    """None if no group had room."""
    clones: tuple[KindName, ...] = ()
    unavailable: tuple[OfferingKey, ...] = ()
    failure: tuple[str, str] | None = None
    """A reason and a message. With one, the attempt never makes a Machine."""
    ended: datetime | None = None
    """When its Machine was seen to be deleted. It is not made again."""
    missed: datetime | None = None
    """Since when it has had no Machine, without that. A restore from a backup may yet bring one."""


@dataclass(frozen=True, slots=True)
class StoredAttempt:
    config_map: Object
    record: AttemptRecord

    @property
    def name(self) -> str:
        return name_of(self.config_map)

    @property
    def created(self) -> datetime:
        return datetime.fromisoformat(self.config_map["metadata"]["creationTimestamp"])


class AttemptStore:
    def __init__(self, management: Management) -> None:
        self._management = management

    async def get(self, name: str) -> StoredAttempt | None:
        return self._read(await self._management.get(_KIND, name))

    async def all(self) -> list[StoredAttempt]:
        return list(filter(None, map(self._read, await self._management.of_cluster(_KIND, _RECORD))))

    async def begin(self, name: str, record: AttemptRecord, cluster: Object) -> StoredAttempt | None:
        """The first writer's record counts. The Cluster owns it, so that it is moved and deleted with it."""
        owner = {"apiVersion": cluster["apiVersion"], "kind": "Cluster"}
        owner |= {key: cluster["metadata"][key] for key in ("name", "uid")}
        labels = {CLUSTER_NAME: name_of(cluster), _RECORD: "true"}
        body = {
            "metadata": {"name": name, "labels": labels, "ownerReferences": [owner]},
            "data": _data(record),
        }
        return self._read(await self._management.create(_KIND, body))

    async def change(self, stored: StoredAttempt, record: AttemptRecord) -> StoredAttempt:
        """Raises `Changed` if another process has written since it was read."""
        as_read = {"resourceVersion": stored.config_map["metadata"]["resourceVersion"]}
        body = {"metadata": as_read, "data": _data(record)}
        return StoredAttempt(await self._management.patch(_KIND, stored.name, body), record)

    async def forget(self, stored: StoredAttempt) -> None:
        await self._management.delete(_KIND, stored.config_map)

    def _read(self, config_map: Object | None) -> StoredAttempt | None:
        labels = labels_of(config_map)
        if (
            config_map is None
            or _RECORD not in labels
            or labels.get(CLUSTER_NAME) != self._management.cluster_name
        ):
            return None
        try:
            record = msgspec.json.decode(field(config_map, "data", "record") or "", type=AttemptRecord)
        except msgspec.MsgspecError as error:
            log.warning("ConfigMap %s: data.record is ignored: %s", name_of(config_map), error)
            return None
        return StoredAttempt(config_map, record)


def _data(record: AttemptRecord) -> dict[str, str]:
    return {"record": msgspec.json.encode(record).decode()}
