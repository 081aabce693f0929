"""Random storage: classes, drivers, volumes and the claims of pods."""

import itertools

from benchmarks.differential.dice import Dice, Object, expression, manifest
from benchmarks.differential.nodes import EBS_ZONE, ZONES
from scheduler.model.migration import BETA_ZONE, EBS_DRIVER
from scheduler.model.node import HOSTNAME, ZONE

_LVM, _IN_TREE = "lvm.example.com", "kubernetes.io/aws-ebs"
_ONE_POD = "ReadWriteOncePod"
_CLASSES = {
    "ebs": EBS_DRIVER,
    "zonal": EBS_DRIVER,
    "in-tree": _IN_TREE,
    "lvm": _LVM,
    "local": "kubernetes.io/no-provisioner",
    "mixed": _LVM,
}
_WITH_FREE_VOLUMES = ("local", "mixed")


class Storage:
    """Collects manifests in `objects`, and in `ephemeral` the claims that need their pod's UID first."""

    def __init__(self, dice: Dice, node_names: list[str]) -> None:
        self._dice, self._nodes = dice, node_names
        self._serial = itertools.count(1)
        self._shareable: dict[str, list[str]] = {}
        self.objects: list[Object] = [*self._classes(), *self._drivers()]
        self.ephemeral: list[tuple[str, Object]] = []
        for _ in range(len(node_names)):
            self._free_volume()

    def volumes(self, pod: Object, *, running: bool) -> list[Object]:
        sources = [self._source(pod, f"v{n}", running) for n in range(self._dice.choice((1, 1, 1, 2, 3)))]
        # A pod that mounts one unbound claim twice would get two volumes from kube-scheduler.
        return [{"name": f"v{n}", **each} for n, each in enumerate(sources) if each not in sources[:n]]

    def _source(self, pod: Object, volume_name: str, running: bool) -> Object:
        dice, namespace = self._dice, pod["metadata"]["namespace"]
        if dice.chance(0.2):
            return self._disk()
        shareable = self._shareable.setdefault(namespace, [])
        if shareable and dice.chance(0.25):
            return {"persistentVolumeClaim": {"claimName": dice.choice(shareable)}}
        claim = manifest("PersistentVolumeClaim", f"claim-{next(self._serial)}", namespace, spec=self._wish())
        if dice.chance(0.12):
            claim["metadata"]["name"] = f"{pod['metadata']['name']}-{volume_name}"
            if dice.chance(0.9):
                self.ephemeral.append((pod["metadata"]["name"] if running or dice.chance(0.9) else "", claim))
            return {"ephemeral": {"volumeClaimTemplate": {"spec": claim["spec"]}}}
        if running or dice.chance(0.4):
            self._bind(claim)
        elif dice.chance(0.1):
            claim["metadata"]["annotations"] = {
                "volume.kubernetes.io/selected-node": dice.choice(self._nodes)
            }
        if dice.chance(0.97):
            self.objects.append(claim)
        # Kubestow keeps the pods that share an unbound claim on one node, even if a volume reaches further.
        if "volumeName" in claim["spec"] or claim["spec"]["storageClassName"] not in _WITH_FREE_VOLUMES:
            shareable.append(claim["metadata"]["name"])
        return {"persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}

    def _wish(self) -> Object:
        dice = self._dice
        return {
            "storageClassName": dice.choice((*_CLASSES, *_CLASSES, *_CLASSES, "immediate", "missing")),
            "accessModes": [dice.choice(("ReadWriteOnce",) * 4 + ("ReadWriteMany", _ONE_POD))],
            "resources": {"requests": {"storage": dice.choice(("1Gi", "5Gi", "12Gi"))}},
            **dice.maybe(0.08, volumeMode="Block"),
            **dice.maybe(0.08, selector={"matchLabels": {"fast": "yes"}}),
        }

    def _disk(self) -> Object:
        dice, name = self._dice, self._dice.choice("123")
        read_only = {"readOnly": dice.chance(0.5)}
        monitors = dice.some(("m1", "m2", "m3"))
        disks: tuple[Object, ...] = (
            {"awsElasticBlockStore": {"volumeID": f"vol-{name}", **read_only}},
            {"gcePersistentDisk": {"pdName": name, **read_only}},
            {
                "iscsi": {
                    "targetPortal": "portal",
                    "iqn": f"iqn.2001-04.com.example:{name}",
                    "lun": 0,
                    **read_only,
                }
            },
            {"rbd": {"monitors": monitors, "image": "image", **read_only}},
        )
        return dice.choice(disks)

    def _bind(self, claim: Object) -> None:
        dice, name = self._dice, f"bound-{next(self._serial)}"
        claim["spec"]["volumeName"] = name
        claim["metadata"]["annotations"] = dice.maybe(0.97, **{"pv.kubernetes.io/bind-completed": "yes"})
        if dice.chance(0.03):
            return
        in_tree = dice.chance(0.25)
        driver = dice.choice((EBS_DRIVER, EBS_DRIVER, _LVM))
        csi = {"csi": {"driver": driver, "volumeHandle": name}}
        spec = {
            "capacity": {"storage": "20Gi"},
            "accessModes": claim["spec"]["accessModes"],
            "claimRef": dict(claim["metadata"], annotations=None),
            **(
                {"awsElasticBlockStore": {"volumeID": f"aws://a/vol-{next(self._serial)}"}}
                if in_tree
                else csi
            ),
            **dice.maybe(0.6, nodeAffinity=self._affinity()),
        }
        labels = dice.maybe(0.3, **{dice.choice((ZONE, BETA_ZONE)): "__".join(dice.some(ZONES, 3))})
        self.objects.append(manifest("PersistentVolume", name, meta={"labels": labels}, spec=spec))
        if dice.chance(0.2):
            where = {"attacher": driver, "nodeName": dice.choice(self._nodes)}
            spec = {**where, "source": {"persistentVolumeName": name}}
            self.objects.append(manifest("VolumeAttachment", name, spec=spec))

    def _affinity(self) -> Object:
        dice = self._dice
        key = dice.choice((ZONE, ZONE, EBS_ZONE, BETA_ZONE, HOSTNAME))
        values = dice.some(self._nodes if key == HOSTNAME else ZONES)
        return {"required": {"nodeSelectorTerms": [{"matchExpressions": [expression(key, "In", *values)]}]}}

    def _free_volume(self) -> None:
        dice, serial = self._dice, next(self._serial)
        spec = {
            "storageClassName": dice.choice(_WITH_FREE_VOLUMES),
            # No two are of one size, because kube-scheduler would choose between them at random.
            "capacity": {"storage": f"{dice.choice((2, 6, 15)) * 1024 + serial}Mi"},
            "accessModes": dice.choice((["ReadWriteOnce"], ["ReadWriteOnce", "ReadWriteMany"], [_ONE_POD])),
            "csi": {"driver": _LVM, "volumeHandle": f"free-{serial}"},
            **dice.maybe(0.9, nodeAffinity=self._affinity()),
            **dice.maybe(0.15, volumeMode="Block"),
        }
        meta = {"labels": dice.maybe(0.4, fast="yes")}
        status = {"phase": "Available" if dice.chance(0.9) else "Released"}
        self.objects.append(
            manifest("PersistentVolume", f"free-{serial}", meta=meta, spec=spec, status=status)
        )

    def _classes(self) -> list[Object]:
        allowed = [{"matchLabelExpressions": [{"key": EBS_ZONE, "values": self._dice.some(ZONES)}]}]
        waiting = [
            manifest("StorageClass", name, provisioner=provisioner, volumeBindingMode="WaitForFirstConsumer")
            | ({"allowedTopologies": allowed} if name == "zonal" else {})
            for name, provisioner in _CLASSES.items()
        ]
        return [*waiting, manifest("StorageClass", "immediate", provisioner=EBS_DRIVER)]

    def _drivers(self) -> list[Object]:
        dice, objects = self._dice, [manifest("CSIDriver", _LVM, spec={"storageCapacity": True})]
        for name in self._nodes:
            drivers = [
                {"name": driver, "nodeID": name, **dice.maybe(0.8, allocatable={"count": dice.randint(1, 5)})}
                for driver in dice.some((EBS_DRIVER, _LVM))
            ]
            migrated = dice.maybe(0.7, **{"storage.alpha.kubernetes.io/migrated-plugins": _IN_TREE})
            if dice.chance(0.9):
                objects.append(
                    manifest("CSINode", name, meta={"annotations": migrated}, spec={"drivers": drivers})
                )
            fields = {
                "storageClassName": dice.choice(("lvm", "lvm", "mixed")),
                **dice.maybe(0.9, nodeTopology={"matchLabels": {HOSTNAME: name}}),
                **dice.maybe(0.9, capacity=dice.choice(("3Gi", "50Gi"))),
                **dice.maybe(0.3, maximumVolumeSize="5Gi"),
            }
            objects.append(manifest("CSIStorageCapacity", name, "default", **fields))
        return objects
